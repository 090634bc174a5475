"""libdevice: CUDA's names and the Ascend ones, made from tables.

A function is a few vector operations where that is exact, and otherwise `jumar_math_<name>_<type>` from
src/runtime/libdevice*.cpp. Narrow floats are computed in float32 and rounded once.
"""

import functools
from collections.abc import Callable
from typing import Any

import triton.language as tl

from ..frontend.semantic import Semantic
from ..frontend.values import DType, Tensor, builtin
from . import arithmetic, tiles

Function = Callable[..., Tensor]

# The C library's functions by signature: f is the float type of the call, i int32 and l int64.
IN_C = {
    "f:f": """acos acosh asin asinh atan atanh cbrt cosh cospi cyl_bessel_i0 cyl_bessel_i1 erfc erfcinv erfcx erfinv
        exp10 expm1 j0 j1 lgamma log10 log1p logb normcdf normcdfinv rcbrt rint round sinh sinpi tan tanh tgamma
        trunc y0 y1""",
    "ff:f": "atan2 copysign fdim fmod hypot pow remainder rhypot",
    "fff:f": "norm3d rnorm3d",
    "ffff:f": "norm4d rnorm4d",
    "fi:f": "ldexp",
    "f:i": "ilogb",
}
# Operands and result are of one integer type, except that the first three count bits into an int32.
ON_INTEGERS = {"clz": 1, "popc": 1, "ffs": 1, "brev": 1, "mulhi": 2, "mul24": 2, "hadd": 2, "rhadd": 2, "sad": 3}
ALIASES = {
    "fast_cosf": "cos",
    "fast_dividef": "div_rn",
    "fast_exp10f": "exp10",
    "fast_expf": "exp",
    "fast_log10f": "log10",
    "fast_log2f": "log2",
    "fast_logf": "log",
    "fast_powf": "pow",
    "fast_sinf": "sin",
    "fast_tanf": "tan",
    "fast_tanhf": "tanh",
    "finitef": "isfinited",
    "fma_rn": "fma",
    "gamma": "tgamma",
    "nearbyint": "rint",
    "rcp64h": "rcp_rn",
    "reciprocal": "rcp_rn",
    "rsqrt_rn": "rsqrt",
    "scalbn": "ldexp",
    "sqrt_rn": "sqrt",
}
# The suffixes of CUDA's names, in the order of kDirections in libdevice_rounded.cpp, and each as a rounding to integer.
ROUNDINGS = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
DIRECTED = {"add": 2, "sub": 2, "mul": 2, "div": 2, "rcp": 1, "sqrt": 1, "fma": 3}
FLOATS = {"float": tl.float32, "double": tl.float64}
INTEGERS = {"int": tl.int32, "uint": tl.uint32, "ll": tl.int64, "ull": tl.uint64}
BITCASTS = {
    "int_as_float": (tl.int32, tl.float32),
    "uint_as_float": (tl.uint32, tl.float32),
    "float_as_int": (tl.float32, tl.int32),
    "float_as_uint": (tl.float32, tl.uint32),
    "longlong_as_double": (tl.int64, tl.float64),
    "double_as_longlong": (tl.float64, tl.int64),
}


def _c(s: Semantic, name: str, operands: list[Tensor], result: DType) -> Tensor:
    first = operands[0].dtype
    return s.extern(
        f"jumar_math_{name}_{'f' if first.is_floating() else 'i'}{first.primitive_bitwidth}", operands, result
    )


def _float_type(s: Semantic, name: str, values: list[Any]) -> DType:
    """The type of a call on `values`. Python numbers adapt to tensors, and integers to floats."""
    types = [value.dtype for value in values if isinstance(value, tl.tensor) and value.dtype.is_floating()]
    if not types:
        return (
            arithmetic.floating(s, name, values[0]).dtype
            if not any(isinstance(v, float) for v in values)
            else tl.float32
        )
    return functools.reduce(lambda a, b: s.computation_type_impl(a, False, b, False, False), types)


