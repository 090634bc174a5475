"""Functions that call functions."""

import pytest
import torch
import triton
import triton.language as tl
from kit import check, dev, each_shape, ints, npu_only, same


@triton.jit
def square(x):
    return x * x


@triton.jit
def moments(x, SCALE: tl.constexpr = 2):
    return tl.sum(x) * SCALE, tl.sum(square(x))


@triton.jit
def twice(f: tl.constexpr, x):
    return f(f(x))


@triton.jit
def power(x, N: tl.constexpr):
    if N == 0:
        return tl.zeros_like(x) + 1
    else:
        return x * power(x, N - 1)


def test_nested_generic_and_recursive_calls():
    x, i = ints(1, -5, 5, 32), ints(2, -5, 5, 4, 8, dtype=torch.int64)
    cases = {"square(x)": x * x, "square(i)": i * i, "twice(square, x)": x**4, "power(i, 5)": i**5}
    cases |= {"moments(x)[0]": x.sum() * 2, "moments(i, SCALE=3)[0]": i.sum() * 3, "moments(x)[1]": (x * x).sum()}
    check(cases, [square, moments, twice, power], x=x, i=i)


@triton.jit
def choose(x, how):
    if how == 0:
        return x
    y = x + 1
    if how == 1:
        return y * 2
    return y - x * x


@triton.jit
def choose_in_turn(x, steps):
    for how in range(steps):
        x = choose(x, how % 3) % 1000
    return x


@npu_only
def test_a_callee_with_several_returns_inside_a_loop():
    x = want = ints(3, 0, 9, 64, dtype=torch.int32)
    for how in range(5):
        want = [want, (want + 1) * 2, want + 1 - want * want][how % 3].fmod(1000)
    check({"choose_in_turn(x, n)": want}, [choose_in_turn], x=x, n=torch.tensor(5, dtype=torch.int32))


@triton.jit(noinline=True)
def store_if_positive(p, value):
    if value <= 0:
        return
    tl.store(p, value)


@triton.jit
def keep_positive(x, out):
    me = tl.program_id(0)
    store_if_positive(out + me, tl.load(x + me))
    tl.store(x + me, 0.0)


def test_a_return_leaves_only_the_callee():
    values = ints(4, -9, 9, 40)
    x, out = dev(values), dev(torch.zeros(40))
    keep_positive[(40,)](x, out)
    same(out, values.relu())
    same(x, torch.zeros(40))


@triton.jit
def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@triton.jit
def ordered(a, b):
    if a < b:
        return a, b
    return b, a


@each_shape((32,), (3, 7))
def test_map_elementwise_runs_scalar_control_flow(shape):
    a, b = ints(5, 0, 200, *shape, dtype=torch.int32), ints(6, 0, 200, *shape, dtype=torch.int32)
    cases = {"tl.map_elementwise(gcd, a, b)": a.gcd(b), "tl.map_elementwise(ordered, a, b)[1]": a.maximum(b)}
    check(cases, [gcd, ordered], a=a, b=b)


@triton.jit
def weighted_sum(out, inputs, weights, bias, N: tl.constexpr):
    i = tl.arange(0, N)
    total = tl.zeros((N,), tl.float32)
    for k in tl.static_range(len(inputs)):
        total += tl.load(inputs[k] + i) * weights[k]
    if bias is not None:
        total += tl.load(bias + i)
    tl.store(out + i, total)


@pytest.mark.parametrize("with_bias", [False, True])
def test_tuples_and_none_as_arguments(with_bias):
    x, out = ints(7, -9, 9, 4, 16), dev(torch.zeros(16))
    weighted_sum[(1,)](out, tuple(map(dev, x[:3])), (0.5, 1, 3), dev(x[3]) if with_bias else None, N=16)
    same(out, x[0] * 0.5 + x[1] + x[2] * 3 + x[3] * with_bias)
