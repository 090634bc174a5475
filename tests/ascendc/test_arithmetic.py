import math

import torch
import torch.nn.functional as F

from .snippets import Case, check_all, placed, random, walk

N = 1237
CASES = {}
INF, NAN = math.inf, math.nan

ANYWHERE = {
    "Abs": torch.abs, "Exp": torch.exp, "Relu": torch.relu, "Tanh": torch.tanh, "Sigmoid": torch.sigmoid,
    "Erf": torch.erf,
    "Erfc": torch.erfc, "Sin": torch.sin, "Cos": torch.cos, "Atan": torch.atan, "Sinh": torch.sinh, "Cosh": torch.cosh,
    "Asinh": torch.asinh, "Floor": torch.floor, "Ceil": torch.ceil, "Round": torch.round, "Trunc": torch.trunc,
    "Frac": torch.frac, "Sign": torch.sign, "Silu": F.silu, "Gelu": lambda x: F.gelu(x, approximate="tanh"),
    "FasterGelu": lambda x: x * torch.sigmoid(1.702 * x),
}  # fmt: skip
OF_FRACTIONS = {
    "Ln": torch.log, "Log": torch.log, "Log2": torch.log2, "Log10": torch.log10, "Sqrt": torch.sqrt, "Tan": torch.tan,
    "Asin": torch.asin, "Acos": torch.acos, "Atanh": torch.atanh, "Lgamma": torch.lgamma, "Digamma": torch.digamma,
}  # fmt: skip
BINARY = {
    "Add": torch.add, "Sub": torch.sub, "Mul": torch.mul, "Max": torch.maximum, "Min": torch.minimum,
    "AddRelu": lambda a, b: (a + b).relu(), "SubRelu": lambda a, b: (a - b).relu(),
}  # fmt: skip

for dtype, tag, tolerance in ((torch.float32, "float", 2e-6), (torch.float16, "half", 2e-3)):
    x, other, fraction = (
        random(N, dtype=dtype),
        random(N, dtype=dtype, low=1, high=3),
        random(N, dtype=dtype, low=0.01, high=0.99),
    )
    for functions, values in ((ANYWHERE, x), (OF_FRACTIONS, fraction)):
        for name, function in functions.items():
            CASES[f"{name}_{tag}"] = Case(
                f"{name}(y, a, {N})", [values], function(values.double()).to(dtype), tolerance
            )
    for name, function in {**BINARY, "Div": torch.div, "Fmod": torch.fmod}.items():
        CASES[f"{name}_{tag}"] = Case(f"{name}(y, a, b, {N})", [x, other], function(x, other))
    for name, code, want in (
        ("power", "Power(y, b, a, N)", other.double() ** x),
        ("power_of_scalar", "Power(y, T(2), a, N)", 2 ** x.double()),
        ("leaky", "LeakyRelu(y, a, T(0.25f), N)", F.leaky_relu(x, 0.25)),
        ("clamp", "ClampMin(y, a, T(-1), N); ClampMax(y, y, T(2), N)", x.clamp(-1, 2)),
        (
            "scalars",
            "Adds(y, a, T(1), N); Muls(y, y, T(2), N); Maxs(y, y, T(0), N); Mins(y, y, T(5), N)",
            (2 * (x + 1)).clamp(0, 5),
        ),
        ("axpy", "Axpy(y, a, T(2), N)", 7 + 2 * x.double()),
        ("mul_add_dst", "MulAddDst(y, a, b, N)", 7 + x.double() * other),
        ("fused_mul_add", "FusedMulAdd(y, a, b, N)", 7 * x.double() + other),
        ("swiglu", "SwiGLU(y, a, b, 1.0f, N)", x.double() * F.silu(other.double())),
        ("operators", "y = a + b; y = y * b", (x + other) * other),
        ("indices", "CreateVecIndex(y, T(-3), N)", torch.arange(N) - 3),
    ):
        CASES[f"{name}_{tag}"] = Case(
            f"using T = {tag}; constexpr int N = {N}; {code}", [x, other], want.to(dtype), tolerance
        )

for dtype, tag in ((torch.int32, "int32_t"), (torch.int16, "int16_t")):
    x, other = random(N, dtype=dtype, low=-30000, high=30000), random(N, dtype=dtype, low=-20000, high=30000)
    for name in ("Add", "Sub", "Mul", "Max", "Min"):
        CASES[f"{name}_{tag}"] = Case(f"{name}(y, a, b, {N})", [x, other], BINARY[name](x, other))
    CASES[f"shifts_{tag}"] = Case(f"ShiftLeft(y, a, {tag}(2), {N}); ShiftRight(y, y, {tag}(5), {N})", [x], x << 2 >> 5)
    CASES[f"shift_all_out_{tag}"] = Case(f"ShiftRight(y, a, {tag}(8 * sizeof({tag})), {N})", [x], -(x < 0).to(dtype))
