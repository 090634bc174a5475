"""Corners of the compiler's own analyses: 32-bit wrap-around, the order of reductions, and loops that poll."""

import pytest
import torch
import triton
import triton.language as tl
from kit import check, dev, each_shape, ints, npu_only, same

from jumar.errors import CompileError, KernelError

pytestmark = npu_only


def test_narrow_gather_indices_are_unsigned():
    x, i = ints(1, -99, 99, 256), torch.tensor([0, 127, 128, 200, 255, 3, 129, 1], dtype=torch.uint8)
    check({"tl.gather(x, i, 0)": x[i.long()]}, x=x, i=i)


@triton.jit
def last_rows(x, out, stride, B: tl.constexpr):
    rows = B - 1 - tl.arange(0, B)
    tl.store(out + rows, tl.load(x + rows * stride, mask=rows < 3), mask=rows < 3)


def test_an_address_may_overflow_where_it_is_masked_off():
    stride = 1 << 22
    x = torch.zeros(2 * stride + 1, dtype=torch.int8)
    x[::stride] = torch.tensor([5, 6, 7])
    out = dev(torch.zeros(3, dtype=torch.int8))
    last_rows[(1,)](dev(x), out, stride, B=1024)
    same(out, x[::stride])


@triton.jit
def from_start(x, out, start, n):
    i = start + tl.arange(0, 64)
    tl.store(out + tl.arange(0, 64), tl.load(x + i, mask=(start < n) & (i < n), other=7))


def test_a_mask_that_is_switched_off_may_overflow():
    out = dev(torch.zeros(64))
    from_start[(1,)](dev(torch.zeros(64)), out, 2**31 - 1, 64)
    same(out, torch.full((64,), 7.0))


@triton.jit
def permute_rows(x, index, rows, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    source = tl.load(index + r)
    tl.store(x + r * C + c, tl.load(x + source * C + c, mask=source < rows, other=0.0))


@pytest.mark.parametrize("unused", [9, 2**55 - 1])
def test_rows_gathered_in_place_are_read_first(unused):
    x = ints(2, -99, 99, 4, 64)
    got = dev(x)
    permute_rows[(1,)](got, dev(torch.tensor([2, 0, unused, 1])), 4, R=4, C=64)
    same(got, torch.stack([x[2], x[0], torch.zeros(64), x[1]]))


@triton.jit
def last_nonzero(earlier, later):
    return tl.where(later != 0, later, earlier)


@each_shape((3, 5), (2, 48), (4, 256))
def test_a_combiner_that_does_not_commute_keeps_its_order(shape):
    x = ints(3, 1, 999, *shape, dtype=torch.int32) * (ints(4, 0, 3, *shape) == 0)

    def last(axis):
        return torch.tensor([next((v for v in reversed(line) if v), 0) for line in x.movedim(axis, 1).tolist()]).int()

    check({f"tl.reduce(x, {axis}, last_nonzero)": last(axis) for axis in (0, 1)}, using=[last_nonzero], x=x)


@triton.jit
def count_and_converge(stop, tolerance, out, n):
    i = 0
    while (i < n) & (tl.load(stop) == 0):
        i += 1
    error = 0.5
    while error > tl.load(tolerance):
        error *= 0.999999
    tl.store(out, i)
    tl.store(out + 1, error <= tl.load(tolerance))


def test_a_loop_that_gets_somewhere_is_no_wait(monkeypatch):
    monkeypatch.setenv("JUMAR_WAIT_TIMEOUT", "0.001")
    out = dev(torch.zeros(2, dtype=torch.int32))
    count_and_converge[(1,)](dev(torch.zeros(1)), dev(torch.tensor([1e-3])), out, 3_000_000)
    assert out.tolist() == [3_000_000, 1]


@triton.jit
def poll_under_lock(lock, flag, sender):
    if tl.program_id(0) == sender:
        tl.atomic_xchg(flag, 1)
    seen = 0
    while seen == 0:
        while tl.atomic_cas(lock, 0, 1) != 0:
            pass
        seen = tl.load(flag, volatile=True)
        tl.atomic_xchg(lock, 0)
    tl.atomic_add(flag + 1, 1)


def test_a_wait_around_another_lets_later_programs_run():
    flag = dev(torch.zeros(2, dtype=torch.int32))
    poll_under_lock[(80,)](dev(torch.zeros(1, dtype=torch.int32)), flag, 79)
    assert flag.tolist() == [1, 80]


def test_a_wait_around_another_has_a_deadline(monkeypatch):
    monkeypatch.setenv("JUMAR_WAIT_TIMEOUT", "0.05")
    lock, flag = (dev(torch.zeros(2, dtype=torch.int32)) for _ in range(2))
    with pytest.raises(KernelError, match=r"test_corners\.py:\d+.*gave up.*seen 0"):
        poll_under_lock[(1,)](lock, flag, 5)


@triton.jit
def barrier_in_own_loop(x, n):
    for i in range(tl.sub_vec_id(), n, 2):
        tl.store(x + i, 1)
        tl.sync_block_all("all_sub_vector", 0)
        tl.store(x + n + i, tl.load(x + (i ^ 1)))


def test_a_barrier_that_the_sub_cores_reach_apart_is_refused():
    with pytest.raises(CompileError, match="depends on sub_vec_id"):
        barrier_in_own_loop[(1,)](dev(torch.zeros(8)), 4)
