"""Values that the vendor's compiler gets wrong if it is given the plain form. They run on the machine."""

import sys
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
import triton.language.extra.cann.libdevice
from kit import check, dev, evaluate, ints, run, same

from jumar.errors import CompileError


@pytest.fixture(autouse=True)
def machine(vendors_compiler, monkeypatch):
    monkeypatch.setenv("JUMAR_ENGINE", "machine")


def test_large_and_unsigned_integers():
    a, b = ints(1, -(2**31), 2**31, 24, dtype=torch.int32), ints(2, 1, 99, 24, dtype=torch.int32)
    unsigned = a.long() % 2**32
    results = {
        "a // b": torch.div(a, b, rounding_mode="trunc"),
        "tl.maximum(a.to(tl.uint32), b.to(tl.uint32)).to(tl.int64)": unsigned.maximum(b.long()),
        "(a.to(tl.uint32) // b.to(tl.uint32)).to(tl.int64)": unsigned // b,
        "a.to(tl.uint32) < b.to(tl.uint32)": unsigned < b,
        "(a.to(tl.uint32) >> 3).to(tl.int64)": unsigned >> 3,
        "(a.to(tl.uint32) >> (b % 32).to(tl.uint32)).to(tl.int64)": unsigned >> b % 32,
        "a.to(tl.uint16).to(tl.int32)": a & 0xFFFF,
        "a.to(tl.uint32).to(tl.float32)": unsigned.float(),
    }
    check(results, a=a, b=b)


@triton.jit
def union(a, b):
    return a * b + a + b


def test_a_combiner_of_several_ops_and_an_extremums_position():
    x = ints(3, 0, 3, 4, 8)
    results = {
        "tl.reduce(x, 1, union)": (x + 1).prod(1) - 1,
        "tl.associative_scan(x, 0, union)": (x + 1).cumprod(0) - 1,
        "tl.argmax(x, 1)": x.argmax(1).int(),
        "tl.argmin(x, 0)": x.argmin(0).int(),
    }
    check(results, [union], x=x)


@triton.jit
def summed(a, b, out, outer, inner, SHIFT: tl.constexpr):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    total = tl.zeros((16, 16), tl.float32)
    for _ in range(outer):
        for k in range(inner):
            left = tl.load(a + k * 256 + at)
            if SHIFT:
                left += 1
            total += tl.dot(left, tl.load(b + at))
    tl.store(out + at, total)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_sum_of_products_over_no_trips_is_zero(shift):
    a, b = ints(4, -3, 3, 3, 16, 16), ints(5, -3, 3, 16, 16)
    for outer, inner in ((2, 3), (2, 0), (0, 3), (1, 3), (1, 0)):  # a 1 is a constant to Triton
        out = dev(torch.ones(16, 16))
        summed[(1,)](dev(a), dev(b), out, outer, inner, shift)
        same(out, outer * ((a[:inner] + shift) @ b).sum(0), f"{outer} x {inner} trips")


def test_a_narrowed_integer_product_wraps():
    a, b = ints(6, -99, 99, 32, 32, dtype=torch.int8), ints(7, -99, 99, 32, 32, dtype=torch.int8)
    check({"tl.dot(a, b).to(tl.int8)": (a.int() @ b.int()).to(torch.int8)}, a=a, b=b)


@triton.jit
def sparse_copy(x, out, rows, BY_ROW: tl.constexpr):
    r, c = tl.arange(0, 8)[:, None], tl.arange(0, 16)[None, :]
    on = r % 3 != 1 if BY_ROW else (r + c) % 3 != 1
    at = tl.where(on, r.to(tl.int64) * 16, 1 << 40) + c
    mask = on & (r < rows) & (c >= 2) & (c < 13)
    tl.store(out + at, tl.load(x + at, mask), mask)


@pytest.mark.parametrize("by_row", [False, True])
def test_what_an_irregular_mask_hides_is_never_touched(by_row):
    x, out = ints(8, 1, 99, 8, 16), dev(torch.zeros(8, 16))
    sparse_copy[(1,)](dev(x), out, 7, by_row)
    r, c = torch.arange(8)[:, None], torch.arange(16)[None, :]
    same(out, x * (((r if by_row else r + c) % 3 != 1) & (r < 7) & (c >= 2) & (c < 13)))


@triton.jit
def tickets(counter, bits, out):
    i = tl.arange(0, 4)
    tl.store(out + tl.program_id(0) * 4 + i, tl.atomic_add(counter + i * 0, 1))
    tl.atomic_or(bits, 1 << tl.program_id(0))


