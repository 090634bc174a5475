"""Element-wise maths and casts by Triton-Ascend's rules: any float type goes in, and the same type comes out."""

import math
from collections.abc import Callable
from typing import Any

import triton.language as tl

from ..frontend.semantic import Semantic, is_boolean
from ..frontend.values import DType, Tensor, builtin

NATIVE = ("exp", "exp2", "log", "log2", "sin", "cos", "sqrt", "rsqrt", "erf", "floor")


def floating(s: Semantic, name: str, value: Any) -> Tensor:
    value = s.to_tensor(float(value) if isinstance(value, int) else value)
    if not value.dtype.is_floating():
        got = "int1" if is_boolean(value) else value.dtype
        raise TypeError(f"Expected dtype fp16/fp32/bf16, but got {got}: {name} needs floats")
    return value


def widened(s: Semantic, value: Any) -> Any:
    """bfloat16 as float32, as Triton-Ascend has it before taking minima and maxima."""
    return s.cast(value, tl.float32) if getattr(value, "dtype", None) == tl.bfloat16 else value


def _native(name: str) -> Callable[..., Any]:
    def function(s: Semantic, x: Any) -> Tensor:
        return s.primitive(name, floating(s, name, x))

    function.__name__ = function.__qualname__ = name
    return builtin(function, elsewhere=getattr(tl.math, name))


FUNCTIONS = {name: _native(name) for name in NATIVE}


@builtin
def sigmoid(s: Semantic, x: Any) -> Tensor:
    """Narrow floats give float32, like any quotient of theirs."""
    x = floating(s, "sigmoid", x)
    x = x if x.dtype == tl.float64 else s.cast(x, tl.float32)
    return s.truediv(1.0, s.add(s.primitive("exp", s.minus(x)), 1.0, False))


@builtin
def ceil(s: Semantic, x: Any) -> Tensor:
    x = s.to_tensor(x)
    return x if x.dtype.is_int() and not is_boolean(x) else s.primitive("ceil", floating(s, "ceil", x))


@builtin
def fdiv(s: Semantic, x: Any, y: Any, ieee_rounding: bool = False, approx: bool = False) -> Tensor:
    """Division is always correctly rounded."""
    return s.primitive("fdiv", *s.binary_op_type_checking_impl(floating(s, "fdiv", x), floating(s, "fdiv", y)))


@builtin
def fma(s: Semantic, x: Any, y: Any, z: Any) -> Tensor:
    x, y = s.binary_op_type_checking_impl(x, y)
    z, x = s.binary_op_type_checking_impl(z, x)
    z, y = s.binary_op_type_checking_impl(z, y)
    return s.primitive("fma", x, y, z) if x.dtype.is_floating() else s.add(s.mul(x, y, False), z, False)


@builtin
def cdiv(s: Semantic, x: Any, div: Any) -> Any:
    if is_boolean(x) or is_boolean(div):
        raise TypeError("cdiv does not support boolean type")
    if isinstance(x, int) and isinstance(div, int):
        return -(-x // div)
    if isinstance(x, int | float) and isinstance(div, int | float):
        return math.ceil(x / div)
    x, div = s.to_tensor(x), s.to_tensor(div)
    if x.dtype.is_int() and div.dtype.is_int():
        return s.floordiv(s.add(x, s.sub(div, 1, False), False), div)
    return s.cast(s.primitive("ceil", s.truediv(x, div)), x.dtype)


@builtin
def minimum(s: Semantic, x: Any, y: Any, propagate_nan: Any = tl.PropagateNan.NONE) -> Tensor:
    return s.minimum(widened(s, s.to_tensor(x)), widened(s, s.to_tensor(y)), propagate_nan)


@builtin
def maximum(s: Semantic, x: Any, y: Any, propagate_nan: Any = tl.PropagateNan.NONE) -> Tensor:
    return s.maximum(widened(s, s.to_tensor(x)), widened(s, s.to_tensor(y)), propagate_nan)


@builtin
def clamp(s: Semantic, x: Any, min: Any, max: Any, propagate_nan: Any = tl.PropagateNan.NONE) -> Tensor:
    x, low, high = (widened(s, s.to_tensor(value)) for value in (x, min, max))
    return s.minimum(s.maximum(x, low, propagate_nan), high, propagate_nan)


def saturated(s: Semantic, x: Tensor, dtype: DType) -> Tensor:
    """Converts to an integer type, giving its nearest bound for a value outside it, and 0 for NaN."""
    low, high = dtype.get_int_min_value(), dtype.get_int_max_value()
    if x.dtype.is_int():
        if x.dtype.get_int_min_value() < low:
            x = s.maximum(x, low, tl.PropagateNan.NONE)
        if x.dtype.get_int_max_value() > high:
            x = s.minimum(x, high, tl.PropagateNan.NONE)
        return s.cast(x, dtype)
    x = x if x.dtype == tl.float64 else s.cast(x, tl.float32)
    # high + 1 and low are powers of two or 0, so both are exact as floats, which high itself may not be.
    above, below = s.greater_equal(x, float(high + 1)), s.less_than(x, float(low))
    inside = s.cast(s.where(s.or_(s.or_(above, below), s.not_equal(x, x)), 0.0, x), dtype)
    return s.where(above, s.scalar_constant(high, dtype), s.where(below, s.scalar_constant(low, dtype), inside))


@builtin
def cast(
    s: Semantic,
    input: Any,
    dtype: DType,
    fp_downcast_rounding: str | None = None,
    bitcast: bool = False,
    overflow_mode: str | None = None,
) -> Tensor:
    if not isinstance(dtype, tl.dtype):
        raise TypeError(f"cannot cast to {dtype!r}, which is not a Triton type")
    if overflow_mode not in (None, "trunc", "saturate"):
        raise ValueError(f"Unknown overflow_mode {overflow_mode!r}; it must be 'trunc' or 'saturate'")
    value, dtype = s.to_tensor(input), dtype.scalar
    if bitcast:
        return s.bitcast(value, dtype)
    if overflow_mode == "saturate" and dtype.is_int() and not dtype.is_bool() and not value.dtype.is_ptr():
        return saturated(s, value, dtype)
    return s.cast(value, dtype, fp_downcast_rounding)
