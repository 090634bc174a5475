"""Symmetric memory, and access to it from the host. Every access has finished when it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch

from jumar._heap import ALIGNMENT
from jumar.dist import heap
from jumar.errors import DistributedError


@dataclass(frozen=True)
class Buffer:
    addr: int
    length: int


Memory: TypeAlias = int | Buffer | torch.Tensor


def aclshmem_create_tensor(
    shape: int | Sequence[int], dtype: torch.dtype = torch.float32, device_id: int = 0
) -> torch.Tensor:
    return heap.create_tensor(shape, dtype, device_id)


def aclshmem_free_tensor(tensor: torch.Tensor) -> None:
    heap.free_tensor(tensor)


def aclshmem_align(alignment: int, size: int) -> int:
    return heap.job().allocate(size, alignment)


def aclshmem_malloc(size: int) -> int:
    return aclshmem_align(ALIGNMENT, size)


def aclshmem_calloc(nmemb: int, size: int) -> int:
    return aclshmem_malloc(nmemb * size)


def aclshmem_free(ptr: Memory) -> None:
    heap.job().release(_address(ptr))


def aclshmem_ptr(ptr: Memory, pe: int) -> int:
    return heap.job().address_on(pe, _address(ptr))


def aclshmem_putmem(dst: Memory, src: Memory, size: int, pe: int) -> None:
    heap.job().put(pe, _address(dst, size), _address(src, size), size)


def aclshmem_getmem(dst: Memory, src: Memory, size: int, pe: int) -> None:
    heap.job().get(pe, _address(src, size), _address(dst, size), size)


def aclshmemx_signal_op(sig_addr: Memory, signal: int, sig_op: int, pe: int) -> None:
    width, _ = _signal_type(sig_addr)
    heap.job().signal(pe, _address(sig_addr, width), sig_op, width, _bits(signal, width))


def aclshmemx_putmem_signal(
    dst: Memory, src: Memory, size: int, sig_addr: Memory, signal: int, sig_op: int, pe: int
) -> None:
    aclshmem_putmem(dst, src, size, pe)
    aclshmemx_signal_op(sig_addr, signal, sig_op, pe)


def aclshmem_signal_wait_until(sig_addr: Memory, cmp: int, cmp_val: int) -> int:
    """Returns the value seen."""
    width, unsigned = _signal_type(sig_addr)
    seen = heap.job().wait_until(_address(sig_addr, width), cmp, _bits(cmp_val, width), width, unsigned)
    return seen % 256**width if unsigned else seen


def aclshmem_quiet() -> None:
    """No access is ever outstanding, so this only requires a job."""
    heap.job()


def _address(memory: Memory, size: int = 0) -> int:
    if isinstance(memory, torch.Tensor):
        if memory.device.type not in ("cpu", "npu") or (size and not memory.is_contiguous()):
            raise DistributedError("shmem takes contiguous tensors on the npu or the CPU")
        memory = Buffer(memory.data_ptr(), memory.nbytes)
    if not isinstance(memory, Buffer):
        return memory
    if size > memory.length:
        raise DistributedError(f"{size} bytes do not fit in a tensor or buffer of {memory.length}")
    return memory.addr


def _signal_type(memory: Memory) -> tuple[int, bool]:
    """The width, and whether it is unsigned. A bare address or a buffer holds an int32."""
    if not isinstance(memory, torch.Tensor):
        return 4, False
    if memory.dtype not in (torch.int32, torch.int64, torch.uint32, torch.uint64):
        raise DistributedError(f"a signal is an integer of 32 or 64 bits, not {memory.dtype}")
    return memory.element_size(), not memory.dtype.is_signed


def _bits(value: int, width: int) -> int:
    half = 256**width // 2
    if not -half <= value < 2 * half:
        raise DistributedError(f"{value} does not fit in a signal of {8 * width} bits")
    return value - 2 * half if value >= half else value
