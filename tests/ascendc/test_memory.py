"""Copies, queues, the cube core, and cores that work together. The tensors here are in global memory."""

import torch
import torch.nn.functional as F

from .snippets import Case, check_all, placed, random

x = random(512)
left, right = random(32, 64, dtype=torch.float16), random(48, 64, dtype=torch.float16)
bytes_a, bytes_b = (
    random(32, 64, dtype=torch.int8, low=-99, high=99),
    random(48, 64, dtype=torch.int8, low=-99, high=99),
)
product, whole_product = left.float() @ right.float().T, bytes_a.int() @ bytes_b.int().T
wide_a, wide_b, bias = random(70, 150), random(150, 90), random(90)

# Leaves a times the transpose of b in `sums`.
MMAD = """
using T = decltype(a)::PrimType; using S = Conditional<sizeof(T) == 1, int32_t, float>::type;
constexpr uint16_t kAcross = 64 * sizeof(T) / 32;
auto a1 = Spare<T, TPosition::A1>(2048), a2 = Spare<T, TPosition::A2>(2048);
auto b1 = Spare<T, TPosition::B1>(3072), b2 = Spare<T, TPosition::B2>(3072);
auto sums = Spare<S, TPosition::CO1>(32 * 48);
DataCopy(a1, a, Nd2NzParams{1, 32, 64, 0, 64, 32, 1, 0});
DataCopy(b1, b, Nd2NzParams{1, 48, 64, 0, 64, 48, 1, 0});
for (uint16_t row = 0; row < 2; ++row) LoadData(a2[row * 1024], a1, {row, kAcross, 2, 0, 0, false, 0});
LoadData(b2, b1, {0, 3 * kAcross, 1, 0, 0, false, 0});
Mmad(sums, a2, b2, {32, 48, 64, 0, false, true});
"""
MATMUL = """
using Dense = MatmulType<TPosition::GM, CubeFormat::ND, float, true>;
Matmul<Dense, Dense, Dense, Dense> mm;
TCubeTiling t; t.M = t.singleCoreM = 70; t.N = t.singleCoreN = 90; t.Ka = t.Kb = t.singleCoreK = 150;
t.baseM = 32; t.baseN = 64;
REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);
if (GetBlockIdx() > 0) return;
"""

# a times b, where `flipped` has a stored transposed. The queues' buffers are their targets'.
LOAD_3D = """
using T = decltype(a)::PrimType;
TQueBind<TPosition::A1, TPosition::A2, 1> queue; pipe.InitBuffer(queue, 1, 8192);
auto a1 = Spare<T, TPosition::A1>(2048), b1 = Spare<T, TPosition::B1>(3072), b2 = Spare<T, TPosition::B2>(3072);
auto a2 = queue.AllocTensor<T>(); auto sums = Spare<float, TPosition::CO1>(32 * 48);
auto load = [](auto to, auto staged, auto from, uint16_t rows, uint16_t columns, bool transpose) {
  DataCopy(staged, from, Nd2NzParams{1, rows, columns, 0, columns, rows, 1, 0});
  LoadData3DParamsV2<T> p; p.l1H = 1; p.l1W = p.mExtension = rows; p.channelSize = p.kExtension = columns;
  p.enTranspose = transpose; LoadData(to, staged, p);
};
load(a2, a1, a, flipped ? 64 : 32, flipped ? 32 : 64, flipped); load(b2, b1, b, 64, 48, false);
Mmad(sums, a2, b2, {32, 48, 64, 0, false, true}); Fixpipe(y, sums, {48, 32, 32, 48, false})
"""

