"""The vendor's fused operators, against their formulas in other words."""

import math

import pytest
import torch
import torch.nn.functional as F
import torch_npu


@pytest.fixture(autouse=True)
def seeded_on_npu():
    torch.manual_seed(0)
    with torch.device("npu"):
        yield


def rstd(x, eps, dims=(-1,)):
    return 1 / ((x * x).mean(dims, keepdim=True) + eps).sqrt()


def turned(x, cos, sin, first, second):
    out = torch.empty_like(x)
    out[..., first] = x[..., first] * cos[..., first] - x[..., second] * sin[..., first]
    out[..., second] = x[..., second] * cos[..., second] + x[..., first] * sin[..., second]
    return out


FRONT, BACK, EVEN, ODD = slice(0, 4), slice(4, 8), slice(0, 8, 2), slice(1, 8, 2)
X, G, ROPE = (2, 3, 8), (8,), [(2, 3, 2, 8), (1, 3, 1, 8), (1, 3, 1, 8)]
FORMULAS = [
    ("npu_rms_norm", [X, G], {}, lambda x, g: (F.rms_norm(x, G, g, 1e-6), rstd(x, 1e-6))),
    ("npu_rms_norm", [X, (3, 8)], {"epsilon": 0.5}, lambda x, g: (F.rms_norm(x, (3, 8), g, 0.5), rstd(x, 0.5, (1, 2)))),
    ("npu_gemma_rms_norm", [X, G], {}, lambda x, g: (F.rms_norm(x, G, 1 + g, 1e-6), rstd(x, 1e-6))),
    ("npu_add_rms_norm", [X, X, G], {}, lambda a, b, g: (F.rms_norm(a + b, G, g, 1e-6), rstd(a + b, 1e-6), a + b)),
    ("npu_add_layer_norm", [X, X, G, G], {}, lambda a, b, *p: (*torch.native_layer_norm(a + b, G, *p, 1e-5), a + b)),
    ("npu_silu", [X], {}, lambda x: x / (1 + (-x).exp())),
    ("npu_mish", [X], {}, lambda x: x * x.exp().log1p().tanh()),
    ("npu_gelu", [X], {}, lambda x: x * torch.special.ndtr(x)),
    ("npu_fast_gelu", [X], {}, lambda x: x / (1 + (-1.702 * x).exp())),
    ("fast_gelu", [X], {}, lambda x: x / (1 + (-1.702 * x).exp())),
    ("npu_swiglu", [X], {}, lambda x: F.silu(x[..., FRONT]) * x[..., BACK]),
    ("npu_swiglu", [X], {"dim": 0}, lambda x: F.silu(x[:1]) * x[1:]),
    (
        "npu_clipped_swiglu",
        [X],
        {"limit": 0.7, "alpha": 1.0},
        lambda x: F.silu(x[..., EVEN].clamp(max=0.7)) * (x[..., ODD].clamp(-0.7, 0.7) + 1),
    ),
    ("npu_gelu_mul", [X], {}, lambda x: F.gelu(x[..., FRONT]) * x[..., BACK]),
    ("npu_geglu", [X], {"approximate": 0}, lambda x: (x[..., FRONT] * F.gelu(x[..., BACK]), F.gelu(x[..., BACK]))),
    ("npu_rotary_mul", ROPE, {}, lambda *xs: turned(*xs, FRONT, BACK)),
    ("npu_rotary_mul", ROPE, {"rotary_mode": "interleave"}, lambda *xs: turned(*xs, EVEN, ODD)),
    ("npu_interleave_rope", ROPE, {}, lambda x, c, s: turned(x[..., [0, 2, 4, 6, 1, 3, 5, 7]], c, s, FRONT, BACK)),
    ("npu_linear", [(3, 8), (5, 8), (5,)], {}, lambda x, w, b: x @ w.T + b),
    (
        "npu_confusion_transpose",
        [X],
        {"perm": [1, 0], "shape": [6, 8], "transpose_first": False},
        lambda x: x.view(6, 8).T,
    ),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("name", "shapes", "options", "formula"), FORMULAS, ids=[case[0] for case in FORMULAS])
def test_formula(name, shapes, options, formula, dtype):
    inputs = [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]
    got, expected = getattr(torch_npu, name)(*inputs, **options), formula(*(x.double() for x in inputs))
    got, expected = (x if isinstance(x, tuple) else (x,) for x in (got, expected))
    assert got[0].dtype == dtype
    torch.testing.assert_close(got, tuple(e.to(g.dtype) for g, e in zip(got, expected, strict=True)))
    if dtype == torch.float32:
        torch.testing.assert_close(*(torch.autograd.grad(y[0].sin().sum(), inputs) for y in (got, expected)))


