"""Prefix sums and general scans, forwards and backwards."""

import itertools

import numpy as np
import torch
import triton
import triton.language as tl
from kit import any_bits, check, each_dtype, each_shape, ints


@each_shape((1,), (4,), (256,), (1001,), (8, 32), (32, 2), (7, 19), (2, 4, 16), (5, 3, 21))
def test_cumsum_along_every_axis(shape):
    x = ints(1, -20, 20, *shape)
    cases = {}
    for axis in range(len(shape)):
        cases[f"tl.cumsum(x, {axis}) - x"] = x.cumsum(axis) - x
        cases[f"tl.cumsum(x, {axis}, reverse=True)"] = x.flip(axis).cumsum(axis).flip(axis)
    check(cases, x=x)


@each_dtype([torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64])
def test_integers_wrap(dtype):
    x = any_bits(2, 4, 64, dtype=dtype) | 1
    cases = {f"tl.cumsum(x, {axis}).to(x.dtype)": x.cumsum(axis).to(dtype) for axis in (0, 1)}
    check(cases | {f"tl.cumprod(x, {axis}).to(x.dtype)": x.cumprod(axis).to(dtype) for axis in (0, 1)}, x=x)


@each_dtype([torch.float16, torch.bfloat16, torch.float64])
def test_other_floats(dtype):
    x = ints(3, -3, 4, 4, 64, dtype=dtype)
    check({f"tl.cumsum(x, {axis}).to(x.dtype)": x.cumsum(axis) for axis in (0, 1)}, x=x)


def test_a_late_infinity_does_not_reach_earlier_elements():
    x = ints(4, 1, 9, 64)
    x[21], x[40] = float("inf"), float("nan")
    check({"tl.cumsum(x, 0)": x.cumsum(0), "tl.cumsum(x, 0, reverse=True)": x.flip(0).cumsum(0).flip(0)}, x=x)


@each_shape((8, 16), (3, 21))
def test_operands_that_are_broadcast_or_computed(shape):
    rows, cols = shape
    r, c = ints(5, -9, 9, rows, 1), ints(6, -9, 9, 1, cols)
    cases = {}
    for axis in (0, 1):
        cases[f"tl.cumsum(tl.broadcast_to(r, {shape}), {axis})"] = r.expand(shape).cumsum(axis)
        cases[f"tl.cumsum(tl.broadcast_to(c, {shape}), {axis})"] = c.expand(shape).cumsum(axis)
        cases[f"tl.flip(tl.cumsum(tl.full({shape}, 2, tl.int32), {axis}), {axis})"] = (
            torch.full(shape, 2).cumsum(axis).flip(axis).int()
        )
        cases[f"tl.cumsum((r > c).to(tl.int32).T, {axis})"] = (r > c).T.cumsum(axis).int()
    check(cases, r=r, c=c)


@triton.jit
def compose(scale_a, shift_a, scale_b, shift_b):
    return scale_a * scale_b, shift_a * scale_b + shift_b


@triton.jit
def larger(a, b):
    return tl.maximum(a, b)


@triton.jit
def restart(sum_a, flag_a, sum_b, flag_b):
    return tl.where(flag_b, sum_b, sum_a + sum_b), flag_a | flag_b


def recurrence(scale, shift, axis, reverse=False):
    scale, out = scale.movedim(axis, 0), shift.clone().movedim(axis, 0)
    order = list(range(len(out)))[:: -1 if reverse else 1]
    for before, at in itertools.pairwise(order):
        out[at] += out[before] * scale[at]
    return out.movedim(0, axis)


@each_shape((128,), (45,), (8, 32), (19, 5))
def test_custom_combiners_keep_their_order(shape):
    a, b = ints(7, -3, 4, *shape, dtype=torch.int32), ints(8, -99, 99, *shape, dtype=torch.int32)
    cases = {}
    for axis in range(len(shape)):
        cases[f"tl.associative_scan((a, b), {axis}, compose)[1]"] = recurrence(a, b, axis)
        cases[f"tl.associative_scan((a, b), {axis}, compose, reverse=True)[1]"] = recurrence(a, b, axis, reverse=True)
        cases[f"tl.associative_scan(b, {axis}, larger)"] = np.maximum.accumulate(b.numpy(), axis)
        cases[f"tl.associative_scan((b, a == 0), {axis}, restart)[0]"] = recurrence((a != 0).int(), b, axis)
    check(cases, [compose, larger, restart], a=a, b=b)
