"""Block pointers and tensor descriptors at the edges of their tensor."""

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, each_dtype, ints, needs_any_size, npu_only, same

CORNERS = [(0, 0), (3, 5), (9, 20), (-2, -3), (12, 0), (0, 30), (-8, 4)]


def padded_window(x, corner, tile, limits, fill):
    """The window at `corner` of the tensor that starts at x[16, 16]; `fill` stands outside `limits`."""
    r, c = corner[0] + torch.arange(tile[0])[:, None], corner[1] + torch.arange(tile[1])[None, :]
    inside = torch.ones(tile, dtype=torch.bool)
    for index, limit in zip((r, c), limits, strict=True):
        if limit is not None:
            inside &= (index >= 0) & (index < limit)
    return torch.where(inside, x[16 + r, 16 + c], fill), (16 + r, 16 + c)


@triton.jit(do_not_specialize=["top", "left"])
def window(x, seen, top, left, R: tl.constexpr, C: tl.constexpr, CHECK: tl.constexpr, PAD: tl.constexpr):
    block = tl.make_block_ptr(x + 16 * 64 + 16, (11, 27), (64, 1), (top, left), (R, C), (1, 0))
    v = tl.load(block, boundary_check=CHECK, padding_option=PAD)
    tl.store(tl.make_block_ptr(seen, (R, C), (C, 1), (0, 0), (R, C), (1, 0)), v)
    tl.store(block, -v, boundary_check=CHECK)


@pytest.mark.parametrize("checked", [(0,), (1,), (0, 1)], ids=str)
@pytest.mark.parametrize(("tile", "pad"), [((4, 16), "zero"), ((8, 8), "nan"), ((3, 10), "zero")], ids=str)
def test_only_checked_axes_are_bounded(checked, tile, pad):
    needs_any_size(*tile)
    limits = [limit if axis in checked else None for axis, limit in enumerate((11, 27))]
    for corner in CORNERS:
        start = ints(1, 1, 99, 40, 64)
        x, seen = dev(start), dev(torch.zeros(tile))
        window[(1,)](x, seen, *corner, *tile, checked, pad)
        want, at = padded_window(start, corner, tile, limits, 0.0 if pad == "zero" else float("nan"))
        same(seen, want, f"{corner=}")
        start[at] = torch.where(want > 0, -want, start[at])
        same(x, start, f"{corner=}")


@triton.jit
def zigzag(x, out, steps):
    block = tl.make_block_ptr(x, (21, 13), (1, 21), (0, 8), (8, 4), (0, 1))
    total = tl.zeros((8, 4), tl.float32)
    for s in range(steps):
        total += tl.load(block, boundary_check=(0, 1), padding_option="zero")
        block = tl.advance(block, (5, -3))
        if s % 2 == 0:
            block = tl.advance(block, (0, 6))
    tl.store(tl.make_block_ptr(out, (8, 4), (4, 1), (0, 0), (8, 4), (1, 0)), total)


def test_a_column_major_block_advanced_in_a_branch_inside_a_loop():
    x, out = ints(2, 1, 99, 13, 21), dev(torch.zeros(8, 4))
    zigzag[(1,)](dev(x), out, 5)
    padded = torch.nn.functional.pad(x.T, (0, 20, 0, 20))
    same(out, sum(padded[5 * s : 5 * s + 8, left : left + 4] for s, left in enumerate([8, 11, 8, 11, 8])))


@triton.jit
def copy_tiles(x, out, rows, cols, R: tl.constexpr, C: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [rows, cols], [48, 1], [R, C])
    target = tl.make_tensor_descriptor(out, [rows + 2, cols + 3], [48, 1], [R, C])
    corner = [tl.program_id(0) * R, tl.program_id(1) * C]
    target.store(corner, source.load(corner) + 1)


@npu_only
@each_dtype([torch.int8, torch.bfloat16, torch.float32])
def test_descriptors_pad_loads_and_clip_stores(dtype):
    x, want = ints(3, 1, 99, 24, 48, dtype=dtype), torch.zeros(24, 48, dtype=dtype)
    out = dev(want)
    copy_tiles[(3, 3)](dev(x), out, 19, 37, R=8, C=16)
    want[:21, :40] = 1
    want[:19, :37] += x[:19, :37]
    same(out, want)
