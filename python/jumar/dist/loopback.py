"""Keeps the sockets of a job on one host off the network. Left alone, torch listens on every interface."""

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


def _network() -> bytes:
    """Equal for exactly the processes that share a loopback interface."""
    return Path("/proc/sys/kernel/random/boot_id").read_bytes() + os.fsencode(os.readlink("/proc/self/ns/net"))


def make_gloo(store: Any, rank: int, size: int, timeout: datetime.timedelta) -> Any:
    here = _network()
    store.set(f"network/{rank}", here)
    keys = [f"network/{other}" for other in range(size)]
    store.wait(keys, timeout)
    if os.environ.get("GLOO_SOCKET_IFNAME") or any(store.get(key) != here for key in keys):
        return dist.ProcessGroupGloo(store, rank, size, timeout)
    options = dist.ProcessGroupGloo._Options()
    options._timeout = timeout
    options._devices = [dist.ProcessGroupGloo.create_device(hostname=ADDRESS)]
    return dist.ProcessGroupGloo(store, rank, size, options)


def _listener(host: str, port: int) -> socket.socket | None:
    try:
        address = ipaddress.ip_address(ADDRESS if host == "localhost" else host)
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        return socket.create_server((str(address), port), family=family) if address.is_loopback else None
    except (ValueError, OverflowError, OSError):
        return None  # A host's name, or a port in use: torch then shares its own server, or reports the clash.


def confine_stores() -> None:
    """A store that is given a loopback address listens there only, and torchrun gives one when it has one node."""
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
    watcher = ImportWatcher()
    sys.meta_path.insert(0, watcher)
    watcher.watch(_LAUNCHER, before=lambda: None, after=_confine_launcher)


def _confine_launcher() -> None:
    config = sys.modules[_LAUNCHER].LaunchConfig
    complete = config.__post_init__

    def confined(self: Any) -> None:
        complete(self)
        if self.max_nodes == 1 and not self.local_addr:
            self.local_addr = ADDRESS

    config.__post_init__ = confined
