"""Slices, elements, and data moved through a tile of indices."""

import pytest
import torch
import triton
import triton.language as tl
import triton.language.extra.cann.extension as al
from kit import check, dev, each_dtype, ints, jit, same


@each_dtype([torch.float32, torch.bfloat16, torch.int8, torch.int64])
def test_slices_and_elements(dtype):
    x, y = ints(1, -99, 99, 5, 19, dtype=dtype), ints(2, -99, 99, 2, 6, dtype=dtype)
    pasted = x.clone()
    pasted[1:4:2, 3:19:3] = y
    wanted = {
        "tl.extract_slice(x, (1, 2), (3, 17), (1, 1))": x[1:4, 2:],
        "tl.extract_slice(x, [i, 0], [2, 7], [1, 3])": x[3:5, ::3],
        "tl.insert_slice(x, y, (1, i), (2, 6), (2, 3))": pasted,
        "x": x,
        "tl.get_element(x, (i, 18))": x[3, 18],
        "x.get_element((0, i))": x[0, 3],
        "tl.cat(y, tl.extract_slice(x, (0, 0), (2, 3), (1, 1)), dim=1)": torch.cat([y, x[:2, :3]], 1),
    }
    check(wanted, x=x, y=y, i=torch.tensor(3, dtype=torch.int32))


def test_a_tile_is_filled_row_by_row_in_a_parallel_loop():
    @triton.jit
    def take_rows(x, rows, out, N: tl.constexpr, D: tl.constexpr):
        chosen = tl.load(rows + tl.arange(0, N))
        tile = tl.zeros((N, D), tl.float32)
        for i in al.parallel(0, N, bind_sub_block=True):
            row = tl.load(x + al.get_element(chosen, (i,)) * D + tl.arange(0, D))
            tile = al.insert_slice(tile, row[None, :], offsets=(i, 0), sizes=(1, D), strides=(1, 1))
        tl.store(out + tl.arange(0, N)[:, None] * D + tl.arange(0, D), tile)

    x, rows, out = ints(3, 0, 99, 9, 21), torch.tensor([8, 0, 3, 3, 5]), dev(torch.zeros(5, 21))
    take_rows[(1,)](dev(x), dev(rows), out, 5, 21)
    same(out, x[rows])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("tl.extract_slice(x, (2,), (3,), (2,))", "3 elements from 2 in steps of 2 leave a tile of shape"),
        ("tl.extract_slice(x, (0, 0), (1, 1), (1, 1))", "needs 1 offsets"),
        ("tl.insert_slice(x, x, (0,), (3,), (1,))", r"for a slice of type int32\[3\]"),
        ("tl.get_element(x, (6,))", "leave a tile"),
        ("tl.topk(x, 7)", "k from 1 to 6"),
    ],
)
def test_a_slice_outside_its_tile_is_refused(call, message):
    with pytest.raises(triton.CompilationError, match=message):
        jit(f"def kernel():\n    x = tl.arange(0, 6)\n    {call}\n").warmup(grid=(1,))


@triton.jit
def grid_of(R: tl.constexpr, C: tl.constexpr):
    return tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :]


def test_gather_and_scatter_by_element_skip_indices_past_the_boundary():
    @triton.jit
    def kernel(src, index, gathered, scattered):
        chosen = tl.load(index + grid_of(2, 3))
        values = al.gather_out_to_ub(src, chosen, 4, 0, (3, 1), (2, 3), (0, 0), other=-1)
        tl.store(gathered + grid_of(2, 3), values)
        al.scatter_ub_to_out(scattered, values, chosen, 4, 0, (3, 1), (2, 3), (0, 0))

    gathered, scattered = dev(torch.zeros(2, 3)), dev(torch.zeros(4, 3))
    kernel[(1,)](dev(torch.arange(1.0, 13)), dev(torch.tensor([[3, 0, 4], [1, 2, 0]])), gathered, scattered)
    same(gathered, torch.tensor([[10.0, 2, -1], [4, 8, 3]]))
    same(scattered, torch.tensor([[0.0, 2, 3], [4, 0, 0], [0, 8, 0], [10, 0, 0]]))


def test_whole_slices_are_selected_and_put_by_index():
    @triton.jit
    def kernel(src, index, out):
        chosen = tl.load(index + tl.arange(0, 3))
        rows = al.index_select_simd(src, 0, chosen, (6, 5), (-1, 2), (-1, 4))
        al.index_put(out, chosen, rows + 100, 0, 5, (3, 4), (0, 1), (4, 1))

    x, out, wanted = ints(4, 0, 50, 6, 5), dev(torch.zeros(6, 4)), torch.zeros(6, 4)
    kernel[(1,)](dev(x), dev(torch.tensor([4, 5, 1])), out)
    wanted[[4, 1], 1:] = x[[4, 1], 2:] + 100
    same(out, wanted)
