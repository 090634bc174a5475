"""Chooses where torch.distributed listens, so that a job on one host stays off the network."""

import contextlib
import datetime
import functools
import ipaddress
import os
import socket
import sys
from pathlib import Path
from typing import Any

import torch.distributed as dist

from ..import_hooks import ImportWatcher

ADDRESS = "127.0.0.1"
_LAUNCHER = "torch.distributed.launcher.api"


def confine() -> None:
    _confine_gloo()
    _confine_stores()
    watcher = ImportWatcher()
    sys.meta_path.insert(0, watcher)
    watcher.watch(_LAUNCHER, before=lambda: None, after=_confine_launcher)


def _network() -> bytes:
    """Equal for exactly the processes that share a loopback interface."""
    return Path("/proc/sys/kernel/random/boot_id").read_bytes() + os.fsencode(os.readlink("/proc/self/ns/net"))


def _route_to(store: Any) -> str | None:
    """This host's address on the way to the store's server, unless that way is loopback."""
    while isinstance(store, dist.PrefixStore):
        store = store.underlying_store
    if isinstance(store, dist.TCPStore):
        for family, kind, _, _, server in socket.getaddrinfo(store.host, store.port, type=socket.SOCK_DGRAM):
            with contextlib.suppress(OSError), socket.socket(family, kind) as probe:
                probe.connect(server)  # which sends nothing
                if not ipaddress.ip_address(own := probe.getsockname()[0]).is_loopback:
                    return own
    return None


def _gloo_address(store: Any, rank: int, size: int, timeout: datetime.timedelta) -> str | None:
    """Where this rank of a group should listen. None leaves that to gloo."""
    here = _network()
    store.set(f"network/{rank}", here)
    if os.environ.get("GLOO_SOCKET_IFNAME"):
        return None
    keys = [f"network/{other}" for other in range(size)]
    store.wait(keys, timeout)
    return ADDRESS if all(store.get(key) == here for key in keys) else _route_to(store)


def _confine_gloo() -> None:
    """Gloo takes the address of the host's name: too public within a host, and often loopback between two."""
    construct = dist.ProcessGroupGloo.__init__

    @functools.wraps(construct)
    def confined(self: Any, store: Any, rank: int, size: int, *args: Any, **kwargs: Any) -> None:
        timeout = args[0] if args else kwargs.get("timeout", dist.default_pg_timeout)
        special = args[1:] or any(value for name, value in kwargs.items() if name != "timeout")
        plain = isinstance(timeout, datetime.timedelta) and not special
        address = _gloo_address(store, rank, size, timeout) if plain else None
        if address is None:
            construct(self, store, rank, size, *args, **kwargs)
        else:
            options = dist.ProcessGroupGloo._Options()
            options._timeout = timeout
            options._devices = [dist.ProcessGroupGloo.create_device(hostname=address)]
            construct(self, store, rank, size, options)

    dist.ProcessGroupGloo.__init__ = confined


def _listener(host: str, port: int) -> socket.socket | None:
    try:
        address = ipaddress.ip_address(ADDRESS if host == "localhost" else host)
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        return socket.create_server((str(address), port), family=family) if address.is_loopback else None
    except (ValueError, OverflowError, OSError):
        return None  # A host's name, or a port in use: torch then shares its own server, or reports the clash.


def _confine_stores() -> None:
    """A store that is given a loopback address listens there only. Left alone, it would take every interface."""
    construct = dist.TCPStore.__init__
    order = ("host_name", "port", "world_size", "is_master", "timeout", "wait_for_workers", "multi_tenant")

    @functools.wraps(construct)
    def confined(self: Any, *args: Any, **kwargs: Any) -> None:
        named = dict(zip(order, args, strict=False)) | kwargs
        serves = named.get("is_master") and len(args) <= len(order) and named.get("master_listen_fd") is None
        listener = _listener(named.get("host_name", ""), named.get("port", -1)) if serves else None
        if listener is None:
            construct(self, *args, **kwargs)
        else:
            construct(self, **named | {"port": listener.getsockname()[1], "master_listen_fd": listener.detach()})

    dist.TCPStore.__init__ = confined


def _confine_launcher() -> None:
    """torchrun with one node gives its stores a loopback address."""
    config = sys.modules[_LAUNCHER].LaunchConfig
    complete = config.__post_init__

    def confined(self: Any) -> None:
        complete(self)
        if self.max_nodes == 1 and not self.local_addr:
            self.local_addr = ADDRESS

    config.__post_init__ = confined
