import math

import torch

from .snippets import Case, check_all, random

TO_WHOLE = {
    "RINT": torch.round, "FLOOR": torch.floor, "CEIL": torch.ceil, "TRUNC": torch.trunc,
    "ROUND": lambda x: (x.abs() + 0.5).floor() * x.sign(),
}  # fmt: skip
CASES = {}


def cast(name, mode, values, want):
    CASES[name] = Case(f"Cast(y, a, RoundMode::CAST_{mode}, {values.numel()})", [values], want)


def to_narrow(x, dtype, to_whole):
    limits = torch.finfo(dtype)
    unit = 2 ** x.abs().clamp(min=limits.tiny).log2().floor() * limits.eps
    return (to_whole(x / unit) * unit).to(dtype)


ties = torch.tensor([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.49999997, 1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 3e-8, -1e-6])
values = torch.cat([ties, random(1100, low=-300, high=300)])
large = torch.tensor([2**24 + 1, 2**24 + 3, -(2**25) - 2, 2**31 - 1, 5])
for mode, to_whole in TO_WHOLE.items():
    for source, targets in (
        (torch.float32, (torch.int32, torch.int16, torch.int64)),
        (torch.float16, (torch.int32, torch.int8, torch.uint8)),
        (torch.bfloat16, (torch.int32,)),
    ):
        for target in targets:
            want = to_whole(values.to(source).double()).clamp(torch.iinfo(target).min, torch.iinfo(target).max)
            cast(f"{mode}_{source}_{target}".replace("torch.", ""), mode, values.to(source), want.to(target))
    cast(f"{mode}_whole_floats", mode, values, to_whole(values.double()).float())
    cast(f"{mode}_to_half", mode, values, to_narrow(values.double(), torch.float16, to_whole))
    cast(f"{mode}_to_bfloat16", mode, values, to_narrow(values.double(), torch.bfloat16, to_whole))
    cast(f"{mode}_from_int32", mode, large.int(), to_narrow(large.double(), torch.float32, to_whole))
    cast(f"{mode}_from_int64", mode, large * 1024, to_narrow(large.double() * 1024, torch.float32, to_whole))

extremes = torch.tensor([math.nan, math.inf, -math.inf, 3e9, -3e9, 70000.0])
every_half = torch.arange(-(2**15), 2**15, 7, dtype=torch.int16).view(torch.float16)
cast(
    "saturates", "RINT", extremes, torch.tensor([0, 2**31 - 1, -(2**31), 2**31 - 1, -(2**31), 70000], dtype=torch.int32)
)
cast("overflows_to_infinity", "NONE", extremes, extremes.half())
cast("truncation_stays_finite", "TRUNC", extremes[3:], torch.tensor([65504, -65504, 65504]).half())
cast("odd", "ODD", torch.tensor([1 + 2**-12, 1 + 2**-10, 1.0]), torch.tensor([1 + 2**-10, 1 + 2**-10, 1]).half())
cast("widens_half", "NONE", every_half, every_half.float())
cast("narrows_half", "NONE", every_half.float(), every_half)
cast(
    "narrows_integers",
    "NONE",
    torch.tensor([2**40, -(2**40), -5]),
    torch.tensor([2**31 - 1, -(2**31), -5], dtype=torch.int32),
)
cast("widens_bytes", "NONE", torch.arange(256, dtype=torch.uint8), torch.arange(256).half())
CASES |= {
    "int4": Case(
        "auto packed = Spare<int8_t>(64).ReinterpretCast<int4b_t>(); Cast(packed, a, RoundMode::CAST_RINT, 20);"
        "Cast(y, packed, RoundMode::CAST_NONE, 20)",
        [torch.arange(-10, 10).half()],
        torch.arange(-10, 10).clamp(-8, 7).half(),
    ),
    "dequantises": Case(
        "SetDeqScale(half(0.25f)); Cast(y, a, RoundMode::CAST_NONE, 9)",
        [torch.arange(9).int() * 20000],
        (torch.arange(9) * 5000).half(),
    ),
    "in_repeats": Case(
        "Cast(y, a, RoundMode::CAST_NONE, 64, 2, {1, 1, 8, 8})",
        [values.half()],
        values.half()[:256].view(2, 128)[:, :64].flatten().float(),
    ),
    "narrows_in_place": Case(
        "Cast(a.ReinterpretCast<half>(), a, RoundMode::CAST_NONE, 1112); "
        "Adds(y, a.ReinterpretCast<half>(), half(0), 1112)",
        [values],
        values.half(),
    ),
    "scalars": Case(
        "for (int k = 0; k < 12; ++k) y.SetValue(k, ScalarCast<float, int32_t, RoundMode::CAST_FLOOR>(a.GetValue(k)))",
        [ties],
        ties.floor().int(),
    ),
    "scalar_halves": Case(
        f"for (int k = 0; k < {every_half.numel()}; ++k) y(k) = a(k) * half(0.3f)",
        [every_half],
        every_half * torch.tensor(0.3).half(),
    ),
}

module, test_matches_torch = check_all(CASES)
