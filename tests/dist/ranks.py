"""A job of several ranks that tests send functions to. Ranks are forked from a server that has imported torch once."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import socket
import time
import traceback

import pytest

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch", "torch._dynamo", "triton", "pytest", "jumar.host"])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Failure(Exception):
    """What a rank raised: `kind` is the name of its class, and the text is its message."""

    def __init__(self, kind, message, trace=""):
        super().__init__(message)
        self.kind, self.trace = kind, trace


def _serve(rank, size, environment, pipe):
    os.environ.clear()
    os.environ.update(environment)
    import torch

    torch.set_num_threads(int(environment.get("JUMAR_THREADS", 1)))
    torch.npu.set_device(rank % torch.npu.device_count())
    while True:
        try:
            function, args = pipe.recv()
        except (EOFError, ConnectionError):
            return
        try:
            pipe.send((function(rank, size, *args), None))
        except (Exception, pytest.fail.Exception) as error:
            pipe.send((None, (type(error).__name__, str(error), traceback.format_exc())))


class Ranks:
    """`with Ranks(4) as ranks: ranks.run(f, x)` calls the module-level `f(rank, 4, x)` in each of four processes."""

    def __init__(self, size, **environment):
        self.size, self.processes, self._pipes = size, [], []
        for rank in range(size):
            ours, theirs = _CONTEXT.Pipe()
            process = _CONTEXT.Process(target=_serve, args=(rank, size, os.environ | environment, theirs), daemon=True)
            process.start()
            theirs.close()
            self.processes.append(process)
            self._pipes.append(ours)

    def __enter__(self):
        return self

    def __exit__(self, *raised):
        self.close()

    def _answers(self, function, args, timeout):
        for pipe in self._pipes:
            with contextlib.suppress(BrokenPipeError):
                pipe.send((function, args))
        pending, deadline = list(self._pipes), time.monotonic() + timeout
        while pending:
            ready = multiprocessing.connection.wait(pending, max(0, deadline - time.monotonic()))
            if not ready:
                self.close(patience=0)
                pytest.fail(f"ranks {[self._pipes.index(pipe) for pipe in pending]} gave no answer in {timeout} s")
            for pipe in ready:
                pending.remove(pipe)
                try:
                    result, raised = pipe.recv()
                except (EOFError, ConnectionError):
                    result, raised = None, ("exit", "the rank's process ended")
                yield self._pipes.index(pipe), Failure(*raised) if raised else result

    def attempt(self, function, *args, timeout=120):
        """Each rank's result, or its Failure."""
        return [outcome for _, outcome in sorted(self._answers(function, args, timeout))]

    def run(self, function, *args, timeout=120):
        """Each rank's result. The first failure ends the job and fails the test."""
        results = [None] * self.size
        for rank, outcome in self._answers(function, args, timeout):
            if isinstance(outcome, Failure):
                self.close(patience=0)
                pytest.fail(f"rank {rank} of {self.size}: {outcome.trace or outcome}", pytrace=False)
            results[rank] = outcome
        return results

    def is_alive(self):
        return all(process.is_alive() for process in self.processes)

    def close(self, patience=10):
        for pipe in self._pipes:
            pipe.close()
        deadline = time.monotonic() + patience
        for process in self.processes:
            process.join(max(0, deadline - time.monotonic()))
            process.kill()
            process.join()
