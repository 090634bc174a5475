"""Brings a job's ranks together at rank 0, for the few exchanges that set the heap up."""

import contextlib
import ipaddress
import os
import queue
import select
import socket
import threading
import time
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import DistributedError, SetupError
from . import links

_MIN_TOKEN = 16
_MAX_CALLERS = 512
_POLL_SECONDS = 0.005


def token() -> bytes | None:
    text = os.environ.get("JUMAR_SHMEM_TOKEN", "").strip()
    if 0 < len(text) < _MIN_TOKEN:
        raise SetupError(f"JUMAR_SHMEM_TOKEN must have at least {_MIN_TOKEN} characters. Try `openssl rand -hex 16`")
    return os.fsencode(text) or None


@dataclass(frozen=True)
class Address:
    """Where rank 0 is. `name` is its socket for the ranks of its host; `tcp` is for the others, if there can be any."""

    text: str
    name: str
    family: int = socket.AF_INET
    tcp: tuple[Any, ...] | None = None

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            url = urllib.parse.urlsplit(text)
            if url.scheme == "local" and url.netloc.isalnum():
                return cls(text, url.netloc)
            if url.scheme not in ("tcp", "tcp6") or not url.hostname or not url.port:
                raise ValueError
            found = socket.getaddrinfo(url.hostname, url.port, type=socket.SOCK_STREAM)
        except (ValueError, AttributeError):
            raise DistributedError(f"ip_port is {text!r}; it must look like 'tcp://127.0.0.1:8666'") from None
        except OSError as error:
            raise DistributedError(f"cannot find the host in ip_port {text!r}: {error}") from None
        family, _, _, _, tcp = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        host = ipaddress.ip_address(tcp[0])
        return cls(text, str(url.port), family, None if host.is_loopback or host.is_unspecified else tcp)

    def is_this_host(self) -> bool:
        with socket.socket(self.family) as probe:
            try:
                if self.tcp:
                    probe.bind((self.tcp[0], 0, *self.tcp[2:]))
            except OSError:
                return False
        return True


