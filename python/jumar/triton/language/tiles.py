"""Slices, elements and reorderings of a tile of any size."""

from typing import Any

import triton.language as tl

from ..frontend.semantic import Semantic
from ..frontend.values import Tensor, axis_of, builtin, listed, plain, shape_of
from .memory import index


def _window(s: Semantic, tile: Tensor, offsets: Any, sizes: Any, strides: Any) -> list[Tensor]:
    """Checks what is known now of a slice's place in its tile, and gives its offsets."""
    shape, offsets, sizes, strides = shape_of(tile), listed(offsets), listed(sizes), listed(strides)
    if not shape or any(len(group) != len(shape) for group in (offsets, sizes, strides)):
        raise ValueError(f"a tile of shape {shape} needs {len(shape)} offsets, sizes and strides")
    for axis, (extent, offset, size, stride) in enumerate(zip(shape, offsets, sizes, strides, strict=True)):
        if not isinstance(size, int) or not isinstance(stride, int) or size < 1 or stride < 0:
            raise ValueError(f"axis {axis} has size {size} and stride {stride}; both must be positive constants")
        first = offset if isinstance(offset, int) else 0
        if first < 0 or first + (size - 1) * stride >= extent:
            raise ValueError(
                f"along axis {axis}, {size} elements from {first} in steps of {stride} leave a tile of shape {shape}"
            )
    return [index(s, offset) for offset in offsets]


@builtin
def extract_slice(s: Semantic, ful: Tensor, offsets: Any, sizes: Any, strides: Any) -> Tensor:
    starts = _window(s, ful, offsets, sizes, strides)
    return s.emit("extract_slice", [ful, *starts], tl.block_type(ful.dtype, listed(sizes)), strides=listed(strides))


@builtin
def insert_slice(s: Semantic, ful: Tensor, sub: Tensor, offsets: Any, sizes: Any, strides: Any) -> Tensor:
    starts = _window(s, ful, offsets, sizes, strides)
    if shape_of(sub) != listed(sizes) or sub.dtype != ful.dtype:
        raise ValueError(f"insert_slice got {sub} for a slice of type {ful.dtype}{listed(sizes)}")
    return s.emit("insert_slice", [ful, sub, *starts], ful.type, strides=listed(strides))


@builtin
def get_element(s: Semantic, src: Tensor, indice: Any) -> Tensor:
    ones = [1] * len(src.shape)
    return s.emit("get_element", [src, *_window(s, src, indice, ones, ones)], src.dtype)


@builtin
def subscript(s: Semantic, tile: Tensor, entries: Any) -> Tensor:
    """`tile[:, None]`. As in Triton-Ascend, a `:` too many is ignored, so a scalar passes for a vector."""
    for axis, entry in enumerate(entries if isinstance(entries, list) else [entries]):
        if entry is None:
            tile = s.expand_dims(tile, min(axis, len(tile.shape)))
        elif any(plain(getattr(entry, part, entry)) is not None for part in ("start", "stop", "step")):
            raise ValueError("a tile can only be indexed with `:` and None; use extract_slice or get_element")
    return tile


@builtin
def flip(s: Semantic, x: Tensor, dim: int | None = None) -> Tensor:
    return s.emit("flip", [x], x.type, axis=axis_of(x, dim))


@builtin
def sort(s: Semantic, x: Tensor, dim: int | None = None, descending: bool = False) -> Tensor:
    unsigned = x.dtype.is_int_unsigned()
    return s.emit("sort", [x], x.type, axis=axis_of(x, dim), descending=bool(descending), unsigned=unsigned)


@builtin
def topk(s: Semantic, x: Tensor, k: int, dim: int | None = None, descending: bool = True) -> Tensor:
    axis, sizes = axis_of(x, dim), shape_of(x)
    if not isinstance(k, int) or not 0 < k <= sizes[axis]:
        raise ValueError(f"topk needs a constant k from 1 to {sizes[axis]}, got {k}")
    sizes[axis] = k
    ordered = sort(x, axis, descending, _semantic=s)
    return extract_slice(ordered, [0] * len(sizes), sizes, [1] * len(sizes), _semantic=s)


@builtin
def cat(s: Semantic, input: Tensor, other: Tensor, can_reorder: bool = False, dim: int = 0) -> Tensor:
    """Elements keep their order, and the tiles may differ in size along `dim`."""
    axis, first, second = axis_of(input, dim), shape_of(input), shape_of(other)
    if input.dtype != other.dtype or first[:axis] + first[axis + 1 :] != second[:axis] + second[axis + 1 :]:
        raise ValueError(f"cannot concatenate {input} and {other} along axis {axis}")
    if len(first) == 1:
        return s.cat(input, other, True)
    offsets, ones = [0] * len(first), [1] * len(first)
    whole = s.full([*first[:axis], first[axis] + second[axis], *first[axis + 1 :]], 0, input.dtype)
    whole = insert_slice(whole, input, offsets, first, ones, _semantic=s)
    offsets[axis] = first[axis]
    return insert_slice(whole, other, offsets, second, ones, _semantic=s)
