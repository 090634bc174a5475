"""Operations that move elements, at odd sizes and every rank."""

import itertools
import math

import pytest
import torch
import triton
import triton.language as tl
from kit import any_bits, check, dev, each_dtype, each_shape, ints, npu_only, same

WIDTHS = [torch.int8, torch.float16, torch.float32, torch.int64]


def counting(*shape):
    return torch.arange(math.prod(shape), dtype=torch.int32).reshape(shape)


@each_shape(
    *[(n,) for n in (1, 2, 3, 7, 15, 17, 63, 65, 100, 1000, 4099)],
    *[
        (1, 1),
        (1, 37),
        (37, 1),
        (3, 5),
        (33, 17),
        (64, 2),
        (5, 1, 9),
        (2, 3, 4, 5),
        (2, 2, 4, 2, 8),
        (3, 1, 2, 3, 1, 2, 5),
    ],
)
def test_any_size_and_rank(shape):
    x, b = counting(*shape), any_bits(1, *shape, dtype=torch.int8)
    check({"x * 3 + b": x * 3 + b, "x.to(tl.float16)": x.half(), "b > 0": b > 0, "tl.sum(x)": x.sum().int()}, x=x, b=b)


@each_dtype(WIDTHS)
@each_shape((2, 4), (16, 16), (32, 64), (5, 19), (33, 47))
def test_transpose(shape, dtype):
    x, y = ints(2, -50, 50, *shape, dtype=dtype), ints(3, -50, 50, *shape[::-1], dtype=dtype)
    check({"tl.trans(x)": x.T, "(x + x).T + y": 2 * x.T + y, "(x > 0).T": x.T > 0}, x=x, y=y)


@each_shape((2, 4, 16), (3, 17, 5), (2, 4, 2, 8))
def test_every_permutation(shape):
    x = counting(*shape)
    check({f"tl.permute(x, {order})": x.permute(order) for order in itertools.permutations(range(len(shape)))}, x=x)


@pytest.mark.parametrize(
    ("old", "new"),
    [((64,), (4, 16)), ((8, 32), (32, 8)), ((6, 10), (4, 15)), ((3, 5, 7), (21, 5)), ((4, 1, 8), (2, 2, 2, 4))],
)
def test_reshape_keeps_row_major_order(old, new):
    x, y = counting(*old), counting(*new) * 1000
    back = tuple(reversed(range(len(old))))
    cases = {
        f"x.reshape({new}) + y": x.reshape(new) + y,
        f"x.permute({back}).reshape({new})": x.permute(back).reshape(new),
        f"tl.sum(x.reshape({new}), 1)": x.reshape(new).sum(1).int(),
        f"(x % 3 == 0).reshape({new})": x.reshape(new) % 3 == 0,
        "tl.ravel(y)": y.ravel(),
    }
    check(cases, x=x, y=y)


@each_shape((4, 8, 32), (3, 5, 7))
def test_broadcast_along_any_axes(shape):
    full = counting(*shape)
    tiles, cases = {"x": full}, {}
    for i, kept in enumerate(itertools.product([False, True], repeat=3)):
        part = tiles[f"p{i}"] = ints(i, -99, 99, *(n if k else 1 for n, k in zip(shape, kept, strict=True))).int()
        cases[f"x * p{i}"] = full * part
        cases[f"tl.ravel(tl.broadcast_to(p{i}, {shape}))"] = part.expand(shape).ravel()
    check(cases, **tiles)


def test_new_axes_and_outer_products():
    r, c = ints(4, -9, 9, 8), ints(5, -9, 9, 32)
    cases = {
        "r[:, None] * c[None, :]": r[:, None] * c,
        "tl.expand_dims(c, (0, 2))": c[None, :, None],
        "r[:, None, None] - r[None, None, :] + c[None, :, None]": r[:, None, None] - r + c[:, None],
        "tl.where(r[:, None] > 0, c[None, :], 1.0)": torch.where(r[:, None] > 0, c, 1.0),
        "tl.full((2, 8), 2.5, tl.float32) + tl.zeros_like(r)[None, :]": torch.full((2, 8), 2.5),
        "tl.arange(5, 13)": torch.arange(5, 13, dtype=torch.int32),
    }
    check(cases, r=r, c=c)


@each_dtype([torch.int8, torch.bfloat16, torch.float32])
@each_shape((32,), (4, 16), (3, 21))
def test_join_split_and_interleave(shape, dtype):
    x, y = ints(6, -50, 50, *shape, dtype=dtype), ints(7, -50, 50, *shape, dtype=dtype)
    pair = torch.stack([x, y], -1)
    cases = {"tl.join(x, y)": pair, "tl.interleave(x, y)": pair.flatten(-2), "tl.split(pair)[0]": x}
    cases |= {"tl.split(pair + pair)[1]": y + y, "tl.split(tl.join(x, y))[1]": y}
    cases["tl.join(tl.join(x, y), pair)"] = torch.stack([pair, pair], -1)
    check(cases, x=x, y=y, pair=pair)


def test_join_and_split_of_scalars():
    pair = torch.tensor([3.0, 4.0])
    check({"tl.split(pair)[1]": pair[1], "tl.join(s, s + 1)": pair}, pair=pair, s=pair[0])


def test_cat_holds_both_operands():
    x, y = counting(16), counting(16) + 100
    check({"tl.sort(tl.cat(y, x, can_reorder=True))": torch.cat([x, y])}, x=x, y=y)


@each_shape((64,), (4, 16), (2, 4, 8), (7,), (5, 19))
def test_flip(shape):
    x = counting(*shape).float()
    cases = {f"tl.flip(x, {axis})": x.flip(axis) for axis in range(len(shape))}
    check({**cases, "x - tl.flip(x * 2, 0)": x - 2 * x.flip(0)}, x=x)


@pytest.mark.parametrize(
    ("source", "picked", "axis"),
    [((16,), (64,), 0), ((8, 32), (8, 4), 1), ((8, 32), (16, 32), 0), ((5, 7), (5, 19), 1), ((2, 4, 8), (2, 2, 8), 1)],
)
@each_dtype([torch.float16, torch.float32])
def test_gather_within_a_tile(source, picked, axis, dtype):
    x, i = ints(8, -99, 99, *source, dtype=dtype), ints(9, 0, source[axis], *picked, dtype=torch.int32)
    want = x.gather(axis, i.long())
    check({f"tl.gather(x, i, {axis})": want, f"tl.gather(x + x, i.to(tl.int64), {axis})": want + want}, x=x, i=i)


@triton.jit
def reverse_whole(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    v = tl.load(x + i)
    tl.store(out + (N - 1 - i), v - tl.min(v, 0))


@npu_only
def test_a_tile_of_millions_of_elements():
    x = ints(10, 5, 1000, 3_000_001)
    out = dev(torch.zeros_like(x))
    reverse_whole[(1,)](dev(x), out, N=len(x))
    same(out, x.flip(0) - 5)
