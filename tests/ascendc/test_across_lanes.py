"""Comparisons, reductions, gathers, transposes, sorting, and the library's functions of rows."""

import numpy as np
import torch
import torch.nn.functional as F

from .snippets import Case, check_all, placed, random, walk

CASES = {}


def bits(flags):
    return torch.from_numpy(np.packbits(flags.numpy(), bitorder="little"))


def tree_sum(values):
    while values.shape[-1] > 1:
        values = values[..., 0::2] + values[..., 1::2]
    return values[..., 0]


for dtype, tag, lanes in ((torch.float32, "float", 64), (torch.float16, "half", 128)):
    x, other = random(2048, dtype=dtype), random(2048, dtype=dtype, low=-3).round()
    other[::5] = x[::5]
    index_type = torch.int32 if lanes == 64 else torch.int16
    repeats, blocks = x.view(-1, lanes), x.view(-1, lanes // 8)
    in_order = torch.zeros((), dtype=dtype)
    for part in tree_sum(F.pad(x[:2000], (0, 48)).view(-1, lanes)):
        in_order = in_order + part
    order = x[:256].sort(descending=True, stable=True)
    offsets = (torch.arange(100) * 37 % 2048).int()
    for mode in ("lt", "gt", "eq", "le", "ge", "ne"):
        CASES[f"compare_{mode}_{tag}"] = Case(
            f"Compare(y, a, b, CMPMODE::{mode.upper()}, 2048)", [x, other], bits(getattr(torch, mode)(x, other))
        )
    CASES[f"gather_{tag}"] = Case(
        "Gather(y, a, b.ReinterpretCast<uint32_t>(), 0, 100)", [x, offsets * x.element_size()], x[offsets]
    )
    for name, code, want in (
        (
            "select",
            "Compare(m, a, b, CMPMODE::LT, 2048); Select(y, m, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 2001)",
            torch.minimum(x, other)[:2001],
        ),
        (
            "select_scalar",
            "CompareScalar(m, a, T(0), CMPMODE::GT, 2048); "
            "Select(y, m, a, T(0), SELMODE::VSEL_TENSOR_SCALAR_MODE, 2048)",
            x.relu(),
        ),
        (
            "select_same_bits",
            "m = a < b; Select(y, m, a, b, SELMODE::VSEL_CMPMASK_SPR, 2048)",
            torch.where((x < other)[:lanes].repeat(2048 // lanes), x, other),
        ),
        (
            "compact",
            "uint64_t kept; CompareScalar(m, a, T(0), CMPMODE::GT, 2048); "
            "GatherMask(y, a, m.ReinterpretCast<Bits>(), true, 2001, {1, 1, 8, 8}, kept); y(kept) = 0",
            F.pad(x[:2001][x[:2001] > 0], (0, 1)),
        ),
        ("every_fourth", "uint64_t kept; GatherMask(y, a, 4, false, 0, {1, 3, 8, 0}, kept)", x[1 : 3 * lanes : 4]),
        ("sum_order", "ReduceSum(y, a, b, 2000)", in_order[None]),
        ("largest", "ReduceMax(y, a, b, 2001)", x[:2001].max()[None]),
        (
            "smallest_with_index",
            "ReduceMin(y, a, b, 2001, true)",
            torch.stack([x[:2001].min(), x[:2001].argmin().to(index_type).view(dtype)]),
        ),
        (
            "repeat_sums",
            "WholeReduceSum(y, a, 32, 5, 2, 1, 8)",
            placed(10, torch.arange(5) * 2, tree_sum(repeats[:5, :32])),
        ),
        (
            "repeat_maxima",
            "WholeReduceMax(y, a, L, 3, 1, 1, 8)",
            torch.stack([repeats[:3].amax(1), repeats[:3].argmax(1).to(index_type).view(dtype)], 1).flatten(),
        ),
        (
            "block_maxima",
            "BlockReduceMax(y, a, 2, L / 2, 1, 1, 8)",
            placed(16, [0, 1, 2, 3, 8, 9, 10, 11], blocks.amax(1)[[0, 1, 2, 3, 8, 9, 10, 11]]),
        ),
        ("pair_sums", "PairReduceSum(y, a, 2, L, 1, 1, 8)", x[: 2 * lanes].view(-1, 2).sum(1)),
        ("brcb", "Brcb(y, a, 2, {1, 8})", x[:16].repeat_interleave(lanes // 8)),
        (
            "broadcast_columns",
            "uint32_t to[] = {5, 21}, from[] = {5, 1}; Broadcast<T, 2, 1>(y, a, to, from)",
            x[:5].repeat_interleave(21),
        ),
        (
            "broadcast_rows",
            "uint32_t to[] = {5, 32}, from[] = {1, 32}; BroadCast<T, 2, 0>(y, a, to, from)",
            x[:32].repeat(5),
        ),
        ("unpad", "UnPad(y, a, {0, 3}, UnPadTiling{4, 16})", x[:64].view(4, 16)[:, :13].flatten()),
        (
            "channels_last",
            "Transpose(y, a, m, {2, 3, 4, 8, TransposeType::TRANSPOSE_NCHW2NHWC})",
            x[:192].view(2, 3, 32).mT.flatten(),
        ),
        (
            "transposed_blocks",
            "LocalTensor<T> to[16], from[16]; for (int k = 0; k < 16; "
            "++k) to[k] = y[k * L / 8], from[k] = a[k * L / 8]; TransDataTo5HD(to, from, {})",
            blocks[:16].T.flatten(),
        ),
        ("full_sort", "Sort<T, true>(r, a, i, r, 8); Extract(y, i, r, 8)", order.values),
        (
            "sorted_indices",
            "Sort<T, true>(r, a, i, r, 8); Extract(y, i, r, 8); for (int k = 0; k < 256; ++k) y(k) = int32_t(i(k))",
            order.indices.to(dtype),
        ),
        (
            "merge",
            "uint16_t n[] = {32, 32, 32, 0}; constexpr int R = GetSortLen<T>(32); Sort32(r, a, i, 3); "
            "MrgSort(b, {r, r[R], r[2 * R], r}, {n, false, 7, 1}); Extract(y, i, b, 3)",
            x[:96].sort(descending=True).values,
        ),
    ):
        start = f"using T = {tag}; using Bits [[maybe_unused]] = uint{2048 // lanes}_t; constexpr int L = {lanes};"
        start += "auto m = Spare<uint8_t>(256); auto r = Spare<T>(1024); auto i = Spare<uint32_t>(256);"
        start += "CreateVecIndex(i.ReinterpretCast<int32_t>(), 0, 256);"
        CASES[f"{name}_{tag}"] = Case(start + code, [x, other], want)

    rows, gamma = x.view(32, 64).double(), other[:64].double()
    for name, code, want in (
        ("row_sums", "Sum(y, a, {32, 64, 61})", rows[:, :61].sum(1)),
        ("row_means", "Mean(y, a, {32, 64, 61})", rows[:, :61].mean(1)),
        (
            "column_maxima",
            "uint32_t shape[] = {32, 64}; ReduceMax<T, Pattern::Reduce::RA>(y, a, shape, true)",
            rows.amax(0),
        ),
        ("running_sums", "CumSum(y, b, a, {32, 64})", rows.cumsum(1)),
        ("softmax", "SoftMax(y, sum, top, a, {}, {32, 64, 32, 64})", rows.softmax(1)),
        (
            "online_softmax",
            "SoftMaxShapeInfo s{2, 64, 2, 64}; SoftmaxFlashV2(b, sum, top, a, b, sum, top, {}, s); "
            "SoftmaxFlashV2<T, true>(b, sum, top, a[128], b[512], sum, top, {}, s); "
            "SimpleSoftMax(y, sum, top, a, {}, s)",
            torch.cat([rows[:2], rows[2:4]], 1).softmax(1)[:, :64],
        ),
        (
            "layer_norm",
            "LayerNorm(y, b[512], b[1024], a, b, b, T(0.5f), {1, 32, 64, 64})",
            F.layer_norm(rows, (64,), gamma, gamma, 0.5),
        ),
        ("rms_norm", "RmsNorm(y, a, b, T(0.5f), {1, 32, 64, 64})", F.rms_norm(rows, (64,), gamma, 0.5)),
    ):
        start = f"using T = {tag}; auto sum = Spare<float>(256), top = Spare<float>(256);"
        CASES[f"{name}_{tag}"] = Case(start + code, [x, other], want.flatten().to(dtype), 2e-5 if lanes == 64 else 2e-3)

x = random(256)
CASES |= {
    "compare_drops_its_remainder": Case(
        "CompareScalar(y, a, 0.0f, CMPMODE::GT, 100)", [x], placed(16, torch.arange(8), bits(x[:64] > 0))
    ),
    "views_have_their_own_shapes": Case(
        "uint32_t narrow[] = {1, 8}, wide[] = {1, 16}; auto rest = a[64]; a.SetShapeInfo({2, narrow});"
        "rest.SetShapeInfo({2, wide}); SoftMax(y, a, {})",
        [x],
        x[:8].softmax(0),
        1e-6,
    ),
    "compare_integers": Case("Compares(y, a, 1, CMPMODE::EQ, 256)", [x.int()], bits(x.int() == 1)),
    "ties_give_the_first_index": Case(
        "ReduceMax(y, a, a, 200, true)",
        [(torch.arange(256) % 70 == 69).float()],
        torch.stack([torch.tensor(1.0), torch.tensor(69).int().view(torch.float32)]),
    ),
    "strided_reduction": Case("ReduceMin(y, a, a, 10, 4, 3)", [x], x[walk(torch.arange(10), 4, 1, 3)].min()[None]),
    "transposes_in_place": Case(
        "Transpose(a, a); Adds(y, a, half(0), 256)", [x.half()], x.half().view(16, 16).T.flatten()
    ),
}

module, test_matches_torch = check_all(CASES)
