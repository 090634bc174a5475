"""Cases for families.py that move data or work element by element."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from launcher import launcher
from yardstick import eager_and_compiled


@triton.jit
def rotary_half_kernel(x, cos, sin, out, HEADS: tl.constexpr, HALF: tl.constexpr):
    token, d = tl.program_id(0), tl.arange(0, HALF)[None, :]
    at = (token * HEADS + tl.arange(0, HEADS)[:, None]) * 2 * HALF + d
    c, s = tl.load(cos + token * HALF + d), tl.load(sin + token * HALF + d)
    low, high = tl.load(x + at).to(tl.float32), tl.load(x + at + HALF).to(tl.float32)
    tl.store(out + at, low * c - high * s)
    tl.store(out + at + HALF, high * c + low * s)


@triton.jit
def rotary_strided_kernel(x, cos, sin, out, HEADS: tl.constexpr, HALF: tl.constexpr):
    token, d = tl.program_id(0), tl.arange(0, HALF)[None, :]
    at = (token * HEADS + tl.arange(0, HEADS)[:, None]) * 2 * HALF + 2 * d
    c, s = tl.load(cos + token * HALF + d), tl.load(sin + token * HALF + d)
    even, odd = tl.load(x + at).to(tl.float32), tl.load(x + at + 1).to(tl.float32)
    tl.store(out + at, even * c - odd * s)
    tl.store(out + at + 1, odd * c + even * s)


@triton.jit
def rotary_split_kernel(x, cos, sin, out, HEADS: tl.constexpr, HALF: tl.constexpr):
    token, d = tl.program_id(0), tl.arange(0, HALF)[None, :]
    at = (token * HEADS + tl.arange(0, HEADS)[:, None]) * 2 * HALF + tl.arange(0, 2 * HALF)[None, :]
    c, s = tl.load(cos + token * HALF + d), tl.load(sin + token * HALF + d)
    even, odd = tl.split(tl.load(x + at).to(tl.float32).reshape(HEADS, HALF, 2))
    tl.store(out + at, tl.interleave(even * c - odd * s, odd * c + even * s))


def rotary(kernel, dtype, interleaved):
    x, angle = torch.randn(1024, 32, 128).to(dtype), torch.randn(1024, 1, 64)
    inputs = x, angle.cos(), angle.sin()

    def peer(x, c, s):
        a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
        parts = [(a * c - b * s).to(x.dtype), (b * c + a * s).to(x.dtype)]
        return torch.stack(parts, -1).flatten(-2) if interleaved else torch.cat(parts, -1)

    return launcher(kernel, (1024,), inputs, torch.empty_like(x), 32, 64), eager_and_compiled(peer, *inputs)


def rotary_half_bf16():
    return rotary(rotary_half_kernel, torch.bfloat16, interleaved=False)


def rotary_stride_f32():
    return rotary(rotary_strided_kernel, torch.float32, interleaved=True)


def rotary_split_f16():
    return rotary(rotary_split_kernel, torch.float16, interleaved=True)


@triton.jit
def transpose_kernel(x, out, rows, cols, TILE: tl.constexpr, IN_TILE: tl.constexpr):
    r = tl.program_id(0) * TILE + tl.arange(0, TILE)
    c = tl.program_id(1) * TILE + tl.arange(0, TILE)
    inside = (r[:, None] < rows) & (c[None, :] < cols)
    v = tl.load(x + r[:, None] * cols + c[None, :], mask=inside)
    if IN_TILE:
        tl.store(out + c[:, None] * rows + r[None, :], v.T, mask=(c[:, None] < cols) & (r[None, :] < rows))
    else:
        tl.store(out + c[None, :] * rows + r[:, None], v, mask=inside)


def transpose(dtype, tile, in_tile):
    x = torch.randn(2000, 1500).to(dtype)
    grid = (triton.cdiv(2000, tile), triton.cdiv(1500, tile))
    launch = launcher(transpose_kernel, grid, [x], x.new_empty(1500, 2000), 2000, 1500, tile, in_tile)
    return launch, eager_and_compiled(lambda x: x.T.contiguous(), x)


def transpose_f32():
    return transpose(torch.float32, 32, in_tile=False)


def transpose_f16():
    return transpose(torch.float16, 64, in_tile=True)


@triton.jit
def embedding_kernel(table, ids, out, n, width, ROWS: tl.constexpr, COLS: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    c = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    inside = (r[:, None] < n) & (c < width)
    row = tl.load(ids + r, mask=r < n, other=0)
    tl.store(out + r[:, None] * width + c, tl.load(table + row[:, None] * width + c, mask=inside), mask=inside)


def embedding_f32():
    table, ids = torch.randn(32000, 576), torch.randint(32000, (4100,))
    launch = launcher(embedding_kernel, (129, 5), [table, ids], torch.empty(4100, 576), 4100, 576, 32, 128)
    return launch, eager_and_compiled(F.embedding, ids, table)


@triton.jit
def take_kernel(x, index, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + tl.load(index + i, mask=i < n), mask=i < n), mask=i < n)


def gather_f32():
    x, index = torch.randn(100_000), torch.randint(100_000, (2_000_000,))
    launch = launcher(take_kernel, (1954,), [x, index], torch.empty(len(index)), len(index), 1024)
    return launch, eager_and_compiled(lambda x, index: x.gather(0, index), x, index)


@triton.jit
def bias_gelu_kernel(x, bias, out, n, cols, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n) + tl.load(bias + i % cols, mask=i < n)
    tl.store(out + i, 0.5 * v * (1 + tl.erf(v * 0.7071067811865476)), mask=i < n)


def bias_gelu_f32():
    x, bias = torch.randn(1024, 3000), torch.randn(3000)
    launch = launcher(bias_gelu_kernel, (3000,), [x, bias], torch.empty_like(x), x.numel(), 3000, 1024)
    return launch, eager_and_compiled(lambda x, bias: F.gelu(x + bias), x, bias)


@triton.jit
def gelu_tanh_kernel(x, out, n, BLOCK: tl.constexpr, STEP: tl.constexpr):
    for start in range(0, BLOCK, STEP):
        i = tl.program_id(0) * BLOCK + start + tl.arange(0, STEP)
        v = tl.load(x + i, mask=i < n).to(tl.float32)
        tl.store(out + i, v * tl.sigmoid(1.5957691216 * (v + 0.044715 * v * v * v)), mask=i < n)


def gelu_tanh_bf16():
    x = torch.randn(4_000_000).bfloat16()
    launch = launcher(gelu_tanh_kernel, (123,), [x], torch.empty_like(x), len(x), 32768, 8192)
    return launch, eager_and_compiled(lambda x: F.gelu(x, approximate="tanh"), x)


CASES = [
    rotary_half_bf16,
    rotary_stride_f32,
    rotary_split_f16,
    transpose_f32,
    transpose_f16,
    embedding_f32,
    gather_f32,
    bias_gelu_f32,
    gelu_tanh_bf16,
]