CASES = {
    name: Case(code, inputs, want, tolerance, in_ub=False, blocks=blocks)
    for name, code, inputs, want, tolerance, blocks in (
        (
            "rounds_down_to_a_block",
            "auto u = Loaded(a, 64); DataCopy(y, u, 23)",
            [x],
            placed(32, torch.arange(16), x[:16]),
            0,
            1,
        ),
        (
            "gaps",
            "auto u = Spare<float>(64); DataCopy(u, a[1], {3, 1, 2, 1}); DataCopy(y, u, {3, 1, 1, 0})",
            [x],
            x[1:73].view(3, 24)[:, :8].flatten(),
            0,
            1,
        ),
        (
            "pads_with_a_value",
            "auto u = Spare<float>(64); DataCopyPad(u, a, {2, 12, 4, 0, 0}, {true, 1, 2, -1.0f}); DataCopy(y, u, 16)",
            [x],
            F.pad(x[:8].view(2, 4)[:, :3], (1, 4), value=-1).flatten(),
            0,
            1,
        ),
        ("pads_with_the_first_element", "DataCopy(y, Loaded(a, 3), 8)", [x], x[[0, 1, 2, 0, 0, 0, 0, 0]], 0, 1),
        (
            "writes_exact_bytes",
            "DataCopyPad(y, Loaded(a, 16), DataCopyExtParams{2, 12, 0, 8, 0})",
            [x],
            placed(10, [0, 1, 2, 5, 6, 7], x[[0, 1, 2, 8, 9, 10]]),
            0,
            1,
        ),
        (
            "fresh_buffers_hold_garbage",
            "auto u = Spare<int32_t>(64); y.SetValue(0, u(9) != 0); Duplicate(u, 0, 64)",
            [],
            torch.ones(1).int(),
            0,
            9,
        ),
        (
            "atomic_add",
            "auto u = Loaded(a, 512); SetAtomicAdd<int32_t>(); DataCopy(y, u, 512); SetAtomicNone()",
            [x.int()],
            7 + 500 * x.int(),
            0,
            500,
        ),
        (
            "atomic_max",
            "auto u = Loaded(a[GetBlockIdx() * 32], 32); SetAtomicMax<half>(); DataCopy(y, u, 32)",
            [x.half() * 3],
            (x.half() * 3).view(16, 32).amax(0).clamp(min=7),
            0,
            16,
        ),
        (
            "panels",
            "auto u = Spare<half>(2048); DataCopy(u, a, Nd2NzParams{1, 32, 64, 0, 64, 32, 1, 0}); "
            "DataCopy(y, u, Nz2NdParamsFull{1, 32, 64, 1, 32, 64, 1})",
            [left],
            left,
            0,
            1,
        ),
        (
            "raw_pointers",
            "auto u = Loaded(a, 8); ((__gm__ float*)yGm)[0] = ((__ubuf__ float*)u.GetPhyAddr())[3]",
            [x],
            x[3:4],
            0,
            1,
        ),
        (
            "queue_order",
            "TQue<TPosition::VECIN, 2> q; pipe.InitBuffer(q, 3, 32); for (int k = 0; k < 3; "
            "++k) { auto t = q.AllocTensor<int32_t>(); t(0) = k; y.SetValue(k, q.EnQue(t)); } for (int k = 3; "
            "k < 5; ++k) y.SetValue(k, q.DeQue<int32_t>()(0))",
            [],
            torch.tensor([1, 1, 0, 0, 1]).int(),
            0,
            1,
        ),
        (
            "pools_share_memory",
            "TBufPool<TPosition::VECCALC> p, r; TBuf<> u, v; pipe.InitBufPool(p, 150000); "
            "pipe.InitBufPool(r, 150000, p); p.InitBuffer(u, 64); u.Get<int32_t>()(0) = 5; r.InitBuffer(v, 64); "
            "y.SetValue(0, v.Get<int32_t>()(0))",
            [],
            torch.tensor([5]).int(),
            0,
            1,
        ),
        (
            "sync_all",
            "int k = GetBlockIdx(); y.SetValue(k, k); SyncAll(); int next = y.GetValue((k + 1) % 48); "
            "SyncAll(); y.SetValue(k, next)",
            [],
            torch.arange(48).roll(-1).int(),
            0,
            48,
        ),
        (
            "blocks_take_turns",
            "auto u = Spare<int32_t>(8); WaitPreBlock(y, u); "
            "y.SetValue(0, y.GetValue(0) * 3 % 1001 + GetBlockIdx()); NotifyNextBlock(y, u)",
            [],
            torch.tensor([((7 * 3 * 3 + 1) * 3 + 2) * 3 + 3]).int(),
            0,
            4,
        ),
        (
            "polls_with_copies",
            "auto u = Spare<int32_t>(8); int k = GetBlockIdx(); if (k < 4) do DataCopy(u, y[8 * k + 8], 8); "
            "while (u(0) == 7); Duplicate(u, k, 8); DataCopy(y[8 * k], u, 8)",
            [],
            torch.arange(5).repeat_interleave(8).int(),
            0,
            5,
        ),
        (
            "polls_in_plain_code",
            "volatile int32_t* p = (int32_t*)yGm; int k = GetBlockIdx(); while (k < 3 && p[k + 1] == 7) {} p[k] = k",
            [],
            torch.arange(4).int(),
            0,
            4,
        ),
        (
            "mixed_cores",
            "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2); "
            "if ASCEND_IS_AIV { y.SetValue(GetBlockIdx(), GetSubBlockIdx() + 1); "
            "CrossCoreSetFlag<2, PIPE_MTE3>(3); } else { CrossCoreWaitFlag(3); int k = GetBlockIdx(); "
            "y.SetValue(60 + k, y.GetValue(2 * k) + y.GetValue(2 * k + 1)); }",
            [],
            torch.tensor([1, 2] * 30 + [3] * 30).int(),
            0,
            30,
        ),
        ("mmad", MMAD + "Fixpipe(y, sums, {48, 32, 32, 48, false})", [left, right], product, 1e-4, 1),
        (
            "mmad_accumulates",
            MMAD
            + "Mmad(sums, a2, b2, {32, 48, 64, 0, false, false}); Fixpipe(y, sums, {48, 32, 32, 48, true, F322F16})",
            [left, right],
            (2 * product).relu().half(),
            1e-3,
            1,
        ),
        (
            "mmad_bias",
            MMAD + "auto c1 = Spare<float, TPosition::C1>(48), c2 = Spare<float, TPosition::C2>(48); "
            "DataCopy(c1, c, 48); DataCopy(c2, c1, {1, 3, 0, 0}); "
            "Mmad(sums, a2, b2, c2, {32, 48, 64, 0, true, false}); Fixpipe(y, sums, {48, 32, 32, 48, false})",
            [left, right, x],
            product + x[:48],
            1e-4,
            1,
        ),
        (
            "mmad_one_row",
            MMAD + "DataCopy(a1, a, 256); LoadData(a2, a1, {0, 1, 1, 0, 0, false, 0}); "
            "Mmad(sums, a2, b2, {1, 48, 64, 0, false, true}); Fixpipe(y, sums, {48, 1, 16, 48, false})",
            [left, right],
            product[0],
            1e-4,
            1,
        ),
        ("mmad_bytes", MMAD + "Fixpipe(y, sums, {48, 32, 32, 48, false})", [bytes_a, bytes_b], whole_product, 0, 1),
        (
            "fixpipe_scales",
            MMAD + "Fixpipe(y, sums, {48, 32, 32, 48, false, DEQF16, 0x3d800000})",
            [bytes_a, bytes_b],
            (whole_product / 16).half(),
            0,
            1,
        ),
        (
            "fixpipe_panels",
            MMAD + "Fixpipe<float, float, CFG_NZ>(y, sums, {48, 32, 32, 64, false})",
            [left, right],
            product.view(32, 3, 16).transpose(0, 1).contiguous(),
            1e-4,
            1,
        ),
        (
            "matmul_bias",
            MATMUL + "mm.SetTensorA(a); mm.SetTensorB(b); mm.SetBias(c); mm.IterateAll(y)",
            [wide_a, wide_b, bias],
            wide_a @ wide_b + bias,
            1e-4,
            1,
        ),
        (
            "matmul_transposed_and_atomic",
            MATMUL + "mm.SetTensorA(a, true); mm.SetTensorB(b, true); mm.IterateAll<false>(y, 1); mm.WaitIterateAll()",
            [wide_a.T, wide_b.T],
            7 + wide_a @ wide_b,
            1e-4,
            1,
        ),
        (
            "matmul_by_blocks",
            MATMUL + "mm.SetTensorA(a); mm.SetTensorB(b); while (mm.Iterate()) mm.GetTensorC(y)",
            [wide_a, wide_b],
            wide_a @ wide_b,
            1e-4,
            1,
        ),
        (
            "matmul_into_ub",
            MATMUL + "auto u = Spare<float>(2048); mm.SetTensorA(a); mm.SetTensorB(b); mm.Iterate<false>(); "
            "mm.GetTensorC<false>(u, 0, true); mm.GetTensorC<false>(u, 0, true); DataCopy(y, u, 2048)",
            [wide_a, wide_b],
            (wide_a @ wide_b)[32:64, :64],
            1e-4,
            1,
        ),
    )
}

