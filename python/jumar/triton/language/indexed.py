"""The Ascend operations that move data between memory and a tile through a tile of indices."""

from typing import Any

import triton.language as tl

from ..frontend.semantic import Semantic
from ..frontend.values import Tensor, axis_of, builtin, listed, shape_of
from . import memory


def _check(name: str, base: Any, index: Tensor, rank: int, **groups: Any) -> None:
    memory.check_base(base, name)
    if not index.dtype.is_int():
        raise TypeError(f"{name} needs integer indices, got {index.dtype}")
    for group, values in groups.items():
        if len(listed(values)) != rank:
            raise ValueError(f"{name} needs {rank} entries in {group}, got {len(listed(values))}")


def _by_element(
    s: Semantic, base: Tensor, index: Tensor, boundary: Any, dim: int, strides: Any, ends: Any, starts: Any
) -> tuple[Tensor, Tensor]:
    """Element i of `index` names the place of element i along `dim`; the other coordinates are its own."""
    shape = shape_of(index)
    at = [memory.span(s, starts[axis], size, axis, len(shape)) for axis, size in enumerate(shape)]
    chosen = s.cast(index, tl.int64)
    mask = memory.inside(s, [*at, chosen], [*ends, boundary])
    at[dim] = s.add(chosen, memory.index(s, starts[dim]), False)
    return memory.addresses(s, base, at, strides), mask


@builtin
def gather_out_to_ub(
    s: Semantic,
    src: Tensor,
    index: Tensor,
    index_boundary: Any,
    dim: int,
    src_stride: Any,
    end_offset: Any,
    start_offset: Any,
    other: Any = None,
) -> Tensor:
    groups = {"src_stride": src_stride, "end_offset": end_offset, "start_offset": start_offset}
    _check("gather_out_to_ub", src, index, len(index.shape), **groups)
    place = _by_element(s, src, index, index_boundary, axis_of(index, dim), *map(listed, groups.values()))
    return memory.read(s, *place, other)


@builtin
def scatter_ub_to_out(
    s: Semantic,
    ptr: Tensor,
    value: Any,
    index: Tensor,
    index_boundary: Any,
    dim: int,
    dst_stride: Any,
    end_offset: Any,
    start_offset: Any,
) -> None:
    groups = {"dst_stride": dst_stride, "end_offset": end_offset, "start_offset": start_offset}
    _check("scatter_ub_to_out", ptr, index, len(index.shape), **groups)
    pointers, mask = _by_element(s, ptr, index, index_boundary, axis_of(index, dim), *map(listed, groups.values()))
    memory.write(s, pointers, value, mask)


@builtin
def index_put(
    s: Semantic,
    ptr: Tensor,
    index: Tensor,
    value: Tensor,
    dim: int,
    index_boundary: Any,
    end_offset: Any,
    start_offset: Any,
    dst_stride: Any,
) -> None:
    """Slice i of `value` along `dim` goes to slice index[i] of the destination."""
    shape, dim = shape_of(value), axis_of(value, dim)
    _check("index_put", ptr, index, len(shape), end_offset=end_offset, start_offset=start_offset, dst_stride=dst_stride)
    if index.numel != shape[dim]:
        raise ValueError(f"index_put got {index.numel.value} indices for {shape[dim]} slices")
    at = [memory.span(s, start_offset[axis], size, axis, len(shape)) for axis, size in enumerate(shape)]
    chosen = memory.along(s, s.cast(s.reshape(index, [shape[dim]], False), tl.int64), dim, len(shape))
    mask = memory.inside(s, [*at, chosen], [*end_offset, index_boundary])
    at[dim] = chosen
    memory.write(s, memory.addresses(s, ptr, at, dst_stride), value, mask)


@builtin
def index_select_simd(
    s: Semantic, src: Tensor, dim: int, index: Tensor, src_shape: Any, src_offset: Any, read_shape: Any
) -> Tensor:
    """Slices index[0], index[1], ... along `dim` of a window in a contiguous array."""
    rank = len(listed(src_shape))
    _check("index_select_simd", src, index, rank, src_offset=src_offset, read_shape=read_shape)
    if len(index.shape) != 1 or dim not in range(rank):
        raise ValueError(f"index_select_simd needs 1-D indices and a dim below {rank}, got {index} and {dim}")
    others = [axis for axis in range(rank) if axis != dim]
    at = {axis: memory.span(s, src_offset[axis], read_shape[axis], axis, rank) for axis in others}
    mask = memory.inside(s, list(at.values()), [src_shape[axis] for axis in others])
    at[dim] = memory.along(s, s.cast(index, tl.int64), dim, rank)
    strides = [memory.index(s, 1)]
    for size in reversed(src_shape[1:]):
        strides.insert(0, s.mul(strides[0], memory.index(s, size), False))
    return memory.read(s, memory.addresses(s, src, [at[axis] for axis in range(rank)], strides), mask)
