"""Sums, extrema and running sums with Triton-Ascend's result types, which differ from those of stock Triton."""

from typing import Any

import triton
import triton.language as tl

from ..frontend.semantic import Semantic, is_boolean
from ..frontend.values import DType, Tensor, builtin
from .arithmetic import widened


@triton.jit
def _add(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a + b


@triton.jit
def _multiply(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a * b


@triton.jit
def _larger(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.maximum(a, b)


@triton.jit
def _larger_or_nan(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def _smaller(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.minimum(a, b)


@triton.jit
def _smaller_or_nan(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.minimum(a, b, tl.PropagateNan.ALL)


def _summed_as(dtype: DType) -> DType:
    """Narrow floats are added up in float32 and rounded once, so that the result hardly depends on the order."""
    return tl.float32 if dtype.is_floating() and dtype.primitive_bitwidth < 32 else dtype


def _reduce(s: Semantic, x: Tensor, axis: int | None, combine: Any, keep_dims: bool) -> Tensor:
    if not x.type.is_block() and axis in (None, 0):
        return x
    return tl.reduce(x, axis, combine, keep_dims, _semantic=s, _generator=s.generator)


def _scan(s: Semantic, x: Tensor, axis: int, combine: Any, reverse: bool, dtype: DType) -> Tensor:
    x = s.cast(s.cast(x, dtype), _summed_as(dtype))
    return s.cast(tl.associative_scan(x, axis, combine, reverse, _semantic=s, _generator=s.generator), dtype)


@builtin
def sum(s: Semantic, input: Any, axis: int | None = None, keep_dims: bool = False, dtype: DType = None) -> Tensor:
    """Small integers are not widened, but bools are counted."""
    x = s.to_tensor(input)
    dtype = dtype or (tl.int32 if is_boolean(x) else x.dtype)
    return s.cast(_reduce(s, s.cast(s.cast(x, dtype), _summed_as(dtype)), axis, _add, keep_dims), dtype)


@builtin
def cumsum(s: Semantic, input: Tensor, axis: int = 0, reverse: bool = False, dtype: DType = None) -> Tensor:
    x = widened(s, input)
    if dtype is None and x.dtype.is_int() and x.dtype.int_bitwidth < 32:
        dtype = tl.int32 if x.dtype.is_int_signed() else tl.uint32
    return _scan(s, x, axis, _add, reverse, dtype or x.dtype)


@builtin
def cumprod(s: Semantic, input: Tensor, axis: int = 0, reverse: bool = False, dtype: DType = None) -> Tensor:
    x = widened(s, input)
    return _scan(s, x, axis, _multiply, reverse, dtype or x.dtype)


def _extremum(stock: Any, combine: Any, combine_with_nan: Any) -> Any:
    def extremum(
        s: Semantic,
        input: Any,
        axis: int | None = None,
        return_indices: bool = False,
        return_indices_tie_break_left: bool = True,
        keep_dims: bool = False,
        propagate_nan: Any = False,
    ) -> Any:
        x = widened(s, s.to_tensor(input))
        if return_indices:
            if axis is None:
                x, axis = s.reshape(x, [x.numel.value], False), 0
            flags = [tl.constexpr(flag) for flag in (axis, True, True, keep_dims)]
            return s.generator.call_JitFunction(stock, [x, *flags], {})
        with_nan = propagate_nan not in (False, None, tl.PropagateNan.NONE)
        return _reduce(s, s.cast(x, _summed_as(x.dtype)), axis, combine_with_nan if with_nan else combine, keep_dims)

    extremum.__name__ = extremum.__qualname__ = stock.__name__
    return builtin(extremum)


max = _extremum(tl.max, _larger, _larger_or_nan)
min = _extremum(tl.min, _smaller, _smaller_or_nan)