def _on_floats(name: str, signature: str, compute: Function) -> Function:
    """Gives `compute` float32 or float64 operands of one shape, and rounds a float result to the type of the call."""

    def function(s: Semantic, *values: Any) -> Tensor:
        if len(values) != len(signature):
            raise TypeError(f"{name} takes {len(signature)} arguments, got {len(values)}")
        pairs = list(zip(signature, values, strict=True))
        dtype = _float_type(s, name, [value for kind, value in pairs if kind == "f"])
        wide = tl.float64 if dtype == tl.float64 else tl.float32
        operands = [s.convert(value, wide if kind == "f" else tl.int32) for kind, value in pairs]
        result = compute(s, *s.broadcast_tensors(*operands))
        return s.cast(result, dtype) if result.dtype.is_floating() else result

    return function


def _from_c(name: str, signature: str) -> Function:
    operands, result = signature.split(":")
    return _on_floats(name, operands, lambda s, *x: _c(s, name, list(x), x[0].dtype if result == "f" else tl.int32))


def _native(name: str, count: int = 1) -> Function:
    return _on_floats(name, "f" * count, lambda s, *x: s.primitive(name, *x))


def _directed(name: str, count: int, mode: int) -> Function:
    return _on_floats(name, "f" * count, lambda s, *x: _c(s, f"{name}_rounded", [*x, s.to_tensor(mode)], x[0].dtype))


def _to_integer(rounding: str, target: DType) -> Function:
    return lambda s, x: arithmetic.saturated(s, TABLE[rounding](s, x), target)


def _to_float(source: DType, target: DType, mode: int) -> Function:
    def function(s: Semantic, x: Any) -> Tensor:
        x = s.convert(x, source)
        if mode == 0:
            return s.cast(x, target)
        kind = "double" if source.is_floating() else "unsigned" if source.is_int_unsigned() else "signed"
        wide = x if source.is_floating() else s.cast(x, tl.int64)
        return _c(s, f"{kind}_to_{target.name}", [wide, s.to_tensor(mode)], target)

    return function


def _on_integers(name: str, count: int) -> Function:
    def function(s: Semantic, *values: Any) -> Tensor:
        if len(values) != count:
            raise TypeError(f"{name} takes {count} arguments, got {len(values)}")
        dtype = s.to_tensor(values[0]).dtype
        if not dtype.is_int() or dtype.int_bitwidth < 32:
            raise TypeError(f"{name} needs 32-bit or 64-bit integers, got {dtype}")
        operands = [s.convert(value, dtype) for value in values]
        symbol = f"u{name}" if dtype.is_int_unsigned() and count > 1 else name
        return _c(s, symbol, operands, tl.int32 if name in ("clz", "popc", "ffs") else dtype)

    return function


def _bitcast(source: DType, target: DType) -> Function:
    return lambda s, x: s.bitcast(s.convert(x, source), target)


def _bessel(name: str) -> Function:
    """The order comes first in libdevice, and last in our symbols, which are named after their first operand."""
    return lambda s, order, x: _from_c(name, "fi:f")(s, x, order)


def _signbit(s: Semantic, x: Tensor) -> Tensor:
    bits = s.bitcast(x, tl.int64 if x.dtype == tl.float64 else tl.int32)
    return s.cast(s.less_than(bits, 0), tl.int32)


def _nextafter(s: Semantic, x: Any, y: Any) -> Tensor:
    """Steps through the bit patterns of the operands' own type, which float32 could not do for a narrower one."""
    dtype = _float_type(s, "nextafter", [x, y])
    x, y = s.broadcast_tensors(s.convert(x, dtype), s.convert(y, dtype))
    integer = getattr(tl, f"int{dtype.primitive_bitwidth}")
    outward = s.equal(s.greater_than(y, x), s.greater_than(x, 0.0))
    stepped = s.add(s.bitcast(x, integer), s.cast(s.where(outward, 1, -1), integer), False)
    smallest = s.or_(s.and_(s.bitcast(y, integer), integer.get_int_min_value()), 1)
    moved = s.bitcast(s.where(s.equal(x, 0.0), smallest, stepped), dtype)
    keep_y = s.or_(s.equal(x, y), s.not_equal(y, y))
    return s.where(s.not_equal(x, x), x, s.where(keep_y, y, moved))


def _relu(s: Semantic, x: Any) -> Tensor:
    return s.maximum(s.to_tensor(x), 0, tl.PropagateNan.ALL)


