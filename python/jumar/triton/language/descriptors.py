"""Tensor descriptors, made in a kernel or on the host. Each access becomes a tile of pointers and a box mask."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import triton.language as tl

from ..frontend.semantic import Semantic
from ..frontend.values import Record, RecordType, Tensor, builtin, listed, shape_of
from . import memory


def _window(s: Semantic, desc: "Descriptor", offsets: Any) -> tuple[Tensor, Tensor]:
    block, offsets = desc.type.block_shape, listed(offsets)
    if len(offsets) != len(block):
        raise ValueError(f"the descriptor has rank {len(block)}, and got {len(offsets)} offsets")
    return _place(s, desc, [memory.span(s, offsets[axis], size, axis, len(block)) for axis, size in enumerate(block)])


def _rows(s: Semantic, desc: "Descriptor", rows: Tensor, column: Any) -> tuple[Tensor, Tensor]:
    block = desc.type.block_shape
    if len(block) != 2 or block[0] != 1 or len(rows.shape) != 1:
        raise ValueError(f"gather and scatter need a block of one row and a 1-D tile of rows, got block {list(block)}")
    return _place(s, desc, [s.expand_dims(s.cast(rows, tl.int64), 1), memory.span(s, column, block[1], 1, 2)])


def _place(s: Semantic, desc: "Descriptor", at: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    strides = [*list(desc.strides)[:-1], 1]
    return memory.addresses(s, desc.parts[0], at, strides), memory.inside(s, at, list(desc.shape))


def _read(s: Semantic, desc: "Descriptor", pointers: Tensor, mask: Tensor) -> Tensor:
    padding = s.where(desc.parts[-1], float("nan"), 0.0) if desc.dtype.is_floating() else None
    return memory.read(s, pointers, mask, padding)


def _fit(value: Tensor, pointers: Tensor) -> Tensor:
    if shape_of(value) != shape_of(pointers):
        raise ValueError(f"the descriptor's block has shape {shape_of(pointers)}, and the value {shape_of(value)}")
    return value


@builtin
def load(s: Semantic, desc: "Descriptor", offsets: Any) -> Tensor:
    return _read(s, desc, *_window(s, desc, offsets))


@builtin
def store(s: Semantic, desc: "Descriptor", offsets: Any, value: Tensor) -> None:
    pointers, mask = _window(s, desc, offsets)
    memory.write(s, pointers, _fit(value, pointers), mask)


@builtin
def gather(s: Semantic, desc: "Descriptor", rows: Tensor, column: Any) -> Tensor:
    return _read(s, desc, *_rows(s, desc, rows, column))


@builtin
def scatter(s: Semantic, desc: "Descriptor", value: Tensor, rows: Tensor, column: Any) -> None:
    pointers, mask = _rows(s, desc, rows, column)
    memory.write(s, pointers, _fit(value, pointers), mask)


def _atomic(name: str) -> Callable[..., Any]:
    def atomic(s: Semantic, desc: "Descriptor", offsets: Any, value: Tensor) -> None:
        pointers, mask = _window(s, desc, offsets)
        getattr(s, f"atomic_{name}")(pointers, _fit(value, pointers), mask, "relaxed", None)

    return builtin(atomic)


class Descriptor(Record, tl.tensor_descriptor):
    """Its parts are the base, the sizes, the strides, and whether padding is NaN."""

    def __init__(self, parts: Sequence[Tensor], block_shape: Sequence[int]) -> None:
        super().__init__(parts, block_shape)
        rank = len(block_shape)
        self.shape, self.strides = tl.tuple(parts[1 : 1 + rank]), tl.tuple(parts[1 + rank : -1])

    block_type = property(lambda self: self.type.element_ty)
    block_shape = property(lambda self: self.block_type.shape)
    dtype = property(lambda self: self.block_type.element_ty)
    load, store, gather, scatter = load, store, gather, scatter
    atomic_add, atomic_max, atomic_min = _atomic("add"), _atomic("max"), _atomic("min")
    atomic_and, atomic_or, atomic_xor = _atomic("and"), _atomic("or"), _atomic("xor")


@builtin
def make_tensor_descriptor(
    s: Semantic, base: Tensor, shape: Any, strides: Any, block_shape: Any, padding_option: str = "zero"
) -> Descriptor:
    memory.check_base(base, "make_tensor_descriptor")
    shape, strides, block = listed(shape), listed(strides), listed(block_shape)
    tl.block_type(base.dtype.element_ty, block)
    if len(shape) != len(block) or len(strides) != len(block):
        raise ValueError(f"for a block_shape of rank {len(block)}, shape and strides need {len(block)} entries each")
    if not isinstance(strides[-1], int) or strides[-1] != 1:
        raise ValueError(f"the last stride of a descriptor must be the constant 1, got {strides[-1]}")
    nan = memory.padding_value(padding_option, base.dtype.element_ty) is not None
    sizes = [s.cast(memory.index(s, size), tl.int32) for size in shape]
    return Descriptor([base, *sizes, *(memory.index(s, stride) for stride in strides), s.to_tensor(nan)], block)


def is_signature(signature: str) -> bool:
    return signature.startswith("tensordesc")


def from_signature(signature: str) -> RecordType:
    """The type of a host-made descriptor, which Triton spells like `tensordesc<fp32[32, 64]>`."""
    match = re.fullmatch(r"tensordesc<(\w+)\[([\d, ]+)\]>", signature)
    if match is None:
        raise TypeError(f"descriptors of type {signature} are for GPUs only")
    block = tuple(int(size) for size in match[2].split(","))
    base = tl.str_to_ty(f"*{match[1]}", None)
    return RecordType(Descriptor, (base, *[tl.int32] * len(block), *[tl.int64] * len(block), tl.int1), block)


def host_values(desc: Any) -> list[Any]:
    """A host-made descriptor as the arguments that `from_signature` declares."""
    if getattr(desc, "round_f32_to_tf32", False):
        raise ValueError("round_f32_to_tf32 is for GPUs only")
    return [desc.base, *desc.shape, *desc.strides, desc.padding == "nan"]
