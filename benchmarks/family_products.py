"""Cases for families.py that are built on tl.dot."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from launcher import launcher


@triton.jit
def strided_kernel(a, b, c, M, N, K, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + m * a_m + k[None, :] * a_k, mask=(m < M) & (k[None, :] < K), other=0)
        right = tl.load(b + k[:, None] * b_k + n * b_n, mask=(k[:, None] < K) & (n < N), other=0)
        acc += tl.dot(left, right, input_precision="ieee")
    tl.store(c + m * N + n, acc, mask=(m < M) & (n < N))


@triton.jit
def grouped_kernel(a, b, c, M, N, K, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A flat grid in groups of eight tile rows, whose ragged edges wrap round instead of being masked."""
    per_group = 8 * tl.cdiv(N, BN)
    first, within = tl.program_id(0) // per_group * 8, tl.program_id(0) % per_group
    height = tl.minimum(tl.cdiv(M, BM) - first, 8)
    m = (first + within % height) * BM + tl.arange(0, BM)
    n = within // height * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    pa = a + ((m % M)[:, None] * a_m + k[None, :] * a_k)
    pb = b + (k[:, None] * b_k + (n % N)[None, :] * b_n)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        left = tl.load(pa, mask=k[None, :] < K - step * BK, other=0.0)
        right = tl.load(pb, mask=k[:, None] < K - step * BK, other=0.0)
        acc = tl.dot(left, right, acc, input_precision="ieee")
        pa += BK * a_k
        pb += BK * b_k
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


@triton.jit
def block_kernel(a, b, c, M, N, K, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    top, left = tl.program_id(0) * BM, tl.program_id(1) * BN
    pa = tl.make_block_ptr(a, (M, K), (a_m, a_k), (top, 0), (BM, BK), (1, 0))
    pb = tl.make_block_ptr(b, (K, N), (b_k, b_n), (0, left), (BK, BN), (1, 0))
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        x = tl.load(pa, boundary_check=(0, 1), padding_option="zero")
        y = tl.load(pb, boundary_check=(0, 1), padding_option="zero")
        acc = tl.dot(x, y, acc, input_precision="ieee")
        pa, pb = tl.advance(pa, (0, BK)), tl.advance(pb, (BK, 0))
    pc = tl.make_block_ptr(c, (M, N), (N, 1), (top, left), (BM, BN), (1, 0))
    tl.store(pc, acc.to(c.dtype.element_ty), boundary_check=(0, 1))


def matmul(kernel, a, b, tile):
    (m, k), n = a.shape, b.shape[1]
    grid = (triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]))
    grid = (grid[0] * grid[1],) if kernel is grouped_kernel else grid
    out = torch.empty(m, n, dtype=torch.int32 if a.dtype == torch.int8 else a.dtype)
    peers = {"openblas": lambda: a.float().numpy() @ b.float().numpy()}
    if a.dtype != torch.float16:  # torch has no usable float16 product on most CPUs
        peers["eager"] = lambda: (torch._int_mm if a.dtype == torch.int8 else torch.mm)(a, b)
    return launcher(kernel, grid, [a, b], out, m, n, k, *a.stride(), *b.stride(), *tile), peers


def matmul_nt_f32():
    return matmul(strided_kernel, torch.randn(1000, 1000), torch.randn(1000, 1000).T, (64, 64, 64))


def matmul_tn_bf16():
    return matmul(
        strided_kernel, torch.randn(1024, 1024).bfloat16().T, torch.randn(1024, 1024).bfloat16(), (128, 256, 64)
    )


def matmul_group_f16():
    return matmul(grouped_kernel, torch.randn(1000, 1000).half(), torch.randn(1000, 1000).half(), (128, 128, 32))


def matmul_block_f32():
    return matmul(block_kernel, torch.randn(1000, 1000), torch.randn(1000, 1000), (64, 128, 64))


def matmul_small_f32():
    return matmul(strided_kernel, torch.randn(512, 512), torch.randn(512, 512), (32, 32, 32))


def matmul_int8():
    a, b = torch.randint(-128, 128, (2, 1024, 1024), dtype=torch.int8)
    return matmul(strided_kernel, a, b, (128, 128, 128))


@triton.jit
def attention_kernel(q, k, v, out, S, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head, top_row = tl.program_id(1) * S * D, tl.program_id(0) * BM
    queries = tl.load(tl.make_block_ptr(q + head, (S, D), (D, 1), (top_row, 0), (BM, D), (1, 0)))
    keys = tl.make_block_ptr(k + head, (D, S), (1, D), (0, 0), (D, BN), (0, 1))
    values = tl.make_block_ptr(v + head, (S, D), (D, 1), (0, 0), (BN, D), (1, 0))
    top, total = tl.full((BM,), -float("inf"), tl.float32), tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for _ in range(0, S, BN):
        s = tl.dot(queries, tl.load(keys)) * (scale * 1.4426950408889634)
        new_top = tl.maximum(top, tl.max(s, 1))
        p, fade = tl.exp2(s - new_top[:, None]), tl.exp2(top - new_top)
        total = total * fade + tl.sum(p, 1)
        acc = tl.dot(p.to(v.dtype.element_ty), tl.load(values), acc * fade[:, None])
        top = new_top
        keys, values = tl.advance(keys, (0, BN)), tl.advance(values, (BN, 0))
    result = (acc / total[:, None]).to(out.dtype.element_ty)
    tl.store(tl.make_block_ptr(out + head, (S, D), (D, 1), (top_row, 0), (BM, D), (1, 0)), result)


def attention_bf16():
    q, k, v = (torch.randn(1, 4, 1024, 128).bfloat16() for _ in range(3))
    v += 1  # keeps the averages away from zero, where bfloat16 weights leave no digits to compare
    launch = launcher(attention_kernel, (8, 4), [q, k, v], torch.empty_like(q), 1024, 128**-0.5, 128, 128, 64)
    return launch, {"eager": lambda: F.scaled_dot_product_attention(q, k, v)}


CASES = [
    matmul_nt_f32,
    matmul_tn_bf16,
    matmul_group_f16,
    matmul_block_f32,
    matmul_small_f32,
    matmul_int8,
    attention_bf16,
]