def _hiloint2double(s: Semantic, high: Any, low: Any) -> Tensor:
    high, low = (s.cast(s.convert(half, tl.uint32), tl.uint64) for half in (high, low))
    return s.bitcast(s.or_(s.shl(high, 32), low), tl.float64)


def _half_of_double(shift: int) -> Function:
    return lambda s, x: s.cast(s.lshr(s.bitcast(s.convert(x, tl.float64), tl.uint64), shift), tl.int32)


def _forward(function: Callable[..., Any]) -> Function:
    return lambda s, *args, **kwargs: function(*args, **kwargs, _semantic=s)


def _tabulate() -> dict[str, Function]:
    inf, none = float("inf"), tl.PropagateNan.NONE
    table = {name: _from_c(name, signature) for signature, names in IN_C.items() for name in names.split()}
    table |= {name: _native(name) for name in (*arithmetic.NATIVE, "ceil")}
    table |= {name: _on_integers(name, count) for name, count in ON_INTEGERS.items()}
    table |= {name: _bitcast(*types) for name, types in BITCASTS.items()}
    for mode, (suffix, rounding) in enumerate(ROUNDINGS.items()):
        table |= {f"{name}_{suffix}": _directed(name, count, mode) for name, count in DIRECTED.items()}
        table[f"double2float_{suffix}"] = _to_float(tl.float64, tl.float32, mode)
        for real, real_type in FLOATS.items():
            for whole, whole_type in INTEGERS.items():
                table[f"{real}2{whole}_{suffix}"] = _to_integer(rounding, whole_type)
                table[f"{whole}2{real}_{suffix}"] = _to_float(whole_type, real_type, mode)
    table |= {f"{name}_rn": _native(f"f{name}", 2) for name in ("add", "sub", "mul", "div")}
    table |= {
        "abs": _forward(tl.abs),
        "byte_perm": lambda s, *x: _c(s, "byte_perm", [s.convert(value, tl.int32) for value in x], tl.int32),
        "double2hiint": _half_of_double(32),
        "double2loint": _half_of_double(0),
        "fdiv": _forward(arithmetic.fdiv),
        "flip": _forward(tiles.flip),
        "fma": _native("fma", 3),
        "hiloint2double": _hiloint2double,
        "isfinited": _on_floats("isfinited", "f", lambda s, x: s.less_than(s.primitive("fabs", x), inf)),
        "isinf": _on_floats("isinf", "f", lambda s, x: s.equal(s.primitive("fabs", x), inf)),
        "isnan": _on_floats("isnan", "f", lambda s, x: s.not_equal(x, x)),
        "jn": _bessel("jn"),
        "llrint": _to_integer("rint", tl.int64),
        "llround": _to_integer("round", tl.int64),
        "nextafter": _nextafter,
        "rcp_rn": _on_floats("rcp_rn", "f", lambda s, x: s.truediv(1.0, x)),
        "relu": _relu,
        "saturatef": _on_floats("saturatef", "f", lambda s, x: s.minimum(s.maximum(x, 0.0, none), 1.0, none)),
        "signbit": _on_floats("signbit", "f", _signbit),
        "umulhi": _forward(tl.umulhi),
        "yn": _bessel("yn"),
    }
    return table | {alias: table[name] for alias, name in ALIASES.items()}


def _export(name: str) -> Callable[..., Any]:
    def function(s: Semantic, *args: Any, **kwargs: Any) -> Tensor:
        # The operands are called arg0, arg1, ... in Triton.
        args += tuple(kwargs.pop(key) for key in sorted(kwargs) if key.startswith("arg"))
        return TABLE[name](s, *args, **kwargs)

    def on_gpu(*args: Any, _semantic: Any) -> Tensor:
        theirs = _semantic.builder.module_map["triton.language.extra.libdevice"]
        return getattr(theirs, name)(*args, _semantic=_semantic)

    function.__name__ = function.__qualname__ = name
    return builtin(function, elsewhere=on_gpu)


TABLE = _tabulate()
FUNCTIONS = {name: _export(name) for name in TABLE}


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(f"libdevice has no function `{name}`")
    return FUNCTIONS[name]
