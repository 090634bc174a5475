"""Counting the values of a tile."""

import pytest
import torch
from kit import check, ints, npu_only


@pytest.mark.parametrize(("size", "bins"), [(8, 32), (1024, 2), (512, 64), (100, 7)])
def test_histogram(size, bins):
    x = ints(1, 0, bins, size, dtype=torch.int32)
    keep = torch.arange(size) % 3 != 0
    cases = {
        f"tl.histogram(x, {bins})": x.bincount(minlength=bins).int(),
        f"tl.histogram(x, {bins}, mask=tl.arange(0, {size}) % 3 != 0)": x[keep].bincount(minlength=bins).int(),
    }
    check(cases, x=x)


@npu_only
def test_values_without_a_bin_are_dropped():
    x = ints(2, -40, 80, 256, dtype=torch.int32)
    x[:2] = torch.tensor([2**31 - 1, -(2**31)])
    check({"tl.histogram(x, 32)": x[(x >= 0) & (x < 32)].bincount(minlength=32).int()}, x=x)
