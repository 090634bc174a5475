"""A lane that is masked off reads `other`, writes nothing and never touches memory."""

import ctypes
import mmap

import pytest
import torch
import triton
import triton.language as tl
from kit import FLOATS, SIGNED, dev, each_dtype, ints, jit, needs_any_size, npu_only, same

MASKED_COPY = """
def kernel(x, loaded, stored, flags, m, n, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)[:, None]
    c = tl.arange(0, C)[None, :]
    at = r * C + c
    flag = tl.load(flags + at)
    mask = {mask}
    tl.store(loaded + at, tl.load(x + at, mask=mask, other=-7))
    tl.store(stored + at, tl.load(x + at) + 1, mask=mask)
"""
MASKS = [
    "(r < m) & (c < n)",
    "(r >= m) & (c > n)",
    "(r <= m) & (n >= c) & (c >= 2)",
    "(c >= m) & (c < n) & (c < 13)",
    "r < m",
    "(r == m) & (c != n)",
    "(r < m) | (c < n)",
    "~((r < m) & (c < n))",
    "(r < m) ^ (c < n)",
    "(c < n) & (m > 2)",
    "(3 * c + 1 < n) & (2 * r >= m)",
    "(n - c > 0) & (m - 2 * r <= 1)",
    "c * m < n",
    "at < m * C + n",
    "r + m >= c",
    "(c % 4 < m) & (c // 4 < n)",
    "(flag > 0) & (c < n)",
]
LIMITS = [(3, 21), (0, 5), (5, 0), (-2, -9), (8, 32), (7, 16), (100, 1000), (2, 31), (-3, 17)]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("rows", "cols"), [(8, 32), (5, 19)])
def test_masks_of_every_form(mask, rows, cols):
    needs_any_size(rows, cols)
    kernel = jit(MASKED_COPY.format(mask=mask), do_not_specialize=["m", "n"])
    x, flag = ints(1, 1, 99, rows, cols), ints(2, 0, 2, rows, cols)
    r, c = torch.arange(rows)[:, None], torch.arange(cols)[None, :]
    for m, n in LIMITS:
        live = eval(mask, {"r": r, "c": c, "at": r * cols + c, "flag": flag, "m": m, "n": n, "C": cols})
        loaded, stored = dev(torch.zeros_like(x)), dev(torch.zeros_like(x))
        kernel[(1,)](dev(x), loaded, stored, dev(flag), m, n, rows, cols)
        same(loaded, torch.where(live, x, -7), f"load at {m=} {n=}")
        same(stored, torch.where(live, x + 1, 0), f"store at {m=} {n=}")


@triton.jit(do_not_specialize=["n"])
def copy_head(x, loaded, stored, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=i.to(x.dtype.element_ty))
    tl.store(loaded + i, v)
    tl.store(stored + i, v, mask=i < n)


@each_dtype([*SIGNED, *FLOATS])
def test_every_tail_length_with_a_tile_as_other(dtype):
    x, i = ints(3, -99, 0, 128, dtype=dtype), torch.arange(128)
    for n in range(130):
        loaded, stored = dev(torch.zeros_like(x)), dev(torch.zeros_like(x))
        copy_head[(1,)](dev(x), loaded, stored, n, BLOCK=128)
        same(loaded, torch.where(i < n, x, i.to(dtype)))
        same(stored, torch.where(i < n, x, 0))