class Rendezvous:
    """A star of connections to rank 0. `terms` are the settings that all ranks must agree on."""

    def __init__(self, rank: int, size: int, address: Address, terms: dict[str, Any], seconds: float) -> None:
        self.rank, self.size, self.deadline = rank, size, time.monotonic() + seconds
        # The address by which the other hosts reach this one.
        self.own_ip = address.tcp[0] if address.tcp else ""
        self._address, self._terms, self._seconds = address, terms | {"n_ranks": size}, seconds
        self._links: dict[int, socket.socket] = {}

    def close(self) -> None:
        for link in self._links.values():
            link.close()

    def join(self) -> None:
        """Returns once every rank has come."""
        if self.rank == 0:
            self._broadcast(self._gather_ranks)
        else:
            self._call_rank_0()

    def all_gather(self, step: Callable[[], Any]) -> list[Any]:
        """Each rank's result of `step`. If one fails, all raise."""
        try:
            own = {"value": step()}
        except (OSError, RuntimeError) as error:
            own = {"error": f"rank {self.rank} could not set up the symmetric heap: {error}"}
        if self.rank != 0:
            return self._ask_rank_0(own)
        return self._broadcast(lambda: [_unwrap(own), *(self._hear(rank) for rank in range(1, self.size))])

    def _hear(self, rank: int) -> Any:
        try:
            # Rank 0 knows best who is missing, so the others give it a moment to say so.
            return _unwrap(links.receive(self._links[rank], self.deadline + (rank == 0)))
        except TimeoutError:
            raise DistributedError(
                f"rank {self.rank} gave up after {self._seconds:g} s: rank {rank} has not finished the set-up"
            ) from None
        except OSError as error:
            raise DistributedError(f"rank {rank} went away during the set-up ({error})") from None

    def _ask_rank_0(self, message: Any) -> Any:
        with contextlib.suppress(OSError):  # its last words may still be there to read
            links.send(self._links[0], message)
        return self._hear(0)

    def _broadcast(self, step: Callable[[], Any]) -> Any:
        try:
            outcome = {"value": step()}
        except DistributedError as error:
            outcome = {"error": str(error)}
        for link in self._links.values():
            with contextlib.suppress(OSError):
                links.send(link, outcome)
        return _unwrap(outcome)

    def _call_rank_0(self) -> None:
        address, secret = self._address, token()
        try:
            if address.is_this_host():
                link = self._links[0] = links.dial(socket.AF_UNIX, links.local_name(address.name), self.deadline)
                links.check_user(link)
            elif secret is None:
                raise DistributedError(
                    f"{address.text} is on another host. A job across hosts needs the same secret in "
                    "JUMAR_SHMEM_TOKEN on every rank"
                )
            else:
                link = self._links[0] = links.dial(address.family, address.tcp, self.deadline)
                links.respond(link, secret, self.deadline)
                self.own_ip = link.getsockname()[0]
        except OSError as error:
            reason = f"no answer in {self._seconds:g} s" if isinstance(error, TimeoutError) else error
            raise DistributedError(f"rank {self.rank} cannot reach rank 0 at {address.text}: {reason}") from None
        self._ask_rank_0({"rank": self.rank, "terms": self._terms})

    def _listen(self, stack: contextlib.ExitStack) -> list[socket.socket]:
        address = self._address
        if not address.is_this_host():
            raise DistributedError(f"ip_port is {address.text!r}, but must be an address of rank 0's host")
        # torchrun says how many ranks this host has.
        others_may_come = self.size > 1 and os.environ.get("LOCAL_WORLD_SIZE") != str(self.size)
        try:
            listeners = [stack.enter_context(links.listen_locally(address.name))]
            if address.tcp and others_may_come and token():
                server = socket.create_server(address.tcp, family=address.family, backlog=socket.SOMAXCONN)
                listeners.append(stack.enter_context(server))
        except OSError as error:
            raise DistributedError(f"rank 0 cannot listen at {address.text} ({error}). Choose another port") from None
        return listeners

    def _gather_ranks(self) -> None:
        door = _Door()
        faults: list[str] = []
        with contextlib.ExitStack() as stack:
            listeners = self._listen(stack)
            while len(self._links) < self.size - 1:
                if time.monotonic() > self.deadline:
                    raise DistributedError(faults[0] if faults else self._describe_missing(door, len(listeners) > 1))
                # A rank that has joined says nothing more, so one that is readable has died.
                readable = _readable([*listeners, *self._links.values()])
                for rank, link in self._links.items():
                    if link in readable:
                        raise DistributedError(f"rank {rank} went away during the set-up")
                for listener in set(listeners) & readable:
                    door.answer(listener, self.deadline)
                while not door.arrivals.empty():
                    faults += self._admit(*door.arrivals.get())
        # Reported only now, so that every rank hears of it.
        if faults:
            raise DistributedError(faults[0])

    def _admit(self, link: socket.socket, rank: int, terms: dict[str, Any]) -> list[str]:
        faults = [
            f"rank {rank} has {key} {terms.get(key)}, but rank 0 has {value}. They must be the same"
            for key, value in self._terms.items()
            if terms.get(key) != value
        ]
        if rank in self._links or terms.get("n_ranks") != self.size:
            self._links[-len(self._links) - 1] = link  # no place in the job, but it is told why
            raise DistributedError(faults[-1] if faults else f"two processes claim to be rank {rank}")
        self._links[rank] = link
        return faults

    def _describe_missing(self, door: "_Door", open_to_hosts: bool) -> str:
        missing = [str(rank) for rank in range(1, self.size) if rank not in self._links]
        text = (
            f"rank{'s' * (len(missing) > 1)} {', '.join(missing)} did not call aclshmem_init with "
            f"{self._address.text} within {self._seconds:g} s (option_attr.shm_init_timeout)"
        )
        if door.refused:
            return f"{text}. Refused, as of another user or without the job's token: {door.refused} connections"
        if not open_to_hosts:
            return f"{text}. Ranks on other hosts need JUMAR_SHMEM_TOKEN, and an ip_port that is not loopback"
        return text


class _Door:
    """Checks each caller in a thread of its own, so that a silent stranger holds nobody up."""

    def __init__(self) -> None:
        self.arrivals: queue.SimpleQueue[tuple[socket.socket, int, dict[str, Any]]] = queue.SimpleQueue()
        self.refused = 0
        self._seats = threading.Semaphore(_MAX_CALLERS)

    def answer(self, listener: socket.socket, deadline: float) -> None:
        with contextlib.suppress(OSError):
            link, _ = listener.accept()
            if self._seats.acquire(blocking=False):
                threading.Thread(target=self._check, args=(link, deadline), daemon=True).start()
            else:
                link.close()

    def _check(self, link: socket.socket, deadline: float) -> None:
        try:
            if link.family == socket.AF_UNIX:
                links.check_user(link)
            else:
                links.challenge(link, token() or os.urandom(32))
            hello = links.receive(link, deadline)
            self.arrivals.put((link, int(hello["rank"]), dict(hello["terms"])))
        except (OSError, links.Refused, LookupError, TypeError, ValueError):
            self.refused += 1
            link.close()
        finally:
            self._seats.release()


def _readable(sockets: list[socket.socket]) -> set[socket.socket]:
    poller = select.poll()
    for each in sockets:
        poller.register(each, select.POLLIN)
    ready = {number for number, _ in poller.poll(_POLL_SECONDS * 1000)}
    return {each for each in sockets if each.fileno() in ready}


def _unwrap(outcome: dict[str, Any]) -> Any:
    if "error" in outcome:
        raise DistributedError(outcome["error"])
    return outcome["value"]
