"""The interface over buffers. Streams are synchronous, so `stream` changes nothing."""

from typing import Any

from jumar.compat.missing import refuse_other_names
from jumar.errors import DistributedError

from . import _memory, _setup
from ._memory import Buffer
from ._settings import ComparisonType, SignalOp

__getattr__ = refuse_other_names(__name__)

UniqueID = bytes


def get_unique_id(empty: bool = False) -> bytes:
    return _setup.aclshmem_get_unique_id()


def init(
    device: int | None = None,
    uid: bytes | None = None,
    rank: int | None = None,
    nranks: int | None = None,
    mpi_comm: Any = None,
    initializer_method: str = "",
    mem_size: int | None = None,
) -> None:
    if initializer_method != "uid" or uid is None or rank is None or nranks is None or mem_size is None:
        raise DistributedError("shmem.core.init needs uid, rank, nranks, mem_size and initializer_method='uid'")
    _setup.aclshmem_init_using_unique_id(rank, nranks, mem_size, uid)


def finalize() -> None:
    _setup.aclshmem_finalize()


def buffer(size: int, release: bool = False, except_on_del: bool = True) -> Buffer:
    return Buffer(_memory.aclshmem_malloc(size), size)


def free(buf: Buffer) -> None:
    _memory.aclshmem_free(buf)


def get_peer_buffer(buf: Buffer, pe: int) -> Buffer:
    return Buffer(_memory.aclshmem_ptr(buf, pe), buf.length)


def put(dst: Buffer, src: Buffer, remote_pe: int = -1, stream: Any = None) -> None:
    _memory.aclshmem_putmem(dst, src, src.length, remote_pe)


def get(dst: Buffer, src: Buffer, remote_pe: int = -1, stream: Any = None) -> None:
    _memory.aclshmem_getmem(dst, src, src.length, remote_pe)


def signal_op(
    signal_var: Buffer, signal_val: int, signal_operation: SignalOp, remote_pe: int = -1, stream: Any = None
) -> None:
    _memory.aclshmemx_signal_op(signal_var, signal_val, signal_operation, remote_pe)


def put_signal(
    dst: Buffer,
    src: Buffer,
    signal_var: Buffer,
    signal_val: int,
    signal_operation: SignalOp,
    remote_pe: int = -1,
    stream: Any = None,
) -> None:
    _memory.aclshmemx_putmem_signal(dst, src, src.length, signal_var, signal_val, signal_operation, remote_pe)


def signal_wait(signal_var: Buffer, signal_val: int, signal_operation: ComparisonType, stream: Any = None) -> None:
    _memory.aclshmem_signal_wait_until(signal_var, signal_operation, signal_val)


def quiet(stream: Any = None) -> None:
    _memory.aclshmem_quiet()
