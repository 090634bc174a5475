"""Matrix products of every element type, layout and size."""

import itertools

import pytest
import torch
import triton
import triton.language as tl
from kit import DEVICE, FLOAT8, any_bits, check, dev, each_dtype, evaluate, ints, needs_any_size, normal, npu_only, same

INPUTS = [torch.float32, torch.float16, torch.bfloat16, torch.int8]
SIZES = [(16, 16, 32), (64, 128, 32), (1, 1, 1), (1, 50, 33), (37, 1, 20), (7, 19, 5), (13, 70, 131), (50, 100, 3)]


def accumulator(dtype):
    return {torch.int8: torch.int32, torch.float64: torch.float64}.get(dtype, torch.float32)


def exact(a, b):
    return (a.double() @ b.double()).to(accumulator(a.dtype))


@each_dtype(INPUTS)
@pytest.mark.parametrize(("m", "n", "k"), SIZES)
def test_sizes_and_transposed_operands(m, n, k, dtype):
    if k < 32 and DEVICE != "npu":
        pytest.skip("stock Triton needs a longer inner axis")
    a, b = ints(1, -8, 8, m, k, dtype=dtype), ints(2, -8, 8, k, n, dtype=dtype)
    c, want = ints(3, -99, 99, m, n, dtype=accumulator(dtype)), exact(a, b)
    cases = {
        "tl.dot(a, b)": want,
        "tl.dot(at.T, bt.T, c, out_dtype=c.dtype)": want + c,
        "tl.dot(bt, at).T - c": want - c,
    }
    check(cases, a=a, b=b, at=a.T, bt=b.T, c=c)


@each_dtype([torch.float64, *FLOAT8])
def test_other_element_types(dtype):
    a, b = ints(4, -4, 5, 32, 64, dtype=dtype), ints(5, -4, 5, 64, 16, dtype=dtype)
    check({"tl.dot(a, b)": exact(a, b)}, a=a, b=b)


def test_int8_extremes_do_not_saturate():
    a, b = any_bits(6, 16, 128, dtype=torch.int8), any_bits(7, 128, 32, dtype=torch.int8)
    a[0], a[1], b[:, 0], b[:, 1] = -128, 127, -128, 127
    check({"tl.dot(a, b)": exact(a, b)}, a=a, b=b)


def test_float16_result():
    a, b, c = (ints(seed, -4, 5, 32, 32).half() for seed in (8, 9, 10))
    want = exact(a, b).half()
    check(
        {"tl.dot(a, b, out_dtype=tl.float16)": want, "tl.dot(a, b, c, out_dtype=tl.float16)": want + c}, a=a, b=b, c=c
    )


@each_dtype([torch.float32, torch.float16, torch.bfloat16])
def test_products_are_summed_in_full_float32(dtype):
    a, b = normal(11, 32, 128, dtype=dtype), normal(12, 128, 32, dtype=dtype)
    wanted = {"tl.dot(a, b, input_precision='ieee')": exact(a, b)}
    torch.testing.assert_close(evaluate(wanted, a=a, b=b), wanted, rtol=1e-5, atol=3e-5)


@npu_only
@each_dtype([torch.float32, torch.bfloat16])
def test_an_infinity_spoils_only_its_own_row_and_column(dtype):
    a, b = ints(13, 1, 5, 9, 7, dtype=dtype), ints(14, 1, 5, 7, 21, dtype=dtype)
    a[3, 0], a[5, 6], b[6, 20] = float("inf"), float("nan"), float("inf")
    check({"tl.dot(a, b)": (a.float()[:, :, None] * b.float()).sum(1)}, a=a, b=b)


@each_dtype(INPUTS)
@pytest.mark.parametrize(("batch", "m", "n", "k"), [(2, 16, 32, 32), (3, 5, 19, 7)])
def test_batches(batch, m, n, k, dtype):
    a, b = ints(15, -8, 8, batch, m, k, dtype=dtype), ints(16, -8, 8, batch, k, n, dtype=dtype)
    check({"tl.dot(a, b)": exact(a, b), "tl.dot(a, bt.permute(0, 2, 1))": exact(a, b)}, a=a, b=b, bt=b.mT)