CASES["bits"] = Case(
    f"And(y, a, b, {N}); Not(y, y, {N}); Or(y, y, b, {N}); Xor(a, y, a, {N}); Adds(y, a, int16_t(0), {N})",
    [x, other],
    (~(x & other) | other) ^ x,
)

special = torch.tensor([NAN, INF, -INF, 0.0, -1.0, 1e-42, 200.0, -200.0, 3e7])
for name in ("Exp", "Ln", "Tanh", "Sigmoid", "Erf", "Sin", "Relu", "Floor", "Sqrt"):
    CASES[f"special_{name}"] = Case(f"{name}(y, a, 9)", [special], {**ANYWHERE, **OF_FRACTIONS}[name](special), 1e-6)
CASES["nan_wins"] = Case(
    "Max(y, a, b, 2); Min(y, b, y, 2)", [torch.tensor([NAN, 1]), torch.tensor([1, NAN])], torch.tensor([NAN, NAN])
)
CASES["half_overflows"] = Case("Add(y, a, a, 1)", [torch.tensor([60000.0]).half()], torch.tensor([INF]).half())
# The samples of the vendor's API reference.
CASES["reciprocal_is_an_estimate"] = Case(
    "Reciprocal(y, a, 6)",
    [torch.tensor([-7.152, -7.24, 1.771, -1.339, 4.473, 0]).half()],
    torch.tensor([-0.1396, -0.1382, 0.5645, -0.748, 0.2231, INF]).half(),
)
CASES["rsqrt_is_an_estimate"] = Case(
    "Rsqrt(y, a, 5)",
    [torch.tensor([0.8335, 2.2, 2.672, 2.312, 5.36]).half()],
    torch.tensor([1.094, 0.676, 0.6113, 0.6562, 0.4316]).half(),
)
CASES["faster_gelu_v2"] = Case(
    "FasterGeluV2(y, a, 4)",
    [torch.tensor([-1.251, 1.074, -6.137, 0.0841])],
    torch.tensor([-0.1411, 0.916, 0, 0.0486]),
    1e-3,
)

x, other = random(1024), random(1024, low=1, high=2)
prefix, scattered = torch.arange(21), torch.tensor([0, 1, 9, 40, 63])
BITS = f"uint64_t bits[2] = {{{sum(1 << lane for lane in scattered.tolist())}ULL, 0}};"
for name, mask, lanes in (("prefix", "21", prefix), ("bits", "bits", scattered), ("clamped", "100", torch.arange(64))):
    want = placed(1024, walk(lanes, 3, 2, 17), x[walk(lanes, 3, 1, 9)] - other[walk(lanes, 3, 0, 1)])
    CASES[f"strides_{name}"] = Case(f"{BITS} Sub(y, a, b, {mask}, 3, {{2, 1, 0, 17, 9, 1}})", [x, other], want)
high = torch.tensor([64, 127])
CASES |= {
    "mask_zero": Case("Abs(y, a, 0, 4, {})", [x], torch.full((8,), 7.0)),
    "upper_mask_word": Case(
        "uint64_t bits[2] = {0, 1 | 1ULL << 63}; Abs(y, a, bits, 1, {})",
        [x.half()],
        placed(128, high, x.half()[high].abs()),
    ),
    "mask_persists": Case(
        "Abs(y, a, 3, 1, {}); Abs<float, false>(y[64], a, MASK_PLACEHOLDER, 1, {})",
        [x],
        placed(128, [0, 1, 2, 64, 65, 66], x[:3].abs().repeat(2)),
    ),
    "count_resets_mask": Case(
        "SetVectorMask<float>(3); Abs(y, a, 1); Abs<float, false>(y, a, MASK_PLACEHOLDER, 1, {})", [x], x[:64].abs()
    ),
    "counter_mode": Case(
        "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(70); "
        "Abs<float, false>(y, a, MASK_PLACEHOLDER, 1, {1, 1, 16, 8})",
        [x],
        placed(256, walk(torch.arange(64), 2, 1, 16).flatten()[:70], x[:70].abs()),
    ),
    "accumulates_with_stride_zero": Case(
        "Add(y, a, y, 64, 16, {1, 1, 1, 0, 8, 0})", [x], 7 + x.view(16, 64).sum(0), 1e-5
    ),
    "a_repeat_reads_before_it_writes": Case("Adds(a[8], a, 1.0f, 64); Adds(y, a[8], 0.0f, 64)", [x], x[:64] + 1),
    "half_into_float": Case("Axpy(y, a, half(3), 64, 2, {1, 1, 8, 4})", [x.half()], 7 + 3 * x[:128].half().float()),
    "duplicate": Case(
        "Duplicate(y, bfloat16_t(1.5f), 17, 2, 2, 3)",
        [],
        placed(96, walk(torch.arange(17), 2, 2, 3, 16), torch.full((34,), 1.5).bfloat16()),
    ),
    "strided_copy": Case("Copy(y, a, 64, 2, {1, 0, 8, 1})", [x], x[walk(torch.arange(64), 2, 0, 1)].flatten()),
}

module, test_matches_torch = check_all(CASES)