def test_atomics_that_need_the_lock():
    counter, bits, out = (dev(torch.zeros(size, dtype=torch.int32)) for size in (1, 1, 20))
    tickets[(5,)](counter, bits, out)
    same(out.sort().values, torch.arange(20, dtype=torch.int32))
    assert (counter.item(), bits.item()) == (20, 31)


def test_libdevice_functions_that_are_composed():
    x = torch.tensor([-0.999, -0.6, -0.24, -1e-6, 0.0, 1e-20, 0.26, 0.5])
    names = ["asin", "acos", "sinh", "cosh", "asinh", "atanh", "expm1", "log1p", "trunc"]
    wanted = {f"tl.extra.cann.libdevice.{name}(x)": getattr(torch, name)(x) for name in names}
    wanted["tl.extra.cann.libdevice.atan2(x, x - 0.3)"] = torch.atan2(x, x - 0.3)
    wanted["tl.extra.cann.libdevice.hypot(x, x * 1e30)"] = torch.hypot(x, x * 1e30)
    for expression, got in evaluate(wanted, x=x).items():
        torch.testing.assert_close(got, wanted[expression], rtol=1e-5, atol=0, msg=expression)


@triton.jit
def masked_product(a, b, out, rows, depth, first, FROM_FIRST: tl.constexpr):
    r, c = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    inside = (r < rows) & (c < depth)
    if FROM_FIRST:
        inside &= c >= first
    right = tl.load(b + r * 32 + c, r < rows, 2.0)
    product = tl.dot(tl.load(a + r * 32 + c, inside, 0.0), right.T)
    tl.store(out + r * 32 + c, product, c >= first if FROM_FIRST else None)


@pytest.mark.parametrize("first", [0, 5])
def test_a_product_of_masked_loads_includes_their_padding(first):
    a, b, i = ints(9, -3, 3, 32, 32).half(), ints(10, -3, 3, 32, 32).half(), torch.arange(32)
    for rows, depth in ((7, 20), (7, 0), (0, 20)):
        out = dev(torch.zeros(32, 32))
        masked_product[(1,)](dev(a), dev(b), out, rows, depth, first, first > 0)
        left = a * ((i[:, None] < rows) & (i < depth) & (i >= first))
        same(out, left.float() @ torch.where(i[:, None] < rows, b, 2).float().T * (i >= first), f"{rows} x {depth}")


@triton.jit
def swapping(x, swaps):
    i = tl.arange(0, 16)
    a, b = tl.load(x + i), tl.load(x + 16 + i)
    for step in range(swaps):
        if step % 2 == 0:
            a, b = b, a
        else:
            a += 1
    tl.store(x + i, a)
    tl.store(x + 16 + i, b)


def test_a_loop_that_swaps_its_tiles():
    x = ints(11, 0, 99, 2, 16)
    out = dev(x)
    swapping[(1,)](out, 5)
    same(out, x.flip(0) + 1)


def test_a_nan_loses_a_maximum():
    x = ints(12, -9, 9, 4, 16)
    x[1, 3] = x[2, 0] = float("nan")
    numbers = x.nan_to_num(-99)
    check(
        {"tl.max(x, 1)": numbers.amax(1), "tl.max(x)": numbers.max(), "tl.argmax(x, 1)": numbers.argmax(1).int()}, x=x
    )


def test_mixed_kernels_that_signal_their_peers():
    case = Path(__file__).parents[1] / "dist" / "test_kernels.py::test_products[2-dtype1-shapes1]"
    done = run([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", case])
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout


@triton.jit
def ticket_and_product(a, out, counter, trips):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    for _ in range(trips):
        tl.store(out + at, tl.dot(tl.load(a + at), tl.load(a + at)) + 1)
        if trips != 1:
            tl.atomic_xor(counter, 1)
    tl.atomic_xor(counter, 1 << tl.program_id(0))


def test_a_mixed_kernel_takes_the_lock_only_apart_from_its_products():
    a, out, counter = ints(13, -3, 3, 16, 16), dev(torch.zeros(16, 16)), dev(torch.zeros(1, dtype=torch.int32))
    ticket_and_product[(3,)](dev(a), out, counter, 1)
    same(out, a @ a + 1)
    assert counter.item() == 7
    with pytest.raises(CompileError, match="would hang"):
        ticket_and_product[(3,)](dev(a), out, counter, 2)