@each_dtype([torch.float32, torch.float16])
def test_operands_are_left_intact_and_may_be_shared(dtype):
    a, b = ints(17, -2, 3, 32, 32, dtype=dtype), ints(18, -2, 3, 32, 32, dtype=dtype)
    c, ab = ints(19, -9, 9, 32, 32), exact(a, b)
    cases = {
        "tl.dot(a, b, c) + tl.dot(b, a, c) + c": ab + exact(b, a) + 3 * c,
        "tl.dot(a, a) + tl.dot(a, a.T)": exact(a, a) + exact(a, a.T),
        "tl.dot(tl.dot(a, b).to(a.dtype), a)": exact(ab, a),
        "tl.dot(c, c, c)": c @ c + c,
        "tl.dot(a + b, tl.full((32, 32), 2, a.dtype))": exact(a + b, torch.full_like(a, 2)),
        "tl.dot(a, b, tl.broadcast_to(tl.sum(c, 0)[None, :], (32, 32)))": ab + c.sum(0),
        "tl.max(tl.dot(a, b), 1)": ab.amax(1),
        "a + b": a + b,
    }
    check(cases, a=a, b=b, c=c)


@triton.jit
def matmul(
    a, b, c, M, N, K, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WRAP: tl.constexpr
):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    k = tl.arange(0, BK)
    pa = a + (m % M if WRAP else m) * a_m + k[None, :] * a_k
    pb = b + k[:, None] * b_k + (n % N if WRAP else n) * b_n
    acc = tl.zeros((BM, BN), c.dtype.element_ty)
    for k0 in range(0, K, BK):
        left, right = k[None, :] < K - k0, k[:, None] < K - k0
        if not WRAP:
            left, right = left & (m < M), right & (n < N)
        acc += tl.dot(tl.load(pa, left, 0), tl.load(pb, right, 0))
        pa += BK * a_k
        pb += BK * b_k
    tl.store(c + m * N + n, acc, mask=(m < M) & (n < N))


@each_dtype(INPUTS)
@pytest.mark.parametrize(("tile", "wrap"), [((32, 32, 32), False), ((16, 64, 32), True), ((24, 40, 10), False)])
def test_tiled_product_with_ragged_edges_in_every_layout(dtype, tile, wrap):
    needs_any_size(*tile)
    m, n, k = 45, 83, 77
    a, b = ints(20, -8, 8, m, k, dtype=dtype), ints(21, -8, 8, k, n, dtype=dtype)
    for left, right in itertools.product([dev(a), dev(a.T).T], [dev(b), dev(b.T).T]):
        c = dev(torch.zeros(m, n, dtype=accumulator(dtype)))
        grid = (triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]))
        matmul[grid](left, right, c, m, n, k, *left.stride(), *right.stride(), *tile, wrap)
        same(c, exact(a, b))


@triton.jit
def power_series(x, out, steps, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    base = tl.load(x + at)
    left, right, total, change = base, base, base, base
    for _ in range(steps):
        left = tl.dot(left, base, left, input_precision="ieee")
        right = tl.dot(base, right, input_precision="ieee")
        before = total
        total = tl.dot(base, base, total, input_precision="ieee")
        change += total - before
    tl.store(out + at, left + right + total + change)


def test_an_accumulator_that_is_also_an_operand_or_read_later():
    x = ints(22, -1, 2, 32, 32)
    out = dev(torch.zeros_like(x))
    power_series[(1,)](dev(x), out, 3, N=32)
    left = x @ torch.linalg.matrix_power(x + torch.eye(32), 3)
    same(out, left + torch.linalg.matrix_power(x, 4) + 2 * (x + 3 * x @ x))
