"""Element-wise operators, bit for bit."""

import numpy as np
import pytest
import torch
from kit import FLOATS, SIGNED, UNSIGNED, any_bits, check, each_dtype, evaluate, ints, name, normal, npu_only, same

INF, NAN = float("inf"), float("nan")


def comparisons(x, y):
    return {"x < y": x < y, "x <= y": x <= y, "x > y": x > y, "x >= y": x >= y, "x == y": x == y, "x != y": x != y}


def special_pairs(dtype):
    values = torch.tensor([0.0, -0.0, 1.0, -2.5, INF, -INF, NAN, torch.finfo(dtype).max], dtype=dtype)
    return values.repeat(8), values.repeat_interleave(8)


@each_dtype([*SIGNED, *UNSIGNED])
def test_integer_operators_wrap(dtype):
    x, y = (any_bits(seed, 128, dtype=dtype).numpy() for seed in (1, 2))
    y[:8] = x[:8]
    by = (np.arange(128) % (8 * dtype.itemsize)).astype(x.dtype)
    cases = {"x + y": x + y, "x - y": x - y, "x * y": x * y, "-x": -x, "~x": ~x, "tl.abs(x)": np.abs(x)}
    cases |= {"x & y": x & y, "x | y": x | y, "x ^ y": x ^ y, "x << by": x << by, "x >> by": x >> by}
    cases |= {"tl.minimum(x, y)": np.minimum(x, y), "tl.maximum(x, y)": np.maximum(x, y), "x >> 3": x >> 3}
    check(cases | comparisons(x, y), x=torch.from_numpy(x), y=torch.from_numpy(y), by=torch.from_numpy(by))