for size, dtype in ((2, torch.float16), (4, torch.float32)):
    for flipped in (0, 1):
        operands = [(left.T if flipped else left).to(dtype), right.T.to(dtype)]
        CASES[f"load_3d_{size}_{flipped}"] = Case(
            f"bool flipped = {flipped};" + LOAD_3D, operands, product, 1e-4, False
        )
CASES["copies_choose_their_cores"] = Case(
    "auto staged = Spare<float, TPosition::A1>(8); DataCopy(staged, a, 8); DataCopy(y, staged, 8);"
    "DataCopy(y[8], Loaded(a[8], 8), 8)",
    [x],
    x[:16],
    in_ub=False,
)
CASES["batches_with_strides"] = Case(
    "using Batch = MatmulType<TPosition::GM, CubeFormat::ND, float, false, LayoutMode::NORMAL>;"
    "MatmulImpl<Batch, Batch, Batch> mm; TCubeTiling t; t.M = t.N = t.Ka = t.Kb = 1; mm.Init(&t);"
    "mm.SetSingleShape(1, 1, 1); mm.SetTensorA(a); mm.SetTensorB(a); mm.IterateBatch(y, 2, 2, false, 8, 3)",
    [x],
    x[[0, 8]] * x[[0, 3]],
    in_ub=False,
)

module, test_matches_torch = check_all(CASES)
