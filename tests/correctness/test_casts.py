"""Every element type, and the conversions between them."""

import numpy as np
import pytest
import torch
from kit import FLOAT8, FLOATS, SIGNED, UNSIGNED, any_bits, check, each_dtype, ints, name, npu_only, tl_type

NARROW = [torch.float16, torch.bfloat16, *FLOAT8]
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def every_value(dtype):
    return torch.arange(1 << 8 * dtype.itemsize).to(BITS[dtype.itemsize]).view(dtype)


def around_ties(dtype):
    """Every finite value of `dtype`, every midpoint between two, and the float32 neighbours of those."""
    values = every_value(dtype).double()
    values = values[values.isfinite()].unique()
    middle = ((values[1:] + values[:-1]) / 2).float()
    up = torch.tensor(float("inf"))
    cases = torch.cat([values.float(), middle, middle.nextafter(up), middle.nextafter(-up)])
    return torch.nn.functional.pad(cases, (0, -len(cases) % 4096)).reshape(-1, 4096)


@each_dtype([*SIGNED, *UNSIGNED, *FLOATS, *FLOAT8])
def test_copies_and_bitcasts_keep_every_bit(dtype):
    x = any_bits(1, 256, dtype=dtype)
    bits = BITS[dtype.itemsize]
    cases = {"x": x, f"x.to({tl_type(bits)}, bitcast=True)": x.view(bits)}
    check({**cases, f"b.to({tl_type(dtype)}, bitcast=True)": x}, x=x, b=x.view(bits))


@each_dtype([*SIGNED, *UNSIGNED])
def test_integers_wrap_and_extend_by_their_own_sign(dtype):
    x = any_bits(2, 128, dtype=dtype).numpy()
    x[:4] = [0, 1, np.iinfo(x.dtype).max, np.iinfo(x.dtype).min]
    cases = {f"x.to({tl_type(to)})": x.astype(name(to)) for to in [*SIGNED, *UNSIGNED, torch.float32, torch.float64]}
    check({**cases, "x.to(tl.int1)": x != 0}, x=torch.from_numpy(x))


@each_dtype([torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64])
def test_integers_round_into_half_precision(dtype):
    x = ints(3, -70000, 70000, 512, dtype=dtype)
    check({"x.to(tl.float16)": x.float().half(), "x.to(tl.bfloat16)": x.float().bfloat16()}, x=x)


@each_dtype(FLOATS)
def test_floats_truncate_towards_zero(dtype):
    x = (ints(4, -500, 500, 256) / 4).to(dtype)
    cases = {f"x.to({tl_type(to)})": x.double().trunc().to(to) for to in SIGNED}
    cases |= {f"tl.abs(x).to({tl_type(to)})": x.abs().long().to(to) for to in UNSIGNED}
    check({**cases, "x.to(tl.int1)": x != 0}, x=x)


def test_floats_reach_the_top_half_of_unsigned_types():
    x = np.float32(2**31) + np.arange(16, dtype=np.float32) * 2**26
    wide = x.astype(np.float64) * 2**32
    cases = {"x.to(tl.uint32)": x.astype(np.uint32), "wide.to(tl.uint64)": wide.astype(np.uint64)}
    check(cases, x=torch.from_numpy(x), wide=torch.from_numpy(wide))


def test_booleans_become_zero_and_one():
    x = ints(5, -3, 3, 64)
    check({f"(x > 0).to({tl_type(to)})": (x > 0).to(to) for to in [*SIGNED, *UNSIGNED, *FLOATS]}, x=x)


@each_dtype(NARROW)
def test_widening_is_exact_for_every_value(dtype):
    x = every_value(dtype)
    wider = [torch.float16, torch.bfloat16, torch.float32] if dtype in FLOAT8 else [torch.float32, torch.float64]
    if dtype == torch.float8_e5m2:
        x = torch.where(x.float().isfinite(), x.float(), 0).to(dtype)
    for part in x.reshape(-1, min(len(x), 4096)):
        check({f"x.to({tl_type(to)})": part.float().to(to) for to in wider}, x=part)


