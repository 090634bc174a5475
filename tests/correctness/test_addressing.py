"""Strides, wrapped offsets, gathers, scatters and pointers as values."""

import itertools

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from kit import dev, each_dtype, ints, jit, needs_any_size, npu_only, same

WIDTHS = [torch.int8, torch.float16, torch.float32, torch.int64]
READ_AT = """
def kernel(x, out, s, n):
    r = tl.arange(0, 8)[:, None]
    c = tl.arange(0, 32)[None, :]
    i = r * 32 + c
    tl.store(out + i, tl.load(x + 4096 + ({offset}) + i * 0))
"""
OFFSETS = [
    "r * s + c",
    "r + c * s",
    "-r * 32 - c",
    "r * n - c * s",
    "c",
    "r * s",
    "s",
    "r * c",
    "r * 64 + c * 2 + 1",
    "r * 40 + (c + s) % n",
    "(r + s) % n * 40 + c",
    "(i + s) % n",
    "(i + s) // n * 50 + (i + s) % n",
    "i % 5 * 49 + i // 5 % 7 * 7 + i // 35",
    "r * 32 + c // 2",
    "r * 32 + (c ^ 1)",
    "r * 32 + (c + 16) % 32",
    "(r << 6) + (c >> 1) + (c & 3)",
    "r * 32 + tl.minimum(c, n)",
    "tl.maximum(r - 2, 0) * s + tl.abs(c - n)",
    "tl.where(c < n, i, -i)",
    "tl.where(s > 0, i, 2 * i)",
    "(i * 3).to(tl.int8)",
    "(i + 100).to(tl.uint8).to(tl.int32)",
    "r.to(tl.int64) * s + c",
]


class Truncating(np.ndarray):
    """Integers with the division of Triton, which rounds towards zero."""

    def to(self, dtype):
        return self.astype(dtype).astype(np.int64)

    def __mod__(self, other):
        return np.fmod(self, other)

    def __floordiv__(self, other):
        return np.floor_divide(self - self % other, other)


@pytest.mark.parametrize("offset", OFFSETS)
def test_offsets_of_every_form(offset):
    kernel = jit(READ_AT.format(offset=offset), do_not_specialize=["s", "n"])
    x = torch.arange(32768, dtype=torch.int32)
    r, c = (index.view(Truncating) for index in np.indices((8, 32)))
    for s, n in [(37, 5), (1, 32), (0, 19), (-1, 100), (-45, 7), (3, 1), (30, 300)]:
        out = dev(torch.zeros(8, 32, dtype=torch.int32))
        kernel[(1,)](dev(x), out, s, n)
        want = 4096 + eval(offset, {"tl": np, "r": r, "c": c, "i": r * 32 + c, "s": s, "n": n})
        same(out, np.broadcast_to(want, (8, 32)).astype(np.int32), f"{s=} {n=}")