def test_operators_are_in_torch_ops_and_refuse_cpu_tensors():
    x = torch.randn(2, 8)
    assert torch.equal(torch.ops.npu.npu_swiglu.default(x), torch_npu.npu_swiglu(x))
    with pytest.raises(RuntimeError, match="npu_swiglu needs npu tensors"):
        torch_npu.npu_swiglu(x.cpu())


def test_shapes_that_would_broadcast_into_a_wrong_value_are_refused():
    with pytest.raises(ValueError, match="gamma"):
        torch_npu.npu_rms_norm(torch.ones(2, 8), torch.ones(1))
    with pytest.raises(ValueError, match="even size"):
        torch_npu.npu_swiglu(torch.ones(2, 3))


def test_rotary_embedding_in_place():
    (query, cos, sin), key = map(torch.randn, ROPE), torch.randn(2, 3, 1, 8)
    expected = tuple(turned(x, cos, sin, FRONT, BACK) for x in (query, key))
    torch.testing.assert_close(torch_npu.npu_apply_rotary_pos_emb(query, key, cos, sin), expected)
    torch.testing.assert_close((query, key), expected)


def test_scaled_masked_softmax():
    got = torch_npu.npu_scaled_masked_softmax(
        torch.tensor([0.0, 5, 1]), torch.tensor([False, True, False]), math.log(3)
    )
    torch.testing.assert_close(got, torch.tensor([0.25, 0, 0.75]))


def test_dynamic_quantisation():
    x = torch.tensor([[254.0, -5, 3], [0, 0, 0], [1, 2, -127]])
    y, scale = torch_npu.npu_dynamic_quant(x)
    assert (y.dtype, y.tolist(), scale.tolist()) == (torch.int8, [[127, -2, 2], [0, 0, 0], [1, 2, -127]], [2, 0, 1])
    smooth = torch.tensor([[0.5, 1, 1], [3, 3, 1]])
    y, _ = torch_npu.npu_dynamic_quant(x, smooth_scales=smooth, group_index=torch.tensor([2, 3]))
    assert y.tolist() == [[127, -5, 3], [0, 0, 0], [3, 6, -127]]
    with pytest.raises(NotImplementedError, match="dst_type"):
        torch_npu.npu_dynamic_quant(x, dst_type=torch.quint4x2)


def test_static_quantisation():
    x, scales = torch.tensor([[5.0, 900], [-9, -1]]), torch.tensor([2.0, 4])
    assert torch_npu.npu_quantize(x, scales, None, torch.qint8).tolist() == [[2, 127], [-4, 0]]
    assert torch_npu.npu_quantize(x, scales, scales, torch.quint8, axis=0).tolist() == [[4, 255], [2, 4]]
    assert torch_npu.npu_quantize(x, scales, None, torch.qint8, div_mode=False).tolist() == [[10, 127], [-18, -4]]


def test_quantised_matmul():
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((3, 64), (64, 5)))
    scale, rows, bias = torch.rand(5) / 100, torch.rand(3), torch.randint(-999, 999, (5,), dtype=torch.int32)
    got = torch_npu.npu_quant_matmul(a, b, scale, pertoken_scale=rows, bias=bias, output_dtype=torch.float16)
    torch.testing.assert_close(got, ((a.int() @ b.int() + bias) * scale * rows[:, None]).half())


def test_expert_gating():
    logits = torch.tensor([[1.0, 6, 3], [4, 4, 2]]).log()
    weights, experts, rows = torch_npu.npu_moe_gating_top_k_softmax(logits, None, 2)
    torch.testing.assert_close(weights, torch.tensor([[0.6, 0.3], [0.4, 0.4]]))
    assert (experts.tolist(), rows.tolist()) == ([[1, 2], [0, 1]], [[0, 2], [1, 3]])
    assert torch_npu.npu_moe_gating_top_k_softmax(logits, torch.tensor([True, False]))[1].tolist() == [[3], [0]]


def test_tokens_go_to_experts_and_back():
    tokens, experts = torch.tensor([[10.0], [20], [30]]), torch.tensor([[2, 0], [1, 2], [0, 1]])
    grouped, places = torch_npu.npu_moe_token_permute(tokens, experts)
    assert (grouped.flatten().tolist(), places.tolist()) == ([10, 30, 20, 30, 10, 20], [4, 0, 2, 5, 1, 3])
    shares = torch.tensor([[1.0, 2], [0, 1], [3, 1]])
    assert torch_npu.npu_moe_token_unpermute(grouped, places, shares).flatten().tolist() == [30, 20, 120]


def test_top_k_top_p():
    logits = torch.tensor([[1.0, 4, 2, 3]] * 3).log()
    got = torch_npu.npu_top_k_top_p(logits, torch.tensor([1, 0.5, 0]), torch.tensor([3, 4, 4]))
    assert got.exp().round().tolist() == [[0, 4, 2, 3], [0, 4, 0, 3], [0, 4, 0, 0]]