@each_dtype(NARROW)
def test_narrowing_rounds_to_nearest_even_at_every_tie(dtype):
    for x in around_ties(dtype):
        check({f"x.to({tl_type(dtype)})": x.to(dtype)}, x=x)


@each_dtype([torch.float16, torch.bfloat16])
def test_narrowing_keeps_nan_and_overflows_to_infinity(dtype):
    nans = torch.tensor([0x7F800001, 0x7FFFFFFF, -1, 0x7F80FFFF], dtype=torch.int32).view(torch.float32)
    rest = [float("inf"), -float("inf"), 3.4e38, -3.4e38, 65519.0, 65520.0, 1e-8, 3e-8, 6e-8, 1e-40, -1e-40, 1e-45]
    x = torch.cat([nans, torch.tensor(rest)])
    check({f"x.to({tl_type(dtype)})": x.to(dtype)}, x=x)


@each_dtype(FLOAT8)
def test_float8_saturates(dtype):
    top = torch.finfo(dtype).max
    x = torch.tensor([top, top * 1.1, top * 2, 1e30, -top * 1.1, -1e30, float("nan"), 1e-30])
    check({f"x.to({tl_type(dtype)})": x.clamp(-top, top).to(dtype)}, x=x)


@npu_only
def test_float8_keeps_infinity_and_nan_when_widened():
    x = every_value(torch.float8_e5m2)
    check({"x.to(tl.float32)": x.float(), "x.to(tl.float16)": x.half()}, x=x)


@each_dtype([torch.float16, torch.bfloat16])
def test_half_precision_narrows_to_float8(dtype):
    x = any_bits(6, 4096, dtype=dtype).nan_to_num(0).clamp(-448, 448)
    check({f"x.to({tl_type(to)})": x.float().to(to) for to in FLOAT8}, x=x)


def test_half_types_convert_to_each_other():
    h, b = any_bits(7, 1024, dtype=torch.float16), any_bits(8, 1024, dtype=torch.bfloat16)
    check({"h.to(tl.bfloat16)": h.float().bfloat16(), "b.to(tl.float16)": b.float().half()}, h=h, b=b)


def test_float64_is_rounded_once():
    ties = 1 + (2 * np.arange(32) + 1) * 2.0**-11
    x = np.concatenate([ties + 2.0**-40, ties - 2.0**-40])
    check({"x.to(tl.float16)": x.astype(np.float16), "x.to(tl.float32)": x.astype(np.float32)}, x=torch.from_numpy(x))


@each_dtype([torch.float16, torch.bfloat16])
def test_rounding_towards_zero(dtype):
    x = ints(9, -(10**6), 10**6, 256) / 977
    nearest = x.to(dtype)
    want = torch.where(nearest.float().abs() > x.abs(), (nearest.view(torch.int16) - 1).view(dtype), nearest)
    check({f"x.to({tl_type(dtype)}, fp_downcast_rounding='rtz')": want}, x=x)


@pytest.mark.parametrize("size", [1, 4, 64])
def test_a_round_trip_through_a_narrow_type_is_not_dropped(size):
    x, i = ints(10, -9999, 9999, size) / 37, ints(11, -99999, 99999, size, dtype=torch.int32)
    cases = {f"x.to({tl_type(via)}).to(tl.float32)": x.to(via).float() for via in [*NARROW, torch.int32]}
    cases |= {f"i.to({tl_type(via)}).to(tl.int32)": i.to(via).int() for via in [torch.int8, torch.uint8, torch.int16]}
    check(cases, x=x, i=i)


def test_scalars_convert_like_tiles():
    x = torch.tensor(1 + 3 / 256)
    check({f"x.to({tl_type(to)})": x.to(to) for to in [*FLOATS, *SIGNED]}, x=x)
