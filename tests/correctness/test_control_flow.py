"""Loops, branches and early returns that carry scalars, tiles and pointers."""

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, ints, npu_only, same


@triton.jit(do_not_specialize=["start", "stop", "step"])
def walk(out, start, stop, step):
    count, total = 0, tl.zeros((), tl.int64)
    for i in range(start, stop, step):
        count += 1
        total += i
    for i in range(stop, start, -3):
        total += i * 7
    tl.store(out, count)
    tl.store(out + 1, total)


@pytest.mark.parametrize("bounds", [(0, 10, 1), (3, 20, 4), (5, 5, 1), (9, 2, 1), (-7, 8, 3), (2**33, 2**33 + 9, 2)])
def test_loop_bounds(bounds):
    out = dev(torch.zeros(2, dtype=torch.int64))
    walk[(1,)](out, *bounds)
    assert out.tolist() == [len(range(*bounds)), sum(range(*bounds)) + 7 * sum(range(bounds[1], bounds[0], -3))]


@triton.jit(do_not_specialize=["steps"])
def rotate(x, out, steps, N: tl.constexpr):
    i = tl.arange(0, N)
    a, b, c = tl.load(x + i), tl.load(x + N + i), tl.load(x + 2 * N + i)
    first, lagging = a, a
    for _ in range(steps):
        lagging = a
        a, b, c = b, c, a + b
    tl.store(out + i, a)
    tl.store(out + N + i, b)
    tl.store(out + 2 * N + i, c)
    tl.store(out + 3 * N + i, lagging)
    tl.store(out + 4 * N + i, first)


@pytest.mark.parametrize("size", [4, 128, 75])
@npu_only  # stock Triton does not carry `lagging`, whose value looks unchanged after one step
def test_carried_tiles_change_together(size):
    x = ints(1, -9, 9, 3, size)
    a, b, c = x
    lagging = a
    for steps in range(6):
        out = dev(torch.zeros(5, size))
        rotate[(1,)](dev(x), out, steps, N=size)
        same(out, torch.stack([a, b, c, lagging, x[0]]), f"{steps=}")
        lagging, a, b, c = a, b, c, a + b


UPDATES = {
    "transpose": lambda v: v + 2 * v.T,
    "row sums": lambda v: v - v.sum(1, keepdim=True),
    "column maxima": lambda v: v + v.amax(0),
    "flip": lambda v: v * 2 - v.flip(1),
    "reshape": lambda v: v + v.reshape(64, 16).T.reshape(32, 32),
    "scan": lambda v: v.flip(0).cumsum(0).flip(0) - v,
}


@triton.jit
def iterate(x, steps, HOW: tl.constexpr):
    p = x + tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    v = tl.load(p)
    for _ in range(steps):
        if HOW == "transpose":
            v += 2 * v.T
        elif HOW == "row sums":
            v -= tl.sum(v, 1)[:, None]
        elif HOW == "column maxima":
            v += tl.max(v, 0)[None, :]
        elif HOW == "flip":
            v = v * 2 - tl.flip(v, 1)
        elif HOW == "reshape":
            v += v.reshape(64, 16).T.reshape(32, 32)
        else:
            v = tl.cumsum(v, 0, reverse=True) - v
    tl.store(p, v)


@pytest.mark.parametrize("how", UPDATES)
def test_a_carried_tile_that_reads_its_other_elements(how):
    want = ints(2, -9, 9, 32, 32)
    x = dev(want)
    iterate[(1,)](x, 3, how)
    for _ in range(3):
        want = UPDATES[how](want)
    same(x, want)


