"""Grids and scalar arguments."""

import concurrent.futures
import math

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, ints, npu_only, same


@triton.jit
def sign_in(visits, sizes):
    me = (tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(2) + tl.program_id(2)
    tl.store(visits + me, tl.load(visits + me) + me + 1)
    for axis in tl.static_range(3):
        tl.store(sizes + axis, tl.num_programs(axis), mask=me == 0)


GRIDS = [(1,), (7,), (3, 5), (2, 3, 4), (1, 1, 9), (65535,), (65536,), (1_000_003,), (300, 301), (41, 43, 47)]
EMPTY = [(0,), (0, 5), (5, 0), (3, 4, 0), (0, 0, 0)]


@pytest.mark.parametrize(
    "grid", [*GRIDS, *EMPTY, *(pytest.param(g, marks=npu_only) for g in [(2, 70001), (1, 2, 70001)])], ids=str
)
def test_every_program_runs_once(grid):
    count = math.prod(grid)
    visits, sizes = dev(torch.zeros(count + 8, dtype=torch.int32)), dev(torch.zeros(3, dtype=torch.int32))
    sign_in[grid](visits, sizes)
    same(visits, torch.cat([torch.arange(1, count + 1), torch.zeros(8)]).int() if count else torch.zeros(8).int())
    assert sizes.tolist() == ([*grid, 1, 1][:3] if count else [0, 0, 0])


@triton.jit
def echo(out, value):
    tl.store(out, value)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        *[(value, torch.int64) for value in (0, 1, -1, 16, 2**31 - 1, -(2**31), 2**31, 2**32 + 5, -(2**63))],
        (2**64 - 1, torch.uint64),
        *[(value, torch.float32) for value in (0.1, -1e30, float("inf"), float("nan"))],
        (True, torch.bool),
        (False, torch.bool),
    ],
    ids=str,
)
def test_scalar_arguments_arrive_whole(value, dtype):
    out = dev(torch.full((1,), not value).to(dtype))
    echo[(1,)](out, value)
    same(out, torch.tensor([value], dtype=dtype))


@triton.jit
def echo_typed(out, a: tl.int8, b: tl.float64, c: tl.uint16, d: tl.float16, e: tl.bfloat16, f: tl.int64, g: tl.float32):
    values = (a, b, c, d, e, f, g)
    for k in tl.static_range(7):
        tl.store(out + k, values[k].to(tl.float64))


@npu_only
def test_annotated_arguments_have_their_own_type():
    values, out = [-5, 0.1, 65000, 1.5, -2.25, 7, 0.75], dev(torch.zeros(7, dtype=torch.float64))
    echo_typed[(1,)](out, *values)
    assert out.tolist() == values


@triton.jit
def normalise(x, out, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    v = tl.cumsum(tl.load(x + at), 0)
    tl.store(out + at, v - tl.max(v, 0))


def test_launches_from_several_threads_do_not_share_scratch():
    def work(seed):
        x = ints(seed, -9, 9, 64, 512)
        source, out = dev(x), dev(torch.zeros_like(x))
        for _ in range(20):
            normalise[(64,)](source, out, N=512)
            same(out, x.cumsum(1) - x.cumsum(1).amax(1, keepdim=True))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@triton.jit
def row_argmax(x, best, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    top, where = tl.full((BLOCK,), -float("inf"), tl.float32), tl.zeros((BLOCK,), tl.int32)
    for start in range(0, cols, BLOCK):
        v = tl.load(x + tl.program_id(0) * cols + start + c, mask=start + c < cols, other=-float("inf"))
        where = tl.where(v > top, start + c, where)
        top = tl.maximum(top, v)
    tl.store(best + tl.program_id(0), tl.min(tl.where(top == tl.max(top, 0), where, cols), 0))


def test_a_program_inherits_nothing_from_the_one_before():
    x = ints(1, 0, 30, 500, 45) - torch.arange(500)[:, None]
    best = dev(torch.zeros(500, dtype=torch.int32))
    row_argmax[(500,)](dev(x), best, 45, BLOCK=16)
    same(best, x.numpy().argmax(1).astype("int32"))
