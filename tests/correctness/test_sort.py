"""Sorting and selection within a tile."""

import numpy as np
import torch
from kit import any_bits, check, each_dtype, each_shape, ints, normal


@each_shape((2,), (64,), (512,), (4, 32), (2, 2, 8), (1,), (37,), (5, 21))
def test_sort(shape):
    x = normal(1, *shape)
    x.view(-1)[::5] = float("inf")
    x.view(-1)[1::7] = -float("inf")
    check({"tl.sort(x)": x.sort().values, "tl.sort(x, descending=True)": x.sort(descending=True).values}, x=x)


@each_dtype([torch.int8, torch.uint8, torch.int16, torch.int32, torch.uint32, torch.int64])
def test_integers_sort_by_their_own_sign(dtype):
    x = any_bits(2, 4, 32, dtype=dtype)
    check({"tl.sort(x)": np.sort(x.numpy())}, x=x)


@each_dtype([torch.float16, torch.bfloat16, torch.float64])
def test_other_floats(dtype):
    x = normal(3, 4, 32, dtype=dtype)
    check({"tl.sort(x)": x.sort().values}, x=x)


@each_shape((64,), (4, 32))
def test_topk(shape):
    x = ints(4, -20, 20, *shape)
    check({f"tl.topk(x, {k})": x.topk(k).values for k in (2, 8)}, x=x)
