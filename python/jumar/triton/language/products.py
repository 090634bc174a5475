"""Matrix products. A scaled product becomes a plain one of its decoded operands."""

import triton.language as tl

from ..frontend.semantic import Semantic
from ..frontend.values import DType, Tensor, builtin, shape_of

PRECISIONS = ("ieee", "hf32", "tf32", "tf32x3", "bf16x3", "bf16x6")
FORMATS = {"e4m3": tl.float8e4nv, "e5m2": tl.float8e5, "bf16": tl.bfloat16, "fp16": tl.float16, "e2m1": tl.uint8}


def _check_shapes(a: Tensor, b: Tensor) -> None:
    left, right = shape_of(a), shape_of(b)
    if not len(left) == len(right) >= 2 or left[:-2] != right[:-2]:
        raise ValueError(f"a product needs two matrices, or two equal batches of them, got shapes {left} and {right}")
    if left[-1] != right[-2]:
        raise ValueError(f"lhs last dimension of {left} must equal rhs penultimate dimension of {right}")


@builtin
def dot(
    s: Semantic,
    input: Tensor,
    other: Tensor,
    acc: Tensor | None = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    max_num_imprecise_acc: int | None = None,
    out_dtype: DType = None,
) -> Tensor:
    """Operands keep their full precision, whichever lesser one the kernel allows."""
    if input_precision is not None and input_precision.lower() not in PRECISIONS:
        raise ValueError(f"input_precision must be one of {PRECISIONS}, got {input_precision!r}")
    _check_shapes(input, other)
    a, b = (s.cast(x, tl.int8) if x.dtype in (tl.int1, tl.int8) else x for x in (input, other))
    natural = tl.int32 if a.dtype.is_int() else tl.float64 if a.dtype == tl.float64 else tl.float32
    wanted = natural if acc is None else acc.dtype
    if a.dtype == tl.float16 or a.dtype.is_fp8():
        wanted = out_dtype or wanted
    elif acc is not None and acc.dtype != natural:
        raise TypeError(f"the accumulator of a {a.dtype} product must be {natural}, got {acc.dtype}")
    if wanted == tl.bfloat16 or (acc is not None and acc.dtype != wanted):
        raise TypeError(f"a {a.dtype} product cannot have out_dtype {wanted} and accumulator {acc}")
    start = None if acc is None else s.cast(acc, natural)
    return s.cast(tl.core.dot(a, b, start, input_precision="ieee", out_dtype=natural, _semantic=s), wanted)


def _swapped(s: Semantic, x: Tensor) -> Tensor:
    rank = len(x.shape)
    return s.permute(x, (*range(rank - 2), rank - 1, rank - 2))


def _from_e2m1(s: Semantic, nibbles: Tensor) -> Tensor:
    """Placed at the top of a float16's exponent and mantissa, the bits give the value times 2^-14."""
    bits = s.cast(nibbles, tl.uint16)
    half = s.or_(s.shl(s.and_(bits, 7), 9), s.shl(s.and_(bits, 8), 12))
    return s.mul(s.cast(s.bitcast(half, tl.float16), tl.float32), 2.0**14, False)


def _unpacked(s: Semantic, x: Tensor) -> Tensor:
    """Two e2m1 values a byte along the last axis, the low nibble first."""
    *outer, last = shape_of(x)
    return s.reshape(s.join(_from_e2m1(s, x), _from_e2m1(s, s.lshr(x, 4))), [*outer, 2 * last], False)


def _factors(s: Semantic, scale: Tensor) -> Tensor:
    """uint8 holds an exponent biased by 127, with 255 for NaN. Triton-Ascend's int8 holds one without bias."""
    if scale.dtype.is_floating():
        return s.cast(scale, tl.float32)
    if scale.dtype not in (tl.int8, tl.uint8):
        raise TypeError(f"unsupported dtype {scale.dtype} for a scale; it must be int8, uint8 or a float")
    exponent = s.add(s.cast(scale, tl.int32), 127 if scale.dtype == tl.int8 else 0, False)
    power = s.bitcast(s.shl(exponent, 23), tl.float32)
    tiny = s.bitcast(s.lshr(s.to_tensor(1 << 22), s.and_(s.minus(exponent), 1)), tl.float32)
    return s.where(s.equal(exponent, 255), float("nan"), s.where(s.greater_than(exponent, 0), power, tiny))


def _decoded(s: Semantic, x: Tensor, scale: Tensor | None, format: str, k_packed: bool) -> Tensor:
    """An operand whose last axis is K, as float32."""
    if format not in FORMATS:
        raise ValueError(f"Invalid float format {format!r}; it must be one of {list(FORMATS)}")
    if x.dtype != FORMATS[format] and (x.dtype.is_floating() or not x.dtype.is_int_unsigned()):
        raise TypeError(f"unsupported dtype {x.dtype} for an operand in format {format}")
    x = s.bitcast(x, FORMATS[format])
    if format == "e2m1":
        x = _unpacked(s, x) if k_packed else _swapped(s, _unpacked(s, _swapped(s, x)))
    elif not k_packed:
        raise ValueError("only e2m1 operands can be packed along an axis other than K")
    x = s.cast(x, tl.float32)
    if scale is None:
        return x
    shape, (*outer, groups) = shape_of(x), shape_of(scale)
    if outer != shape[:-1] or shape[-1] % groups:
        raise ValueError(f"a scale of shape {shape_of(scale)} does not fit an operand of shape {shape} with K last")
    factors = s.broadcast_impl_shape(
        s.expand_dims(_factors(s, scale), len(shape)), [*outer, groups, shape[-1] // groups]
    )
    return s.mul(x, s.reshape(factors, shape, False), False)


@builtin
def dot_scaled(
    s: Semantic,
    lhs: Tensor,
    lhs_scale: Tensor | None,
    lhs_format: str,
    rhs: Tensor,
    rhs_scale: Tensor | None,
    rhs_format: str,
    acc: Tensor | None = None,
    fast_math: bool = False,
    lhs_k_pack: bool = True,
    rhs_k_pack: bool = True,
    out_dtype: DType = tl.float32,
) -> Tensor:
    if out_dtype != tl.float32:
        raise TypeError(f"unsupported out_dtype {out_dtype}; dot_scaled gives float32")
    if lhs_format != "e2m1" and rhs_format != "e2m1":
        _check_shapes(lhs, rhs)
    a = _decoded(s, lhs, lhs_scale, lhs_format, lhs_k_pack)
    b = _swapped(s, _decoded(s, _swapped(s, rhs), rhs_scale, rhs_format, rhs_k_pack))
    return dot(a, b, acc, _semantic=s)
