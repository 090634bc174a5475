"""Joining and leaving a job."""

import os
import secrets
import socket

from jumar.dist import heap, rendezvous
from jumar.errors import DistributedError

from ._settings import InitAttr, InitStatus

_wants_tls = False


def set_conf_store_tls(enable: bool, tls_info: str = "") -> int:
    """On one host nothing crosses a network. A job across hosts that asks for TLS is refused."""
    global _wants_tls
    _wants_tls = bool(enable)
    return 0


def aclshmem_init(attributes: InitAttr) -> int:
    seconds = attributes.option_attr.shm_init_timeout
    heap.initialise(
        attributes.my_rank, attributes.n_ranks, attributes.local_mem_size, attributes.ip_port, seconds, _wants_tls
    )
    return 0


def aclshmem_get_unique_id() -> bytes:
    """For rank 0 to call and send to the others. It is good across hosts if the job has a token and MASTER_ADDR."""
    host = os.environ.get("MASTER_ADDR")
    if not host or not rendezvous.token():
        return f"local://{secrets.token_hex(16)}".encode()
    with socket.socket() as probe:
        probe.bind(("", 0))
        return f"tcp://{f'[{host}]' if ':' in host else host}:{probe.getsockname()[1]}".encode()


def aclshmem_init_using_unique_id(mype: int, npes: int, mem_size: int, uid: bytes) -> int:
    text = bytes(uid).rstrip(b"\0").decode(errors="replace")
    if not text.startswith(("local://", "tcp://")):
        raise DistributedError("the unique id did not come from get_unique_id()")
    return aclshmem_init(InitAttr(mype, npes, mem_size, text))


def aclshmem_finalize() -> int:
    heap.finalise()
    return 0


def aclshmemx_init_status() -> InitStatus:
    return InitStatus.INITIALIZED if heap.is_initialised() else InitStatus.NOT_INITIALIZED