@each_dtype([*SIGNED, *UNSIGNED])
def test_integer_division_truncates(dtype):
    x = any_bits(3, 256, dtype=dtype).numpy()
    y = any_bits(4, 256, dtype=dtype).numpy() >> (np.arange(256) % (8 * dtype.itemsize)).astype(x.dtype)
    y[(y == 0) | (y == ~x.dtype.type(0))] = 3
    cases = {}
    for text, by in {"y": y, "7": x.dtype.type(7), "8": x.dtype.type(8), "s": x.dtype.type(11)}.items():
        cases |= {f"x // {text}": (x - np.fmod(x, by)) // by, f"x % {text}": np.fmod(x, by)}
    check(cases, x=torch.from_numpy(x), y=torch.from_numpy(y), s=torch.tensor(11).to(dtype))


@each_dtype([torch.int8, torch.int16, torch.int32, torch.uint32])
def test_division_by_a_scalar_beside_every_multiple(dtype):
    limits = np.iinfo(name(dtype))
    for by in [
        1,
        2,
        3,
        7,
        49,
        127,
        limits.max // 3,
        limits.max // 2 + 1,
        limits.max,
        *([-3, limits.min] if limits.min else []),
    ]:
        multiples = np.linspace(limits.min, limits.max, 256).astype(np.int64) // by * by
        x = (multiples[:, None] + [-1, 0, 1, 2]).clip(limits.min, limits.max)
        cases = {"x // by": (x - np.fmod(x, by)) // by, "x % by": np.fmod(x, by)}
        tiles = {"x": torch.from_numpy(x).to(dtype), "by": torch.tensor(by).to(dtype)}
        check({text: want.astype(name(dtype)) for text, want in cases.items()}, **tiles)


def test_division_of_a_range_that_crosses_zero():
    i = torch.arange(64, dtype=torch.int32) - 20
    cases = {}
    for text, by in {"8": 8, "5": 5, "-3": -3, "n": 6}.items():
        cases[f"(tl.arange(0, 64) - 20) // {text}"] = i.div(by, rounding_mode="trunc")
        cases[f"(tl.arange(0, 64) - 20) % {text}"] = i.fmod(by)
    check(cases, n=torch.tensor(6, dtype=torch.int32))


def test_a_range_wraps_in_its_own_type():
    i, big = torch.arange(256, dtype=torch.int32), torch.tensor(2**31 - 100, dtype=torch.int32)
    cases = {
        "tl.arange(0, 256).to(tl.int8) < 5": i.to(torch.int8) < 5,
        "(tl.arange(0, 256) * 3).to(tl.uint8).to(tl.int32)": i * 3 % 256,
        "tl.arange(0, 256) + big > 0": i < 100,
        "(tl.arange(0, 256) + big).to(tl.int64)": (i + big).long(),
        "(tl.arange(0, 256) - 9).to(tl.uint32) < 50": (i >= 9) & (i < 59),
        "tl.arange(0, 256) * 1103515245": i * 1103515245,
    }
    check(cases, big=big)


@each_dtype([torch.uint32, torch.uint64])
def test_high_half_of_a_product(dtype):
    x, y = any_bits(5, 64, dtype=dtype), any_bits(6, 64, dtype=dtype)
    want = [a * b >> 8 * dtype.itemsize for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    check({"tl.umulhi(x, y)": np.array(want, name(dtype))}, x=x, y=y)


@each_dtype(FLOATS)
@pytest.mark.parametrize("size", [2, 256])
def test_float_operators_round_after_each_step(dtype, size):
    x, y, z = (normal(seed, size, dtype=dtype) for seed in (7, 8, 9))
    cases = {"x + y": x + y, "x - y": x - y, "x * y": x * y, "-x": -x, "tl.abs(x)": x.abs(), "x * 0.5": x * 0.5}
    cases |= {"x * y + z": x * y + z, "(x + y) - y": (x + y) - y, "tl.where(x > y, x, z)": torch.where(x > y, x, z)}
    check(cases | comparisons(x, y), x=x, y=y, z=z)


@each_dtype(FLOATS)
def test_infinities_and_nan_follow_ieee(dtype):
    x, y = special_pairs(dtype)
    cases = {"x + y": x + y, "x * y": x * y, "x - x": x - x, "x * 0.0": x * 0, "x != x": x != x, "~(x < y)": ~(x < y)}
    for text, ignoring, keeping in [("maximum", torch.fmax, torch.maximum), ("minimum", torch.fmin, torch.minimum)]:
        cases[f"tl.{text}(x, y).to(x.dtype)"] = ignoring(x, y)
        cases[f"tl.{text}(x, y, propagate_nan=tl.PropagateNan.ALL).to(x.dtype)"] = keeping(x, y)
    check(cases | comparisons(x, y), x=x, y=y)


@npu_only
@each_dtype([torch.float32, torch.float64])
def test_division_is_correctly_rounded(dtype):
    x, y = normal(10, 256, dtype=dtype), normal(11, 256, dtype=dtype)
    x[:64], y[:64] = special_pairs(dtype)
    check({"x / y": x / y, "1.0 / y": torch.ones_like(y) / y}, x=x, y=y)


def test_named_division_and_root_are_correctly_rounded():
    x, y = normal(12, 256), normal(13, 256)
    cases = {"tl.div_rn(x, y)": (x.double() / y.double()).float(), "tl.sqrt_rn(tl.abs(x))": np.sqrt(x.abs().numpy())}
    check(cases, x=x, y=y)


@each_dtype([torch.float32, torch.float64])
def test_float_remainder_has_the_sign_of_the_dividend(dtype):
    x, y = (ints(14, -400, 400, 128) / 8).to(dtype), (ints(15, 1, 40, 128) / 4).to(dtype)
    check({"x % y": x.fmod(y), "x % -y": x.fmod(-y)}, x=x, y=y)


def test_fma_rounds_once():
    x, y = normal(16, 128), normal(17, 128)
    check({"tl.fma(x, y, -(x * y))": (x.double() * y.double() - (x * y).double()).float()}, x=x, y=y)


def test_subnormals_are_kept():
    x = ints(18, 1, 999, 64) * 1e-42
    check({"x + x": x + x, "x * 0.5": x * 0.5, "x > 0": x > 0}, x=x)


def test_the_sign_of_zero_is_kept():
    x = torch.tensor([0.0, -0.0] * 8)
    wanted = {"x + 0.0": x + 0.0, "x * -1.0": x * -1.0, "tl.abs(x)": x.abs(), "0.0 - x": 0.0 - x}
    for expression, got in evaluate(wanted, x=x).items():
        same(got.signbit(), wanted[expression].signbit(), expression)


def test_clamp():
    x, top = normal(19, 64), normal(20, 64).abs()
    x[3] = NAN
    cases = {
        "tl.clamp(x, -0.5, 0.25, propagate_nan=tl.PropagateNan.ALL)": x.clamp(-0.5, 0.25),
        "tl.clamp(top, 0.5, 1.0)": top.clamp(0.5, 1),
        "tl.clamp(x, -top, top, propagate_nan=tl.PropagateNan.ALL)": x.clamp(-top, top),
    }
    check(cases, x=x, top=top)


def test_boolean_operators():
    x, y = ints(21, 0, 2, 128), ints(22, 0, 2, 128)
    p, q = x > 0, y > 0
    cases = {f"(x > 0) {op} (y > 0)": want for op, want in {"&": p & q, "|": p | q, "^": p ^ q, "==": p == q}.items()}
    cases |= {"~(x > 0)": ~p, "tl.where(x > 0, y > 0, y < 1)": p == q, "(x > 0) * y": x * y}
    check(cases, x=x, y=y)


def test_mixed_types_promote():
    b, u = any_bits(23, 64, dtype=torch.int8), any_bits(24, 64, dtype=torch.uint8)
    i, h, f = ints(25, -999, 999, 64, dtype=torch.int32), normal(26, 64).half(), normal(27, 64)
    cases = {"b + i": b + i, "u + i": u + i, "i * f": i * f, "h + f": h + f, "b * h": b * h, "b + 1": b + 1}
    cases |= {"i * 0.5": i * 0.5, "i / 4": i / 4, "i.to(tl.int64) * 5000000000": i.long() * 5000000000}
    check(cases, b=b, u=u, i=i, h=h, f=f)


@each_dtype([torch.int8, torch.int64, torch.float16, torch.bfloat16, torch.float64])
def test_scalars_compute_like_tiles(dtype):
    x, y = torch.tensor(117).to(dtype), torch.tensor(-23).to(dtype)
    check({"x + y": x + y, "x * y": x * y, "tl.where(x < y, x, y)": y} | comparisons(x, y), x=x, y=y)
