"""Sets a job up: finds the ranks, shares one file among those of each host, and connects the hosts."""

import contextlib
import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _heap
from ..errors import DistributedError
from . import links, rendezvous, ucx

# Covers these messages, the layout of the shared file, and the messages between hosts.
PROTOCOL = 1
_WORLD_TEAM = 0


def start(rank: int, size: int, heap_bytes: int, ip_port: str, seconds: float, wants_tls: bool) -> _heap.Job:
    terms = {"protocol": PROTOCOL, "local_mem_size": heap_bytes}
    with contextlib.ExitStack() as stack:
        ranks = rendezvous.Rendezvous(rank, size, rendezvous.Address.parse(ip_port), terms, seconds)
        stack.callback(ranks.close)
        ranks.join()
        name = secrets.token_hex(16)
        listener = stack.enter_context(links.listen_locally(name))
        hosts, names = zip(*ranks.all_gather(lambda: (_host(), name)), strict=True)
        neighbours = [other for other in range(size) if hosts[other] == hosts[rank]]

        def open_job() -> _heap.Job:
            if rank == neighbours[0]:
                file = _create_and_share(listener, len(neighbours), heap_bytes, ranks.deadline)
            else:
                file = _fetch(names[neighbours[0]], ranks.deadline)
            return _heap.open_job(rank, size, neighbours, heap_bytes, file)

        job: _heap.Job = _together(ranks, open_job)[0]
        if len(neighbours) < size:
            _connect_hosts(job, ranks, bytes.fromhex(names[0]), wants_tls)
        return job


def _host() -> str:
    """Equal for processes that can pass each other a file: same running system, network namespace and user."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {os.readlink('/proc/self/ns/net')} {os.geteuid()}"


def _together(
    ranks: rendezvous.Rendezvous, make: Callable[[], Any], tell: Callable[[Any], Any] = lambda made: None
) -> tuple[Any, list[Any]]:
    """What `make` made here, and what each rank tells of its own."""
    made = []

    def step() -> Any:
        made.append(make())
        return tell(made[0])

    told = ranks.all_gather(step)
    return made[0], told


def _create_and_share(listener: socket.socket, places: int, heap_bytes: int, deadline: float) -> int:
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(listener.close)  # which wakes the neighbours
        file = _heap.create_segment(places, heap_bytes)
        on_failure.callback(os.close, file)
        served = 1
        while served < places:
            links.limit(listener, deadline)
            with listener.accept()[0] as link, contextlib.suppress(links.Refused):
                links.check_user(link)
                socket.send_fds(link, [b"\1"], [file])
                served += 1
        on_failure.pop_all()
    return file


def _fetch(name: str, deadline: float) -> int:
    with socket.socket(socket.AF_UNIX) as link:
        links.limit(link, deadline)
        link.connect(links.local_name(name))
        links.check_user(link)
        files = socket.recv_fds(link, 1, 1)[1]
    if not files:
        raise DistributedError("the first rank of this host did not hand over the heap")
    os.set_inheritable(files[0], False)
    return files[0]


def _connect_hosts(job: _heap.Job, ranks: rendezvous.Rendezvous, salt: bytes, wants_tls: bool) -> None:
    secret = rendezvous.token() or b""

    def open_port() -> _heap.Port:
        if wants_tls:
            raise DistributedError("Jumar has no TLS between hosts. Call set_conf_store_tls(False, '') to go without")
        if not secret:
            raise DistributedError("a job across hosts needs the same secret in JUMAR_SHMEM_TOKEN on every rank")
        return ucx.open_port(ranks.own_ip)

    # Rank 0's neighbours came by their user and not by the token, which they might have wrong.
    port, told = _together(ranks, open_port, lambda port: (port.address.hex(), links.derive(secret, b"id", salt).hex()))
    for rank, (_, mark) in enumerate(told):
        if mark != told[0][1]:
            raise DistributedError(f"rank {rank} and rank 0 do not have the same JUMAR_SHMEM_TOKEN")
    addresses = [bytes.fromhex(address) for address, _ in told]
    try:
        ranks.all_gather(lambda: job.connect(port, addresses, links.derive(secret, b"messages", salt)))
        # UCX connects at the first message. A firewall in its way should fail the set-up, and not some later kernel.
        ranks.all_gather(lambda: job.barrier(_WORLD_TEAM))
    except BaseException:
        job.disconnect()
        raise
