"""Wall-clock timing on the host: the device interface of `do_bench`, and the autotuner's stopwatch."""

import contextlib
import contextvars
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import config

TUNING_SECONDS = 0.005
TUNING_RUNS = 20
TUNING_RUNS_AMONG_RANKS = 3
LONGEST_TUNED_LAUNCH_MS = 1000

in_trial = contextvars.ContextVar("in_trial", default=False)


@contextlib.contextmanager
def trial() -> Iterator[None]:
    """Marks the launches with which the autotuner times a configuration."""
    token = in_trial.set(True)
    try:
        yield
    finally:
        in_trial.reset(token)


def synchronize() -> None:
    """Virtual `npu` work is over when its call returns, but the timed function may have used a chip or a GPU."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    if torch is not None and config.engine() == "cann":
        torch.npu.synchronize()


class Event:
    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self, stream: Any = None) -> None:
        synchronize()
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        synchronize()

    def elapsed_time(self, end: "Event") -> float:
        return (end._seconds - self._seconds) * 1e3


def _among_ranks() -> bool:
    """Ranks that wait for each other in a kernel must all launch it equally often."""
    heap = sys.modules.get("jumar.dist.heap")
    return heap is not None and heap.is_initialised()


def is_too_long_to_tune(milliseconds: float) -> bool:
    """Trying every configuration of such a launch costs minutes, and tells nothing about a chip."""
    return LONGEST_TUNED_LAUNCH_MS < milliseconds < math.inf and not _among_ranks()


def _needs_another_run(times: list[float]) -> bool:
    if _among_ranks():
        return len(times) < TUNING_RUNS_AMONG_RANKS
    return len(times) < TUNING_RUNS and sum(times) < TUNING_SECONDS


def quick_bench(fn: Callable[[], Any], quantiles: Sequence[float] | None = None, **unused: Any) -> Any:
    """Milliseconds per call, from a few runs after a first that compiles."""
    fn()
    synchronize()
    times: list[float] = []
    while _needs_another_run(times):
        start = time.perf_counter()
        fn()
        synchronize()
        times.append(time.perf_counter() - start)
    times.sort()
    picked = [times[int(q * (len(times) - 1))] * 1e3 for q in quantiles or (0.5,)]
    return picked if len(picked) > 1 else picked[0]