@triton.jit
def paste_box(x, out, a, b, c, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
    i = tl.program_id(0) * A + tl.arange(0, A)[:, None, None]
    j = tl.program_id(1) * B + tl.arange(0, B)[None, :, None]
    k = tl.program_id(2) * C + tl.arange(0, C)[None, None, :]
    inside = (i < a) & (j < b) & (k < c)
    tl.store(out + ((i + 1) * 12 + j + 1) * 40 + k + 1, tl.load(x + (i * b + j) * c + k, mask=inside), mask=inside)


@pytest.mark.parametrize("tile", [(2, 4, 16), (1, 1, 64), (8, 16, 1), (1, 8, 2), (3, 5, 7)])
def test_ragged_3d_tiles_keep_the_border(tile):
    needs_any_size(*tile)
    x, want = ints(4, 1, 99, 5, 9, 35), torch.zeros(8, 12, 40)
    out = dev(want)
    paste_box[tuple(map(triton.cdiv, x.shape, tile))](dev(x), out, *x.shape, *tile)
    want[1:6, 1:10, 1:36] = x
    same(out, want)


@triton.jit
def pick_rows(x, flags, out, cleared, N: tl.constexpr):
    i = tl.arange(0, N)
    at = i[:, None] * N + i[None, :]
    flag = tl.load(flags + i)
    tl.store(out + at, tl.load(x + at, mask=flag[:, None] & flag[None, :], other=0.5))
    tl.store(x + at, 0.0, mask=flag[None, :])
    if tl.load(flags + 1):
        tl.store(cleared + i, flag == 0)


def test_loaded_booleans_mask_rows_columns_and_branches():
    x, flags = ints(5, 1, 99, 16, 16), torch.arange(16) % 3 > 0
    data, out, cleared = dev(x), dev(torch.zeros_like(x)), dev(flags)
    pick_rows[(1,)](data, dev(flags), out, cleared, N=16)
    same(out, torch.where(flags[:, None] & flags, x, 0.5))
    same(data, torch.where(flags, 0, x))
    same(cleared, ~flags)


@triton.jit
def wild_when_masked(x, out, n, far, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.load(x + far + i, mask=i < n - 100, other=1.0) + tl.load(x + far, mask=n < 0, other=2.0)
    total += tl.load(x + tl.where(i % 2 == 0, i, far), mask=i % 2 == 0, other=0.0)
    total += tl.sum(tl.load(x + i[:, None] * far + i[None, :], mask=i[:, None] < n - 4, other=0.0), 0)
    tl.store(out + far + i, total, mask=n < 0)
    tl.store(out + far, 1.0, mask=n < 0)
    tl.store(out + i, total)


def test_masked_lanes_may_point_anywhere():
    x, out = ints(6, 1, 99, 32), dev(torch.zeros(32))
    wild_when_masked[(1,)](dev(x), out, 5, 1 << 44, BLOCK=32)
    same(out, 3 + x + torch.where(torch.arange(32) % 2 == 0, x, 0))


@triton.jit(do_not_specialize=["n"])
def double_strided(address, n, STEP: tl.constexpr, TYPE: tl.constexpr):
    i = tl.arange(0, 128) - 40
    p = address.to(tl.pointer_type(TYPE)) + i * STEP
    inside = (i >= 0) & (i < n)
    tl.store(p, tl.load(p, mask=inside) * 2, mask=inside)


@npu_only
@pytest.mark.parametrize("step", [1, 2, -1])
@pytest.mark.parametrize(
    ("dtype", "kind"), [(torch.int8, tl.int8), (torch.float16, tl.float16), (torch.float32, tl.float32)]
)
def test_data_that_borders_on_unmapped_pages(step, dtype, kind):
    pages = mmap.mmap(-1, 3 * mmap.PAGESIZE)
    whole = torch.frombuffer(pages, dtype=torch.uint8)
    page = whole[mmap.PAGESIZE : 2 * mmap.PAGESIZE].view(dtype)
    for guard in (0, 2):
        assert (
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(whole.data_ptr() + guard * mmap.PAGESIZE), mmap.PAGESIZE, 0) == 0
        )
    for n in (1, 7, 33):
        span = (n - 1) * abs(step)
        for low in (0, len(page) - 1 - span):
            want = torch.ones_like(page)
            page.copy_(want)
            double_strided[(1,)](page[low if step > 0 else low + span :].data_ptr(), n, step, kind)
            want[low : low + span + 1 : abs(step)] = 2
            same(page, want)


WRAPPING = {
    "(5 - i).to(tl.uint32).to(tl.int64) < 10": lambda i: i <= 5,
    "(i - 5).to(tl.uint32).to(tl.int64) < 10": lambda i: (i >= 5) & (i < 15),
    "(i * step + 5).to(tl.uint32).to(tl.int64) < 10": lambda i: i <= 5,
    "(i + 100).to(tl.int8) > 0": lambda i: i < 28,
}


@pytest.mark.parametrize("mask", WRAPPING)
def test_an_index_that_wraps_in_an_unsigned_or_narrow_type(mask):
    out = dev(torch.zeros(64, dtype=torch.int32))
    jit(f"def kernel(out, step):\n    i = tl.arange(0, 64)\n    tl.store(out + i, 1, mask={mask})\n")[(1,)](out, -1)
    same(out, WRAPPING[mask](torch.arange(64)).int())
