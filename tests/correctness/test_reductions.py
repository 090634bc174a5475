"""Reductions over every axis, with the built-in and with custom combiners."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from kit import FLOATS, SIGNED, UNSIGNED, any_bits, check, each_dtype, each_shape, evaluate, ints, normal, npu_only

INF, NAN = float("inf"), float("nan")
SHAPES = [(1,), (4,), (256,), (1000,), (1, 64), (64, 1), (8, 32), (64, 4), (7, 19), (33, 100), (2, 4, 16), (5, 3, 21)]


@each_shape(*SHAPES)
def test_every_axis(shape):
    x = ints(1, -99, -1, *shape)
    cases = {"tl.sum(x)": x.sum(), "tl.max(x)": x.max(), "tl.min(-x)": (-x).min()}
    for axis in range(len(shape)):
        cases[f"tl.sum(x, {axis})"] = x.sum(axis)
        cases[f"tl.min(-x, {axis})"] = (-x).amin(axis)
        cases[f"x - tl.max(x, {axis}, keep_dims=True)"] = x - x.amax(axis, keepdim=True)
    check(cases, x=x)


@each_shape(*SHAPES)
def test_the_first_of_equal_extremes_wins(shape):
    x = ints(2, -4, 0, *shape)
    cases = {}
    for axis in range(len(shape)):
        cases[f"tl.argmax(x, {axis})"] = np.int32(x.numpy().argmax(axis))
        cases[f"tl.argmin(x.to(tl.int32), {axis})"] = np.int32(x.numpy().argmin(axis))
        cases[f"tl.max(x, {axis}, return_indices=True)[0]"] = x.amax(axis)
    check(cases, x=x)


@each_dtype([*SIGNED, *UNSIGNED])
def test_integers(dtype):
    x = any_bits(3, 8, 64, dtype=dtype).numpy()
    cases = {}
    for axis in (0, 1):
        cases[f"tl.sum(x, {axis}).to(x.dtype)"] = x.sum(axis, dtype=x.dtype)
        cases[f"tl.max(x, {axis}).to(x.dtype)"] = x.max(axis)
        cases[f"tl.min(x, {axis}).to(x.dtype)"] = x.min(axis)
        cases[f"tl.argmax(x, {axis})"] = x.argmax(axis).astype(np.int32)
        cases[f"tl.xor_sum(x, {axis})"] = np.bitwise_xor.reduce(x, axis)
    check(cases, x=torch.from_numpy(x))


@each_dtype(FLOATS)
def test_floats(dtype):
    x = ints(4, -3, 4, 8, 64, dtype=dtype)
    cases = {}
    for axis in (0, 1):
        cases[f"tl.sum(x, {axis}).to(x.dtype)"] = x.sum(axis)
        cases[f"tl.max(x, {axis}).to(x.dtype)"] = x.amax(axis)
        cases[f"tl.argmin(x, {axis})"] = x.float().numpy().argmin(axis).astype(np.int32)
    check(cases, x=x)


@each_shape((8, 64), (6, 37))
def test_infinities_and_nan(shape):
    x = normal(5, *shape)
    x[0], x[1], x[2, 5], x[3], x[4, -1] = -INF, INF, NAN, NAN, NAN
    cases = {"tl.max(x, 1)": np.fmax.reduce(x.numpy(), 1), "tl.min(x, 1)": np.fmin.reduce(x.numpy(), 1)}
    cases["tl.sum(x, 1) != tl.sum(x, 1)"] = x.sum(1).isnan()
    cases["tl.reduce(x, 1, max_or_nan)"] = x.amax(1)
    check(cases, [max_or_nan], x=x)


@each_shape((8, 64), (5, 21))
def test_counting_and_testing_booleans(shape):
    x = ints(6, 0, 40, *shape)
    cases = {"tl.sum((x > 9).to(tl.int32), 1)": (x > 9).sum(1).int(), "tl.max(x == 0, 0) != 0": (x == 0).any(0)}
    cases |= {"tl.reduce(x > 0, 1, both)": (x > 0).all(1), "tl.reduce_or(x == 0, 1)": (x == 0).any(1)}
    check(cases, [both], x=x)


def test_a_long_sum_stays_accurate():
    x = normal(7, 65536).abs()
    got = evaluate({"tl.sum(x)": x.sum()}, x=x)["tl.sum(x)"]
    assert got.item() == pytest.approx(x.double().sum().item(), rel=2e-6)


@npu_only
@each_dtype([torch.float16, torch.bfloat16])
def test_a_half_precision_sum_does_not_stall(dtype):
    x = torch.ones(2, 8192, dtype=dtype)
    check({"tl.sum(x, 1).to(x.dtype)": x.sum(1), "tl.sum(y, 0).to(x.dtype)": x.sum(1)}, x=x, y=x.T)


def test_operands_that_do_not_vary_along_the_axis():
    r, s = ints(8, -9, 9, 8), torch.tensor(1.5)
    cases = {
        "tl.sum(tl.broadcast_to(r[:, None], (8, 32)), 1)": r * 32,
        "tl.sum(tl.broadcast_to(r[:, None], (8, 32)), 0)": r.sum().expand(32),
        "tl.sum(tl.zeros((64,), tl.float32) + s)": s * 64,
        "tl.argmax(tl.zeros((64,), tl.float32) + s, 0)": np.int32(0),
        "tl.sum(tl.arange(0, 128))": np.int32(127 * 64),
    }
    check(cases, r=r, s=s)


@triton.jit
def max_or_nan(a, b):
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def both(a, b):
    return a & b


@triton.jit
def product(a, b):
    return a * b


@triton.jit
def sum_plus_one(a, b):
    return a + b + 1


@triton.jit
def larger_magnitude(a, b):
    if tl.abs(a) > tl.abs(b):
        return a
    return b


@triton.jit
def span(low_a, high_a, low_b, high_b):
    return tl.minimum(low_a, low_b), tl.maximum(high_a, high_b)


@triton.jit
def merge_moments(mean_a, m2_a, n_a, mean_b, m2_b, n_b):
    delta, n = mean_b - mean_a, n_a + n_b
    return mean_a + delta * n_b / n, m2_a + m2_b + delta * delta * n_a * n_b / n, n


@triton.jit
def variance(x, AXIS: tl.constexpr):
    _, m2, n = tl.reduce((x, tl.zeros_like(x), tl.zeros_like(x) + 1), AXIS, merge_moments)
    return m2 / n


@each_shape((128,), (37,), (8, 32), (19, 5), (3, 4, 18))
def test_custom_combiners_see_each_element_once(shape):
    odd = ints(9, -9, 9, *shape, dtype=torch.int32) * 2 + 1
    distinct = torch.randperm(odd.numel(), generator=torch.Generator().manual_seed(0)).reshape(shape) * odd.sign()
    x = normal(10, *shape)
    cases = {}
    for axis, size in enumerate(shape):
        cases[f"tl.reduce(odd, {axis}, product)"] = odd.prod(axis).int()
        cases[f"tl.reduce(odd, {axis}, sum_plus_one)"] = odd.sum(axis).int() + size - 1
        best = distinct.gather(axis, distinct.abs().argmax(axis, keepdim=True)).squeeze(axis)
        cases[f"tl.reduce(distinct, {axis}, larger_magnitude)"] = best
        cases[f"tl.reduce((x, odd), {axis}, span)[0]"] = x.amin(axis)
        cases[f"tl.reduce((x, odd), {axis}, span)[1]"] = odd.amax(axis)
    check(cases, [product, sum_plus_one, larger_magnitude, span], odd=odd, distinct=distinct, x=x)


@each_shape((16, 64), (7, 45))
def test_welford_variance(shape):
    x = normal(11, *shape) + 10
    wanted = {f"variance(x, {axis})": x.var(axis, correction=0) for axis in (0, 1)}
    torch.testing.assert_close(evaluate(wanted, [variance], x=x), wanted)