@triton.jit
def collatz(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    v, steps = tl.load(x + i), tl.zeros((N,), tl.int32)
    busy = v > 1
    while tl.max(busy.to(tl.int32), 0) > 0:
        v = tl.where(busy, tl.where(v % 2 == 0, v // 2, 3 * v + 1), v)
        steps += busy.to(tl.int32)
        busy = v > 1
    tl.store(out + i, steps)


def test_while_on_a_reduction_with_a_carried_mask():
    def length(n):
        return 0 if n == 1 else 1 + length(3 * n + 1 if n % 2 else n // 2)

    out = dev(torch.zeros(64, dtype=torch.int32))
    collatz[(1,)](dev(torch.arange(1, 65, dtype=torch.int32)), out, N=64)
    assert out.tolist() == [length(n) for n in range(1, 65)]


@triton.jit
def wander(a, b, moves, out, steps, N: tl.constexpr):
    i = tl.arange(0, N)
    p, spare = a + i, b + 2 * i
    live = i < N
    total = tl.zeros((N,), tl.float32)
    for s in range(steps):
        move = tl.load(moves + s)
        if move == 0:
            p += 3
        elif move == 1:
            p += i
        elif move == 2:
            p, spare = spare, p
        elif move == 3:
            for _ in range(s):
                p += 1
        elif move == 4:
            p = b + i * i % 7
        else:
            live = live & (i < N - s)
        total += tl.load(p, mask=live, other=0.5)
    tl.store(out + i, total + tl.load(spare))


def test_pointers_change_base_stride_and_form_across_branches_and_loops():
    memory, i = ints(3, -99, 99, 2000), torch.arange(16)
    for seed in range(8):
        moves = ints(seed, 0, 6, 12, dtype=torch.int32)
        x, out = dev(memory), dev(torch.zeros(16))
        wander[(1,)](x, x[1008:], dev(moves), out, 12, N=16)
        p, spare, live, total = i, 1008 + 2 * i, i < 16, 0
        for s, move in enumerate(moves.tolist()):
            p, spare = [p + 3, p + i, spare, p + s, 1008 + i * i % 7, p][move], p if move == 2 else spare
            live = live & (i < 16 - s) if move == 5 else live
            total = total + torch.where(live, memory[p], 0.5)
        same(out, total + memory[spare], f"{moves=}")


@triton.jit
def leave_early(x, out, N: tl.constexpr):
    me, i = tl.program_id(0), tl.arange(0, N)
    if me == 0:
        return
    v = tl.load(x + me * N + i)
    tl.store(out + me * N + i, v)
    if me % 2 == 1:
        if me > 3:
            return
        v = v * 2
    elif me == 4 or tl.sum(v, 0) < 0:
        tl.store(out + me * N + i, -v)
        return
    tl.store(out + me * N + i, v + 1)


def test_early_returns():
    x, out = ints(4, 1, 99, 7, 32), dev(torch.zeros(7, 32))
    leave_early[(7,)](dev(x), out, N=32)
    same(out, torch.stack([x[0] * 0, x[1] * 2 + 1, x[2] + 1, x[3] * 2 + 1, -x[4], x[5], x[6] + 1]))


@triton.jit
def triangle(x, out, n, N: tl.constexpr):
    i = tl.arange(0, N)
    outer = tl.zeros((N,), tl.float32)
    for row in tl.range(n, num_stages=2):
        inner = outer
        for col in range(row):
            inner += tl.load(x + col * N + i)
        for k in tl.static_range(2):
            outer += inner * k if row % 2 == 0 else outer * 0 - 1
    tl.store(out + i, outer)


def test_an_inner_loop_does_not_alter_its_initial_value():
    x, out = ints(5, -9, 9, 6, 32), dev(torch.zeros(32))
    triangle[(1,)](dev(x), out, 6, N=32)
    want = torch.zeros(32)
    for row in range(6):
        want = want - 2 if row % 2 else 2 * want + x[:row].sum(0)
    same(out, want)


@triton.jit
def guarded(x, out, n, far, N: tl.constexpr):
    i = tl.arange(0, N)
    v = tl.zeros((N,), tl.int32)
    for _ in range(n):
        v += tl.load(x + far + i) + tl.load(x + far)
    if n > 0:
        v += tl.load(x + far + i)
    tl.store(out + i, v + 1)


def test_loads_in_code_that_does_not_run_are_not_hoisted():
    out = dev(torch.zeros(32, dtype=torch.int32))
    guarded[(1,)](out, out, 0, 1 << 44, N=32)
    same(out, torch.ones(32, dtype=torch.int32))
