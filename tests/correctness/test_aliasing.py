"""A load reads its whole tile before any later store, and sees every earlier one, however the pointers overlap."""

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, each_dtype, ints, npu_only, same

pytestmark = npu_only  # a GPU orders one program's accesses only across a barrier
SHIFTS = [-300, -64, -17, -1, 0, 1, 3, 16, 64, 199, 200, 300]


@triton.jit(do_not_specialize=["step"], do_not_specialize_on_alignment=["x", "out"])
def increment(x, out, n, step, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i * step, tl.load(x + i, mask=i < n) + 1, mask=i < n)


@each_dtype([torch.int8, torch.float32])
def test_arguments_that_overlap(dtype):
    for shift in SHIFTS:
        for step in (1, -1, 2):
            want = ints(1, -99, 99, 1500, dtype=dtype)
            x = dev(want)
            increment[(1,)](x[600:], x[600 + shift :], 200, step, BLOCK=256)
            want[600 + shift + step * torch.arange(200)] = want[600:800] + 1
            same(x, want, f"{shift=} {step=}")


@triton.jit
def convert(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty))


@pytest.mark.parametrize(("source", "target"), [(torch.float16, torch.float32), (torch.int64, torch.int8)], ids=str)
def test_conversion_in_place(source, target):
    values, raw = ints(2, -99, 99, 200, dtype=source), dev(torch.zeros(1600, dtype=torch.uint8))
    raw.view(source)[:200] = dev(values)
    convert[(1,)](raw.view(source), raw.view(target), N=200)
    same(raw.view(target)[:200], values.to(target))


@triton.jit(do_not_specialize_on_alignment=["a", "b"])
def exchange(a, b, seen, N: tl.constexpr):
    i = tl.arange(0, N)
    first, second = tl.load(a + i), tl.load(b + i)
    tl.store(a + i, second)
    between = tl.load(b + i)
    tl.store(b + i, first * 2)
    tl.store(seen + i, first + 100 * between + 10000 * tl.load(a + i))


def test_loads_keep_their_place_among_stores():
    for shift in SHIFTS:
        want = ints(3, 0, 40, 900)
        x, seen = dev(want), dev(torch.zeros(200))
        exchange[(1,)](x[300:], x[300 + shift :], seen, N=200)
        a, b = want[300:500], want[300 + shift : 500 + shift]
        first = a.clone()
        a.copy_(b.clone())
        between = b.clone()
        b.copy_(first * 2)
        same(x, want, f"{shift=}")
        same(seen, first + 100 * between + 10000 * a, f"{shift=}")


IN_PLACE = {
    "transpose": lambda x: x.T,
    "transposed pointers": lambda x: x.T,
    "flip": lambda x: x.flip(0, 1),
    "first row": lambda x: x + x[0],
    "first column": lambda x: x + x[:, :1],
    "first element": lambda x: x + x[0, 0],
    "column sums": lambda x: x - x.sum(0),
    "square": lambda x: x @ x,
    "gather": lambda x: x.ravel()[x.long()],
    "scan": lambda x: x.cumsum(0),
}


@triton.jit
def in_place(x, HOW: tl.constexpr, N: tl.constexpr):
    r, c = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    p = x + r * N + c
    v = tl.load(p)
    if HOW == "transpose":
        v = v.T
    elif HOW == "transposed pointers":
        v = tl.load(x + c * N + r)
    elif HOW == "flip":
        v = tl.load(x + (N * N - 1) - r * N - c)
    elif HOW == "first row":
        v += tl.load(x + c)
    elif HOW == "first column":
        v += tl.load(x + r * N)
    elif HOW == "first element":
        v += tl.load(x)
    elif HOW == "column sums":
        v -= tl.sum(v, 0)[None, :]
    elif HOW == "square":
        v = tl.dot(v, v)
    elif HOW == "gather":
        v = tl.load(x + v.to(tl.int32))
    else:
        v = tl.cumsum(v, 0)
    tl.store(p, v)


@pytest.mark.parametrize("how", IN_PLACE)
def test_a_tile_rewritten_in_place(how):
    start = ints(4, 1, 200, 80, 80)
    x = dev(start)
    in_place[(1,)](x, how, N=80)
    same(x, IN_PLACE[how](start))


@triton.jit
def stale_reads(x, out, steps, N: tl.constexpr):
    i = tl.arange(0, N)
    old = tl.load(x + i)
    for _ in range(steps):
        tl.store(x + i, tl.load(x + i) + old)
    now = tl.load(x + i)
    if steps > 2:
        tl.store(x + 5, -1.0)
    later = tl.load(x + i)
    tl.atomic_add(x + i, 1.0)
    tl.store(out + i, old)
    tl.store(out + N + i, now)
    tl.store(out + 2 * N + i, later)


def test_a_loaded_tile_outlives_stores_in_loops_branches_and_atomics():
    start = ints(5, 1, 99, 50)
    x, out = dev(start), dev(torch.zeros(3, 50))
    stale_reads[(1,)](x, out, 3, N=50)
    later = start * 4
    later[5] = -1
    same(out, torch.stack([start, start * 4, later]))
    same(x, later + 1)


@triton.jit
def update_repeated(x, index, N: tl.constexpr):
    i = tl.arange(0, N)
    at = tl.load(index + i)
    tl.store(x + at, tl.load(x + at) + 1)
    window = x + 16 + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 32)[None, :]
    tl.store(window, tl.load(window) + 1)
    tl.store(index + at, 0)


def test_lanes_that_share_an_address_all_read_the_old_value():
    index = ints(6, 0, 16, 128, dtype=torch.int32)
    x, on_device = dev(torch.zeros(72)), dev(index)
    update_repeated[(1,)](x, on_device, N=128)
    same(x, torch.ones(72))
    same(on_device, torch.cat([torch.zeros(16, dtype=torch.int32), index[16:]]))


@triton.jit
def masked_by_itself(x, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(x + 1 + i, 0.0, mask=tl.load(x + i) > 0)


def test_a_mask_is_read_before_the_store_that_it_guards():
    x = dev(torch.ones(101))
    masked_by_itself[(1,)](x, N=100)
    same(x, torch.cat([torch.ones(1), torch.zeros(100)]))
