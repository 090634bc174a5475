"""What triton_dist offers without a heap: tile orders, and refusals at the kernel's line."""

import itertools

import pytest
import torch
import triton
import triton.language as tl
import triton_dist
import triton_dist.language as dl
from triton_dist.language.extra import libshmem_device as device
from triton_dist.language.extra.ascend.algorithm import dist_swizzle2d_Nz, gemm_swizzle2d_Nz


@triton_dist.jit
def walk_product(out, rows, columns, band):
    row, column = gemm_swizzle2d_Nz(tl.program_id(0), rows, columns, 16, 32, band)
    tl.store(out + 2 * tl.program_id(0), row)
    tl.store(out + 2 * tl.program_id(0) + 1, column)


@triton.jit
def walk_ranks(out, ranks, rows, columns, split):
    step = dist_swizzle2d_Nz(tl.program_id(0), ranks, rows, columns, 16, 32, split)
    for part in tl.static_range(5):
        tl.store(out + 5 * tl.program_id(0) + part, step[part])


def walk(kernel, steps, parts, *args):
    out = torch.empty(steps, parts, dtype=torch.int32, device="npu")
    kernel[(steps,)](out, *args)
    return [tuple(step) for step in out.tolist()]


@pytest.mark.parametrize(("rows", "columns", "band"), [(3, 8, 3), (4, 2, 7), (1, 6, 2), (2, 3, 1)])
def test_the_product_order_snakes_through_bands(rows, columns, band):
    wanted = [
        (row, column)
        for index, left in enumerate(range(0, columns, band))
        for row in range(rows)[:: -1 if index % 2 else 1]
        for column in range(left, min(left + band, columns))
    ]
    assert walk(walk_product, rows * columns, 2, rows * 16 - 5, columns * 32 - 1, band) == wanted


@pytest.mark.parametrize(("ranks", "split"), [(2, 1), (3, 1), (4, 2), (8, 4), (5, 2), (2, 3)])
def test_the_rank_order_pairs_each_tile_with_each_rank_once(ranks, split):
    tiles = list(itertools.product(enumerate([16, 16, 3]), enumerate([32, 7])))
    wanted = [
        (row, column, (sweep + index) % ranks, height, width)
        for sweep in range(ranks)
        for index, ((row, height), (column, width)) in enumerate(tiles)
    ]
    got = walk(walk_ranks, len(wanted), 5, ranks, 35, 39, split)
    assert got == wanted if split == 1 else sorted(got) == sorted(wanted)


@triton.jit
def misuse(ints, floats, CASE: tl.constexpr):
    if CASE == 0:
        dl.symm_at(ints + tl.arange(0, 2), 0)
    elif CASE == 1:
        dl.notify(floats, 0)
    elif CASE == 2:
        dl.notify(ints, 0, sig_op="or")
    elif CASE == 3:
        device.signal_wait_until(ints, 6, 0)
    elif CASE == 4:
        device.putmem(ints, ints, 4, 0.5)
    elif CASE == 5:
        device.atomic_op(floats, 1, 0, device.ACLSHMEM_AMO_XOR)
    elif CASE == 6:
        dl.extern_call("libshmem_device", "", [], None, is_pure=True)
    else:
        device.putmem_warp(ints, ints, 4, 0)


CAUSES = [
    "ptr must be one pointer",
    "ptr must point to 32-bit or 64-bit integers",
    "sig_op must be one of",
    r"cmp_ must be one of EQ \(0\).*got 6",
    "pe must be one integer, got 0.5",
    "an atomic XOR needs integers",
    "cannot link code built for the chip",
    "does not provide .*putmem_warp",
]


@pytest.mark.parametrize(("case", "cause"), list(enumerate(CAUSES)))
def test_misuse_is_refused_at_its_line(case, cause):
    with pytest.raises(triton.CompilationError, match=cause) as refusal:
        misuse[(1,)](torch.zeros(2, dtype=torch.int32).npu(), torch.zeros(2).npu(), case)
    assert f"test_language.py:{misuse.fn.__code__.co_firstlineno + 3 + 2 * case}" in str(refusal.value)