@triton.jit
def restride(x, out, x_r, x_c, out_r, out_c, rows, cols, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    inside = (r < rows) & (c < cols)
    tl.store(out + r * out_r + c * out_c, tl.load(x + r * x_r + c * x_c, mask=inside), mask=inside)


@each_dtype(WIDTHS)
def test_every_pair_of_layouts(dtype):
    x = ints(1, 1, 100, 4096, dtype=dtype)
    r, c = torch.arange(13)[:, None], torch.arange(27)[None, :]
    layouts = [(27, 1), (1, 13), (-27, -1), (90, 3), (-1, 15)]
    for (x_r, x_c), (out_r, out_c) in itertools.product([*layouts, (0, 1), (5, 0)], layouts):
        want = torch.zeros_like(x)
        out = dev(want)
        restride[(1,)](dev(x)[2048:], out[2048:], x_r, x_c, out_r, out_c, 13, 27, R=16, C=32)
        want[2048 + r * out_r + c * out_c] = x[2048 + r * x_r + c * x_c]
        same(out, want, f"from {x_r, x_c} to {out_r, out_c}")


@triton.jit
def shuffle(x, index, gathered, scattered, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = tl.load(index + i, mask=i < n)
    tl.store(gathered + i, tl.load(x + at, mask=i < n), mask=i < n)
    tl.store(scattered + at, tl.load(x + i, mask=i < n), mask=i < n)


@each_dtype(WIDTHS)
@pytest.mark.parametrize("index_type", [torch.int16, torch.int32, torch.int64], ids=str)
def test_gather_and_scatter(dtype, index_type):
    x, order = ints(2, -99, 99, 201, dtype=dtype), ints(3, 0, 9999, 201).argsort()
    gathered, scattered = dev(torch.zeros_like(x)), dev(torch.zeros_like(x))
    shuffle[(4,)](dev(x), dev(order.to(index_type)), gathered, scattered, 201, BLOCK=64)
    same(gathered, x[order])
    same(scattered, x[order.argsort()])


@triton.jit
def move_rows(table, source, target, out, width, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.arange(0, R), tl.arange(0, C)[None, :]
    src, dst = tl.load(source + r)[:, None], tl.load(target + r)[:, None]
    rows = tl.load(table + src * width + c, mask=(src >= 0) & (c < width), other=-1.0)
    tl.store(out + dst * width + c, rows, mask=c < width)


@pytest.mark.parametrize(("rows", "cols"), [(16, 64), (7, 50)])
def test_rows_chosen_by_loaded_indices(rows, cols):
    needs_any_size(rows, cols)
    table, source = ints(4, 0, 99, 30, 45), ints(5, -5, 30, rows, dtype=torch.int64)
    target, out = ints(6, 0, 999, rows).argsort(), dev(torch.zeros(rows, 45))
    move_rows[(1,)](dev(table), dev(source), dev(target), out, 45, rows, cols)
    same(out[target.to(out.device)], torch.where(source[:, None] >= 0, table[source], -1))


@triton.jit
def through_pointers(table, a, b, out, N: tl.constexpr):
    i = tl.arange(0, N)
    kind: tl.constexpr = tl.pointer_type(tl.float32)
    tl.store(out + i, tl.load(tl.load(table + 1).to(kind) + i))
    tl.store(out + N + i, tl.load(tl.load(table + i % 2).to(kind) + i))
    tl.store(out + 2 * N + i, tl.load(tl.where(i % 2 == 0, a + i, b + i)))
    tl.store(out + 3 * N + i, tl.load(((a + i).to(tl.int64) + 4).to(kind)))
    tl.store(out + 4 * N + i, tl.load((a + 1).to(tl.pointer_type(tl.uint8)) + i))
    tl.store(out + 5 * N + i, tl.load((a + i).to(tl.pointer_type(tl.int16)) + 1))


def test_pointers_are_values():
    a, b = ints(7, 1, 99, 33), ints(8, 1, 99, 33)
    on_a, on_b, out = dev(a), dev(b), dev(torch.zeros(6, 32))
    through_pointers[(1,)](dev(torch.tensor([on_a.data_ptr(), on_b.data_ptr()])), on_a, on_b, out, N=32)
    mixed = torch.where(torch.arange(33) % 2 == 0, a, b)
    rows = [b, mixed, mixed, a[1:], a[1:].view(torch.uint8), a.view(torch.int16)[1::2]]
    same(out, torch.stack([row[:32].float() for row in rows]))


@triton.jit
def reshaped_pointers(x, out, n):
    i = tl.arange(0, 64)
    at = tl.arange(0, 16)[:, None] * 4 + tl.arange(0, 4)[None, :]
    tl.store(out + at, tl.load((x + i).reshape(4, 16).T, mask=(i < n).reshape(4, 16).T, other=0.0))
    tl.store(out + 64 + i, tl.load((x + at).T.reshape(64)))


def test_pointer_tiles_can_be_reshaped_and_transposed():
    x, out = ints(9, 1, 99, 64), dev(torch.zeros(128))
    reshaped_pointers[(1,)](dev(x), out, 41)
    same(out, torch.cat([(x * (torch.arange(64) < 41)).reshape(4, 16).T.ravel(), x.reshape(16, 4).T.ravel()]))


@triton.jit
def far_rows(x, out, pitch):
    r, c = tl.arange(0, 4)[:, None], tl.arange(0, 16)[None, :]
    p = x + c
    for row in range(4):
        tl.store(p, (c + row).to(tl.int8))
        p += pitch
    tl.debug_barrier()
    tl.store(out + r * 16 + c, tl.load(x + r.to(tl.int64) * pitch + c))


@npu_only
def test_offsets_add_up_past_32_bits():
    pitch = 2**31 - 64
    x, out = torch.empty(3 * pitch + 16, dtype=torch.int8, device="npu"), dev(torch.zeros(4, 16, dtype=torch.int8))
    far_rows[(1,)](x, out, pitch)
    want = (torch.arange(4)[:, None] + torch.arange(16)).to(torch.int8)
    same(out, want)
    same(x[-16:], want[3])