def test_scatter_nd_update():
    x, where = torch.zeros(2, 2, 2), torch.tensor([[1, 0]], dtype=torch.int32)
    expected = [[[0, 0], [0, 0]], [[7, 8], [0, 0]]]
    assert torch_npu.npu_scatter_nd_update(x, where, torch.tensor([[7.0, 8]])).tolist() == expected and not x.any()
    torch_npu.npu_scatter_nd_update_(x, where, torch.tensor([[7.0, 8]]))
    assert x.tolist() == expected


def attention(query, key, value, visible=None, scale=0.3):
    return F.scaled_dot_product_attention(query, key, value, visible, scale=scale, enable_gqa=True)


def query_key_value(queries=5, keys=7):
    return [torch.randn(2, *shape, requires_grad=True) for shape in ((4, queries, 8), (2, keys, 8), (2, keys, 6))]


LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.transpose(1, 2),
    "BSH": lambda x: x.transpose(1, 2).flatten(2),
    "SBH": lambda x: x.permute(2, 0, 1, 3).flatten(2),
}
COMPRESSED = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


@pytest.mark.parametrize(("layout", "lengths"), [*((name, (5, 7)) for name in LAYOUTS), ("BNSD", (600, 1000))])
def test_attention_in_each_layout(layout, lengths):
    inputs, arrange = query_key_value(*lengths), LAYOUTS[layout]
    got, largest, total, *_ = torch_npu.npu_fusion_attention(*map(arrange, inputs), 4, layout, scale=0.3)
    expected = arrange(attention(*inputs))
    torch.testing.assert_close(got, expected)
    gradients = [torch.autograd.grad(y.sin().sum(), inputs) for y in (got, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
    scores = 0.3 * inputs[0] @ inputs[1].repeat_interleave(2, 1).mT
    torch.testing.assert_close(largest, scores.amax(-1, keepdim=True).expand(-1, -1, -1, 8))
    torch.testing.assert_close((largest + total.log())[..., 7], scores.logsumexp(-1))


@pytest.mark.parametrize(
    ("options", "sees"),
    [
        ({"sparse_mode": 0}, lambda row, column: column <= row),
        ({"sparse_mode": 2}, lambda row, column: column <= row),
        ({"sparse_mode": 3}, lambda row, column: column <= row + 2),
        ({"sparse_mode": 4, "pre_tockens": 2, "next_tockens": 1}, lambda row, column: row <= column <= row + 3),
        ({"sparse_mode": 6, "prefix": [5, 5]}, lambda row, column: column <= max(row + 2, 4)),
    ],
)
def test_attention_with_each_sparse_mode(options, sees):
    inputs = query_key_value()
    visible = torch.tensor([[sees(row, column) for column in range(7)] for row in range(5)])
    got = torch_npu.npu_fusion_attention(*inputs, 4, "BNSD", atten_mask=COMPRESSED.npu(), scale=0.3, **options)[0]
    torch.testing.assert_close(got, attention(*inputs, visible))


def test_attention_with_a_bias_and_a_mask_that_hides_a_whole_row():
    inputs, bias, hidden = query_key_value(), torch.randn(1, 4, 5, 7), torch.rand(2, 1, 5, 7) < 0.3
    hidden[0, 0, 2] = True
    got = torch_npu.npu_fusion_attention(*inputs, 4, "BNSD", pse=bias, atten_mask=hidden, scale=0.3)[0]
    torch.testing.assert_close(got, attention(*inputs, (0.3 * bias).masked_fill(hidden, -math.inf)))
    assert not got[0, :, 2].any()


def test_attention_over_packed_sequences():
    packed, ends = [torch.randn(9, 2, 8).half() for _ in range(3)], (4, 4, 9)
    got = torch_npu.npu_fusion_attention(
        *packed, 2, "TND", atten_mask=COMPRESSED.npu(), actual_seq_qlen=ends, actual_seq_kvlen=ends, sparse_mode=3
    )[0]
    visible = torch.block_diag(torch.ones(4, 4), torch.ones(5, 5)).tril().bool()
    expected = attention(*(x.float().transpose(0, 1) for x in packed), visible, scale=1)
    torch.testing.assert_close(got, expected.transpose(0, 1).half())
    with pytest.raises(ValueError, match="end at 9"):
        torch_npu.npu_fusion_attention(*packed, 2, "TND", actual_seq_qlen=[4, 5], actual_seq_kvlen=[4, 5])


def test_attention_dropout_keeps_the_mean():
    query, ones = torch.zeros(1, 1, 500, 4), torch.ones(1, 1, 500, 4)
    got = torch_npu.npu_fusion_attention(query, query, ones, 1, "BNSD", keep_prob=0.5)[0]
    assert got.std() > 0.01 and abs(got.mean() - 1) < 0.02
