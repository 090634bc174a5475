"""Atomic updates, within a program and between programs."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from kit import DEVICE, any_bits, dev, each_dtype, ints, jit, name, npu_only, same

OPERATIONS = {
    "add": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
WIDE = [torch.int32, torch.uint32, torch.int64, torch.uint64]
NARROW = [torch.int8, torch.uint8, torch.int16]


def scatter_kernel(operations):
    head = """def kernel(bins, index, values, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    at = tl.load(index + i, mask=i < n, other=-1)
    v = tl.load(values + i, mask=i < n)
    live = (at >= 0) & (at < 37)
"""
    return jit(
        head + "".join(f"    tl.atomic_{op}(bins + {37 * k} + at, v, live)\n" for k, op in enumerate(operations))
    )


def check_scatter(operations, start, values):
    index = ints(1, 0, 37, len(values), dtype=torch.int32)
    index[::5], index[3::11] = -1, 1 << 30
    live = ((index >= 0) & (index < 37)).numpy()
    bins = dev(start)
    scatter_kernel(operations)[(triton.cdiv(len(values), 64),)](bins, dev(index), dev(values), len(values))
    wide = torch.float64 if start.is_floating_point() else start.dtype
    want = start.to(wide).clone()
    for row, op in zip(want.numpy(), operations, strict=True):
        OPERATIONS[op].at(row, index.numpy()[live], values.to(wide).numpy()[live])
    same(bins, want.to(start.dtype))


@each_dtype(WIDE + NARROW)
def test_integers_with_repeated_and_masked_targets(dtype):
    if dtype in NARROW and DEVICE != "npu":
        pytest.skip("stock Triton has no narrow atomics")
    check_scatter(list(OPERATIONS), any_bits(2, 6, 37, dtype=dtype), any_bits(3, 150, dtype=dtype))


@each_dtype([torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_floats_with_repeated_and_masked_targets(dtype):
    operations = ["add", "max", "min"] if dtype.itemsize > 2 or DEVICE == "npu" else ["add"]
    check_scatter(operations, ints(4, -9, 3, len(operations), 37, dtype=dtype), ints(5, -9, 3, 300, dtype=dtype))


@triton.jit
def swap_in(x, values, old, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(values + i)
    tl.store(old + i, tl.atomic_add(x + i, v, mask=i < n), mask=i < n)
    tl.store(old + BLOCK + i, tl.atomic_xchg(x + BLOCK + i, v))
    tl.store(old + 2 * BLOCK + i, tl.atomic_cas(x + 2 * BLOCK + i, tl.full((BLOCK,), 1, v.dtype), v))


@each_dtype([torch.int32, torch.int64, torch.float32])
def test_the_old_value_is_returned(dtype):
    start, values = ints(6, 0, 3, 3, 32, dtype=dtype), ints(7, 10, 99, 32, dtype=dtype)
    x, old = dev(start), dev(start)
    swap_in[(1,)](x, dev(values), old, 21, BLOCK=32)
    same(old, start)
    added = start[0] + values * (torch.arange(32) < 21)
    same(x, torch.stack([added, values, torch.where(start[2] == 1, values, start[2])]))


@triton.jit
def take_tickets(counter, tickets, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(tickets + tl.program_id(0) * (BLOCK + 1) + i, tl.atomic_add(counter + i * 0, 1))
    tl.store(tickets + tl.program_id(0) * (BLOCK + 1) + BLOCK, tl.atomic_add(counter, 1))


def test_every_lane_of_every_program_gets_its_own_ticket():
    counter, tickets = dev(torch.zeros(1, dtype=torch.int32)), dev(torch.zeros(5000 * 9, dtype=torch.int32))
    take_tickets[(5000,)](counter, tickets, BLOCK=8)
    same(tickets.cpu().sort().values, torch.arange(45000, dtype=torch.int32))


@triton.jit
def add_rows(x, total, rows, cols, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.program_id(0) * R + tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    inside = (r < rows) & (c < cols)
    tl.atomic_add(total + r * 0 + c, tl.load(x + r * cols + c, mask=inside), mask=inside, sem="relaxed")


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32], ids=name)
def test_no_update_is_lost_under_contention(dtype):
    x, total = ints(8, 0, 9, 20001, 21, dtype=dtype), dev(torch.zeros(32, dtype=dtype))
    add_rows[(5001,)](dev(x), total, 20001, 21, R=4, C=32)
    same(total, torch.nn.functional.pad(x.sum(0), (0, 11)).to(dtype))


@triton.jit
def locked_add(lock, total, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + i, tl.load(total + i) + i)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_a_spin_lock_guards_plain_accesses():
    total = dev(torch.zeros(64, dtype=torch.int32))
    locked_add[(3000,)](dev(torch.zeros(1, dtype=torch.int32)), total, BLOCK=64)
    same(total, torch.arange(64, dtype=torch.int32) * 3000)


@triton.jit
def pass_along(ready, sums):
    me = tl.program_id(0)
    while tl.atomic_add(ready, 0) < me:
        pass
    tl.store(sums + me + 1, tl.load(sums + me) + me)
    tl.atomic_add(ready, 1)


@npu_only
def test_a_program_may_wait_for_an_earlier_one():
    sums = dev(torch.zeros(201, dtype=torch.int32))
    pass_along[(200,)](dev(torch.zeros(1, dtype=torch.int32)), sums)
    same(sums[1:], torch.arange(200).cumsum(0).int())
