"""Accuracy of the maths functions, in units of the last place of the result."""

import pytest
import torch
from kit import each_dtype, evaluate, normal, npu_only, same

INF, NAN = float("inf"), float("nan")
SIZE = 4096


def between(low, high):
    return torch.linspace(low, high, SIZE, dtype=torch.float64)


POSITIVE = [between(0.5, 2), between(-37, 38).mul(2.302585).exp(), between(1e-44, 1e-38)]
ANGLES = [between(-7, 7), between(-1e4, 1e4), between(-1e-3, 1e-3), between(1e6, 1e30)]
FUNCTIONS = {
    "exp": (torch.exp, [between(-1, 1), between(-87, 88.7), between(-104, -87)]),
    "exp2": (torch.exp2, [between(-1, 1), between(-126, 127.9), between(-150, -126)]),
    "log": (torch.log, POSITIVE),
    "log2": (torch.log2, POSITIVE),
    "sqrt": (torch.sqrt, POSITIVE),
    "rsqrt": (torch.rsqrt, POSITIVE),
    "sin": (torch.sin, ANGLES),
    "cos": (torch.cos, ANGLES),
    "erf": (torch.erf, [between(-5, 5), between(-1e-3, 1e-3), between(-100, 100)]),
    "sigmoid": (torch.sigmoid, [between(-5, 5), between(-80, 80)]),
    "floor": (torch.floor, [between(-9, 9), between(-1e10, 1e10)]),
    "ceil": (torch.ceil, [between(-9, 9), between(-1e10, 1e10)]),
}
each_function = pytest.mark.parametrize("function", FUNCTIONS)


def assert_within(got, exact, ulps, x):
    rounded = exact.to(got.dtype).abs()
    step = rounded.nextafter(torch.tensor(INF, dtype=got.dtype)).double() - rounded.double()
    agree = (got == exact.to(got.dtype)) | (got.isnan() & exact.isnan())
    error = torch.where(agree, 0, (got.double() - exact).abs() / step).nan_to_num(INF)
    at = error.argmax()
    assert error[at] <= ulps, f"f({x[at].item()!r}) = {got[at].item()!r}, not {exact[at].item()!r}: {error[at]:.1f} ulp"


def apply(function, x):
    return evaluate({f"tl.{function}(x)": x}, x=x)[f"tl.{function}(x)"]


@npu_only
@each_function
@each_dtype([torch.float32, torch.float64])
def test_accuracy(function, dtype):
    reference, ranges = FUNCTIONS[function]
    for values in ranges:
        x = values.to(dtype)
        assert_within(apply(function, x), reference(x.double()), 4, x)


@npu_only
@each_function
def test_special_values(function):
    x = torch.tensor([0.0, -0.0, INF, -INF, NAN, -1.0, 1.0, 200.0, -200.0, 3e38, -3e38, 1e-45, 88.8, 128.0, 2, 4])
    x = x.repeat(SIZE // len(x))
    assert_within(apply(function, x), FUNCTIONS[function][0](x.double()), 4, x)


@npu_only
@each_dtype([torch.float16, torch.bfloat16])
def test_half_precision_is_computed_wide_and_rounded(dtype):
    x = between(0.01, 9).to(dtype)
    names = [function for function in FUNCTIONS if function != "sigmoid"]
    results = evaluate({f"tl.{function}(x)": x for function in names}, x=x)
    for function, got in zip(names, results.values(), strict=True):
        assert_within(got, FUNCTIONS[function][0](x.double()), 0.51, x)


@pytest.mark.parametrize("shape", [(), (2,), (4, 8)])
def test_scalars_and_short_tiles(shape):
    x = normal(1, *shape).abs() + 0.1
    wanted = {f"tl.{function}(x)": reference(x) for function, (reference, _) in FUNCTIONS.items()}
    torch.testing.assert_close(evaluate(wanted, x=x), wanted)


def test_exact_points_are_exact():
    n = torch.arange(-64.0, 64)
    wanted = {"tl.exp2(n)": n.exp2(), "tl.exp(n * 0.0)": n * 0 + 1, "tl.log(n * 0.0 + 1.0)": n * 0}
    for expression, got in evaluate(wanted, n=n).items():
        same(got, wanted[expression], expression)


def test_softmax():
    x = normal(2, 256) * 20
    x[::7] = -INF
    wanted = {"tl.softmax(x)": x.softmax(0)}
    torch.testing.assert_close(evaluate(wanted, x=x), wanted)
