import inspect
import math
from fractions import Fraction

import numpy as np
import pytest
import torch
import triton.language as tl
from kit import any_bits, each_dtype, evaluate, same
from scipy import special
from triton.language.extra import libdevice as stock

INF, NAN = math.inf, math.nan
X = [-30.0, -2.5, -1.0, -0.75, -1e-3, 0.0, 1e-20, 0.3, 0.5, 0.999, 1.0, 1.5, 1.99, 7.25, 26.0, INF, NAN]
NUMPY = "cbrt ceil cos cosh exp exp2 expm1 floor log log10 log1p log2 rint sin sinh sqrt tan tanh trunc"
SCIPY = "erf erfc erfcinv erfcx erfinv exp10 j0 j1 y0 y1"
REFERENCES = {
    **{f"{name}(x)": getattr(np, name) for name in NUMPY.split()},
    **{f"{name}(x)": getattr(special, name) for name in SCIPY.split()},
    **{f"a{name}(x)": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "atan2(x, -2)": lambda x: np.arctan2(x, -2),
    "copysign(3.0, x)": lambda x: np.copysign(3, x),
    "cospi(x)": lambda x: np.cos(np.pi * x),
    "cyl_bessel_i0(x)": special.i0,
    "cyl_bessel_i1(x)": special.i1,
    "fast_dividef(x, 3)": lambda x: x / 3,
    "fdim(x, 1)": lambda x: np.maximum(x - 1, 0),
    "fmod(x, 0.75)": lambda x: np.fmod(x, 0.75),
    "gamma(x + 31)": lambda x: special.gamma(x + 31),
    "hypot(x, 2)": lambda x: np.hypot(x, 2),
    "jn(2, x)": lambda x: special.jv(2, x),
    "ldexp(x, 5)": lambda x: x * 32,
    "lgamma(x)": special.gammaln,
    "norm3d(x, 1, 2)": lambda x: np.sqrt(x * x + 5),
    "normcdf(x)": special.ndtr,
    "normcdfinv(x)": special.ndtri,
    "pow(x, 3)": lambda x: x**3,
    "pow(2, x)": np.exp2,
    "rcbrt(x)": lambda x: 1 / np.cbrt(x),
    "reciprocal(x)": np.reciprocal,
    "relu(x)": lambda x: np.maximum(x, 0),
    "remainder(x, 2)": lambda x: x - 2 * np.rint(x / 2),
    "rnorm4d(x, 1, 2, 2)": lambda x: 1 / np.sqrt(x * x + 9),
    "round(x)": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "saturatef(x)": lambda x: np.clip(np.nan_to_num(x), 0, 1),
    "sinpi(x)": lambda x: np.sin(np.pi * x),
    "yn(2, x)": lambda x: special.yn(2, x),
}
# SciPy has NaN for these at infinity, where the limits are 0 or infinity.
FINITE_ONLY = ("j", "y", "cyl")


def run(results, **tiles):
    got = evaluate({f"tl.extra.libdevice.{call}": like for call, like in results.items()}, **tiles)
    return dict(zip(results, got.values(), strict=True))


def check(results, **tiles):
    for call, got in run(results, **tiles).items():
        same(got, results[call], call)


def test_every_stock_name_exists():
    names = {name for name, _ in inspect.getmembers(stock, inspect.isfunction)}
    assert len(names) > 150
    assert names <= set(tl.extra.cann.libdevice.__all__)


@each_dtype([torch.float32, torch.float64])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values(dtype):
    x = torch.tensor(X, dtype=dtype)
    rtol, atol = (3e-5, 1e-6) if dtype == torch.float32 else (1e-12, 1e-13)
    for call, got in run(dict.fromkeys(REFERENCES, x), x=x).items():
        wanted = torch.from_numpy(REFERENCES[call](x.double().numpy())).to(dtype)
        keep = x.isfinite() if call.startswith(FINITE_ONLY) else slice(None)
        torch.testing.assert_close(got[keep], wanted[keep], rtol=rtol, atol=atol, equal_nan=True, msg=f"{call}: {got}")


@each_dtype([torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_classes_and_neighbours_in_each_float_type(dtype):
    x = torch.tensor([-INF, -1.5, -0.0, 0.0, 2.0, 2.0, INF, NAN], dtype=dtype)
    y = torch.tensor([0, -9, 1, -1, 2, NAN, 0, 1], dtype=dtype)
    wanted = {
        "isnan(x)": x.isnan(),
        "isinf(x)": x.isinf(),
        "isfinited(x)": x.isfinite(),
        "signbit(x)": x.signbit().int(),
        "nextafter(x, y)": x.nextafter(y),
        "copysign(y, x)": y.copysign(x),
    }
    check(wanted, x=x, y=y)


def round_to_float32(exact, mode):
    nearest = np.float32(float(exact))
    if Fraction(float(nearest)) == exact or mode == "rn":
        return nearest
    upward = mode == "ru" or (mode == "rz" and exact < 0)
    on_that_side = (Fraction(float(nearest)) > exact) == upward
    return nearest if on_that_side else np.nextafter(nearest, np.float32(INF if upward else -INF))


@pytest.mark.parametrize(("mode", "whole"), [("rn", np.rint), ("rz", np.trunc), ("rd", np.floor), ("ru", np.ceil)])
def test_rounding_directions(mode, whole):
    x = torch.tensor([1.1, -1.1, 2.5, -1e-9, 5e9])
    n = torch.tensor([2**24 + 1, -(2**24) - 3, 7, 2**40 + 1, 0])
    exact = [Fraction(value) for value in x.tolist()]

    def rounded(values):
        return torch.tensor([round_to_float32(value, mode) for value in values])

    wanted = {
        f"add_{mode}(x, 1000)": rounded(value + 1000 for value in exact),
        f"mul_{mode}(x, x)": rounded(value * value for value in exact),
        f"div_{mode}(x, 3)": rounded(value / 3 for value in exact),
        f"fma_{mode}(x, x, x)": rounded(value * value + value for value in exact),
        f"ll2float_{mode}(n)": rounded(map(Fraction, n.tolist())),
        f"double2float_{mode}(n.to(tl.float64))": rounded(map(Fraction, n.tolist())),
        f"float2int_{mode}(x)": torch.from_numpy(whole(x.double().numpy())).clamp(max=2**31 - 1).int(),
    }
    check(wanted, x=x, n=n)


@each_dtype([torch.int32, torch.uint32, torch.int64, torch.uint64])
def test_integer_functions(dtype):
    x, y = any_bits(1, 9, dtype=dtype), any_bits(2, 9, dtype=dtype)
    x[0] = 0
    width, signed = dtype.itemsize * 8, torch.int32 if dtype.itemsize == 4 else torch.int64
    pairs, bits = list(zip(x.tolist(), y.tolist(), strict=True)), [f"{a % 2**width:0{width}b}" for a in x.tolist()]

    def wrapped(values):
        return torch.tensor([(value + 2**63) % 2**64 - 2**63 for value in values]).to(signed).view(dtype)

    wanted = {
        "clz(x)": torch.tensor([width - len(text.lstrip("0")) for text in bits]).int(),
        "popc(x)": torch.tensor([text.count("1") for text in bits]).int(),
        "ffs(x)": torch.tensor([text[::-1].find("1") + 1 for text in bits]).int(),
        "brev(x)": wrapped(int(text[::-1], 2) for text in bits),
        "mulhi(x, y)": wrapped(a * b >> width for a, b in pairs),
        "hadd(x, y)": wrapped((a + b) >> 1 for a, b in pairs),
        "rhadd(x, y)": wrapped((a + b + 1) >> 1 for a, b in pairs),
        "sad(x, y, 5)": wrapped(abs(a - b) + 5 for a, b in pairs),
    }
    check(wanted, x=x, y=y)


def test_bit_patterns():
    x, n = torch.tensor([1.5, -1e100], dtype=torch.float64), torch.tensor([0x44332211, 0x01FFFFFF], dtype=torch.int32)
    wanted = {
        "double2hiint(x)": x.view(torch.int32)[1::2],
        "hiloint2double(tl.extra.libdevice.double2hiint(x), tl.extra.libdevice.double2loint(x))": x,
        "int_as_float(n)": n.view(torch.float32),
        "byte_perm(n, 0x77, 0x0143)": torch.tensor([0x11227744, -0x88FF], dtype=torch.int32),
        "mul24(n, 2)": torch.tensor([0x664422, -2], dtype=torch.int32),
        "ilogb(x)": torch.tensor([0, 332], dtype=torch.int32),
        "llround(x)": torch.tensor([2, -(2**63)]),
    }
    check(wanted, x=x, n=n)
