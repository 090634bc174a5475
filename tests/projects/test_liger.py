"""The liger-kernel wheel picks its Ascend back end, whose operators match torch forward and backward."""

import copy
import importlib

import pytest
import torch
import torch.nn.functional as F
import triton
from kit import dev, each_dtype, each_shape, ints, normal

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="Liger prefers a visible GPU to an NPU")
each_precision = each_dtype([torch.float32, torch.bfloat16])
each_width = pytest.mark.parametrize("width", [200, 9000])  # Liger has other kernels for rows that outgrow the chip


@pytest.fixture(scope="module")
def ops():
    pytest.importorskip("transformers", reason="Liger finds the NPU through transformers")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LIGER_KERNEL_IMPL", raising=False)
        patch.setattr(triton.JITFunction, "run", triton.JITFunction.run)  # Liger wraps it
        yield pytest.importorskip("liger_kernel.ops")


def agree(function, reference, *tensors, constant=(), precision=None):
    """Compares results, and gradients for the float tensors not numbered in `constant`, with float64 torch."""
    tolerance = precision or (3e-2 if any(t.dtype == torch.bfloat16 for t in tensors) else 5e-5)
    learnt = [t.is_floating_point() and i not in constant for i, t in enumerate(tensors)]

    def run(call, place):
        leaves = [place(t).requires_grad_(flag) for t, flag in zip(tensors, learnt, strict=True)]
        results = call(*(leaf.clone() for leaf in leaves))  # some operators overwrite their input
        results = [r for r in (results if isinstance(results, tuple) else [results]) if r is not None]
        values = [r.detach().cpu().double() for r in results]
        torch.autograd.backward(results, [(ints(9, 1, 9, *r.shape) / 4).to(r) for r in results])
        return values + [leaf.grad.cpu().double() for leaf, flag in zip(leaves, learnt, strict=True) if flag]

    wanted = run(reference, lambda t: t.double() if t.is_floating_point() else t)
    for i, (got, want) in enumerate(zip(run(function, dev), wanted, strict=True)):
        scale = want.abs().max().item()
        torch.testing.assert_close(
            got, want, rtol=tolerance, atol=tolerance * scale / 4, msg=lambda m, i=i: f"#{i} {m}"
        )


def randoms(*shapes, dtype=torch.float32):
    return [normal(seed, *shape, dtype=dtype) for seed, shape in enumerate(shapes)]


def unit_rms(x):
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def test_the_ascend_back_end_is_selected(ops):
    from liger_kernel.ops.backends._ascend import ops as ascend

    assert len(ascend.__all__) > 50
    assert all(getattr(ops, name) is getattr(ascend, name) for name in ascend.__all__)
    dispatch = importlib.import_module("liger_kernel.backends.dispatch")
    importlib.import_module("liger_kernel.transformers")
    for name in ["rms_norm", "layer_norm", "rope", "swiglu", "cross_entropy", "fused_linear_cross_entropy"]:
        assert dispatch.resolve_impl(name).impl_name == "ascend-triton"


def test_a_patched_llama_trains_like_the_plain_one(ops, monkeypatch):
    from liger_kernel.transformers import apply_liger_kernel_to_llama
    from transformers.models.llama import modeling_llama as llama

    def loss_and_gradients(model, ids):
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        return loss.cpu(), {name: weight.grad.cpu() for name, weight in model.named_parameters()}

    sizes = {"hidden_size": 96, "intermediate_size": 200, "num_attention_heads": 6, "num_key_value_heads": 2}
    config = llama.LlamaConfig(vocab_size=503, num_hidden_layers=2, tie_word_embeddings=True, **sizes)
    torch.manual_seed(0)
    plain, ids = llama.LlamaForCausalLM(config), ints(1, 0, 503, 2, 37).long()
    patched = copy.deepcopy(plain).npu()
    want = loss_and_gradients(plain, ids)
    for name in ["apply_rotary_pos_emb", "LlamaRMSNorm", "LlamaMLP"]:
        monkeypatch.setattr(llama, name, getattr(llama, name))  # undoes Liger's patches afterwards
    apply_liger_kernel_to_llama(model=patched)
    torch.testing.assert_close(loss_and_gradients(patched, dev(ids)), want, rtol=1e-4, atol=1e-6)


@each_precision
@each_width
def test_rms_norm(ops, width, dtype):
    inputs = randoms((3, 37, width), (width,), dtype=dtype)
    agree(lambda x, w: ops.LigerRMSNormFunction.apply(x, w, 1e-6), lambda x, w: unit_rms(x) * w, *inputs)


@each_width
def test_fused_add_rms_norm(ops, width):
    agree(
        lambda x, r, w: ops.LigerFusedAddRMSNormFunction.apply(x, r, w, 1e-6),
        lambda x, r, w: (unit_rms(x + r) * w, x + r),
        *randoms((53, width), (53, width), (width,)),
    )


@each_precision
@each_width
def test_layer_norm(ops, width, dtype):
    agree(
        lambda x, w, b: ops.LigerLayerNormFunction.apply(x, w, b, 1e-5),
        lambda x, w, b: F.layer_norm(x, (width,), w, b),
        *randoms((3, 37, width), (width,), (width,), dtype=dtype),
    )


def test_group_norm(ops):
    agree(
        lambda x, w, b: ops.LigerGroupNormFunction.apply(x, w, b, 12, 3, 1e-5),
        lambda x, w, b: F.group_norm(x, 3, w, b),
        *randoms((5, 12, 70), (12,), (12,)),
    )


# Past 2,048 columns each of Liger's programs overwrites the weight gradient, so only one row has a defined result.
@each_shape((53, 200), (1, 9000))
def test_poly_norm(ops, shape):
    agree(
        ops.LigerPolyNormFunction.apply,
        lambda x, w, b: w[0] * unit_rms(x**3) + w[1] * unit_rms(x**2) + w[2] * unit_rms(x) + b,
        *randoms(shape, (3,), ()),
        precision=2e-4,
    )


def test_dynamic_tanh(ops):
    inputs = randoms((53, 200), (1,), (200,), (200,))
    agree(ops.LigerDyTFunction.apply, lambda x, alpha, gamma, beta: (alpha * x).tanh() * gamma + beta, *inputs)


@each_precision
def test_gated_activations(ops, dtype):
    inputs = randoms((3, 37, 431), (3, 37, 431), dtype=dtype)
    agree(ops.LigerSiLUMulFunction.apply, lambda a, b: F.silu(a) * b, *inputs)
    agree(ops.LigerGELUMulFunction.apply, lambda a, b: F.gelu(a, approximate="tanh") * b, *inputs)


# Past 8,192 columns Liger calls `tl.float32(...)`, which no Triton accepts.
@pytest.mark.parametrize("width", [200, 8000])
def test_softmax(ops, width):
    agree(ops.LigerSoftmaxFunction.apply, lambda x: x.softmax(-1), *randoms((53, width)))


@each_width
def test_sparsemax(ops, width):
    def sparsemax(x):
        thresholds = (x.sort(descending=True).values.cumsum(-1) - 1) / torch.arange(1, width + 1)
        return (x - thresholds.amax(-1, keepdim=True)).relu()

    agree(lambda x: ops.LigerSparsemaxFunction.apply(x, -1), sparsemax, *randoms((11, width)))


def test_embedding(ops):
    agree(
        ops.LigerEmbeddingFunction.apply,
        lambda table, ids: table[ids],
        normal(1, 50, 200),
        ints(2, 0, 50, 3, 37).long(),
    )


def rotate_halves(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos[:, None] + torch.cat([-high, low], -1) * sin[:, None]


@each_precision
@pytest.mark.parametrize("token_major", [False, True])
def test_rope(ops, token_major, dtype):
    q, k, angle = randoms((2, 9, 37, 64), (2, 3, 37, 64), (2, 37, 32), dtype=dtype)

    def laid_out(x):
        return x.transpose(1, 2).contiguous().transpose(1, 2) if token_major else x

    agree(
        lambda q, k, cos, sin: ops.LigerRopeFunction.apply(laid_out(q), laid_out(k), cos, sin),
        lambda q, k, cos, sin: (rotate_halves(q, cos, sin), rotate_halves(k, cos, sin)),
        *(q, k, angle.cos().repeat(1, 1, 2), angle.sin().repeat(1, 1, 2)),
        constant=(2, 3),
    )


def test_multimodal_rope(ops):
    q, k, angle = randoms((2, 6, 19, 64), (2, 2, 19, 64), (3, 2, 19, 32))
    sections = [8, 12, 12]

    def reference(q, k, *tables):
        cos, sin = (torch.cat([part[i % 3] for i, part in enumerate(t.split(sections * 2, -1))], -1) for t in tables)
        return rotate_halves(q, cos, sin), rotate_halves(k, cos, sin)

    tables = angle.cos().repeat(1, 1, 1, 2), angle.sin().repeat(1, 1, 1, 2)
    agree(lambda *t: ops.LigerQwen2VLMRopeFunction.apply(*t, sections), reference, q, k, *tables, constant=(2, 3))


def test_interleaved_rope(ops):
    q, k, angle = randoms((2, 19, 6, 64), (2, 19, 2, 64), (19, 32))

    def turn(x, by):
        return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * by[:, None]).flatten(-2)

    turns = torch.polar(torch.ones_like(angle), angle)
    agree(ops.LigerLlama4RopeFunction.apply, lambda q, k, by: (turn(q, by), turn(k, by)), q, k, turns)


def labels(rows, classes):
    return ints(5, 0, classes, rows).long().index_fill(0, torch.tensor([1, 7]), -100)


@each_precision
@pytest.mark.parametrize(
    ("reduction", "smoothing", "weighted"), [("mean", 0.0, False), ("none", 0.0, False), ("sum", 0.1, True)]
)
def test_cross_entropy(ops, reduction, smoothing, weighted, dtype):
    agree(
        lambda x, y, w: ops.LigerCrossEntropyFunction.apply(
            x, y, w if weighted else None, -100, 0.0, smoothing, reduction
        ),
        lambda x, y, w: F.cross_entropy(x, y, w if weighted else None, reduction=reduction, label_smoothing=smoothing),
        *(normal(1, 53, 9001, dtype=dtype), labels(53, 9001), normal(2, 9001, dtype=dtype).abs()),
        constant=(2,),
    )


@each_precision
def test_fused_linear_cross_entropy(ops, dtype):
    x, w, b = randoms((53, 48), (5003, 48), (5003,), dtype=dtype)
    agree(
        ops.LigerFusedLinearCrossEntropyFunction.apply,
        lambda x, w, y, b: F.cross_entropy(F.linear(x, w, b), y),
        *(x, w / 8, labels(53, 5003), b),
    )


def jensen_shannon(log_q, log_p):
    log_m = ((log_p.exp() + log_q.exp()) / 2).log()
    return sum(F.kl_div(log_m, side, reduction="batchmean", log_target=True) for side in (log_p, log_q)) / 2


def test_divergences(ops):
    q, p = (x.softmax(-1) for x in randoms((21, 5003), (21, 5003)))
    kl = ops.LigerKLDivLossFunction.apply
    agree(kl, lambda log_q, p: F.kl_div(log_q, p, reduction="batchmean"), q.log(), p, constant=(1,))
    agree(ops.LigerJSDFunction.apply, jensen_shannon, q.log(), p.log(), constant=(1,))
    agree(ops.LigerTVDLossFunction.apply, lambda q, p: (q - p).abs().sum() / 2 / len(q), q, p, constant=(1,))


def test_fused_linear_jsd(ops):
    agree(
        ops.LigerFusedLinearJSDFunction.apply,
        lambda x, w, y, v: jensen_shannon((x @ w.T).log_softmax(-1), (y @ v.T).log_softmax(-1)),
        *(t / 2 for t in randoms((21, 24), (1003, 24), (21, 40), (1003, 40))),
        constant=(2, 3),
    )


def test_grpo_loss(ops):
    logits, old, anchor, advantage = randoms((3, 12, 1003), (3, 11), (3, 11), (3,))
    ids = ints(4, 0, 1003, 3, 11).long()
    defaults = ("grpo", None, True, "token", 1.0, 1.05, None, None, False, None, None)

    def reference(logits, old, anchor, ids, advantage):
        logp = (logits[:, :-1] / 0.9).log_softmax(-1).gather(-1, ids[..., None])[..., 0]
        ratio, gap = (logp - old).exp(), anchor - logp
        gain = torch.minimum(ratio * advantage[:, None], ratio.clamp(0.8, 1.4) * advantage[:, None])
        return (0.04 * (gap.exp() - gap - 1) - gain).mean()

    agree(
        lambda *t: ops.GrpoLossFunction.apply(*t, None, 0.9, 0.04, 0.2, 0.4, False, *defaults)[0],
        reference,
        *(logits, old - 7, anchor - 7, ids, advantage),
        constant=(1, 2, 4),
    )


@pytest.mark.parametrize("dilation", [1, 2])
def test_neighbourhood_attention(ops, dilation):
    distance = torch.arange(45)[:, None] - torch.arange(45)
    near = (distance.abs() <= 3 * dilation) & (distance % dilation == 0)
    agree(
        lambda q, k, v: ops.LigerFusedNeighborhoodAttentionFunction.apply(q, k, v, 7, dilation),
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, near),
        *randoms(*[(2, 3, 45, 32)] * 3),
    )


def test_attention_residual(ops):
    agree(
        lambda v, query, w: ops.LigerAttnResFunction.apply(v, query, w, 1e-6),
        lambda v, query, w: (((unit_rms(v) * w) @ query).softmax(0)[..., None] * v).sum(0),
        *(t / 3 for t in randoms((4, 2, 19, 200), (200,), (200,))),
    )


def test_mixture_of_experts(ops):
    x, up, down, scores = randoms((37, 64), (4, 96, 64), (4, 64, 48), (37, 4))
    weights, experts = scores.softmax(-1).topk(2)

    def reference(x, up, down, experts, weights):
        gate, value = torch.einsum("tkih,th->tki", up[experts], x).chunk(2, -1)
        return torch.einsum("tkhi,tki,tk->th", down[experts], F.silu(gate) * value, weights)

    agree(ops.LigerFusedMoEFunction.apply, reference, x, up / 8, down / 8, experts.int(), weights)


def test_hyper_connections(ops):
    x, f, pre, post, mixing = randoms((2, 19, 4, 72), (2, 19, 72), (2, 19, 4), (2, 19, 4), (2, 19, 4, 4))
    agree(ops.LigerMHCPreFunction.apply, lambda x, pre: (x * pre[..., None]).sum(-2), x, pre)
    merge = ops.LigerMHCPostResFunction.apply
    agree(merge, lambda x, f, post, mixing: mixing @ x + post[..., None] * f[..., None, :], x, f, post, mixing)


def test_hyper_connection_coefficients(ops):
    def reference(x, phi, bias, *gains):
        parts = (unit_rms(x.flatten(-2)) @ phi).split([4, 4, 16], -1)
        pre, post, mixing = (g * part + b for g, part, b in zip(gains, parts, bias.split([4, 4, 16]), strict=True))
        mixing = mixing.unflatten(-1, (4, 4)).exp()
        for _ in range(20):
            mixing = mixing / mixing.sum(-1, keepdim=True)
            mixing = mixing / mixing.sum(-2, keepdim=True)
        return pre.sigmoid(), 2 * post.sigmoid(), mixing

    x, phi, *rest = randoms((2, 19, 4, 72), (288, 24), (24,), (), (), ())
    coefficients = ops.LigerMHCCoeffsFunction.apply
    agree(lambda *t: coefficients(*t, True, 20, 1e-6, 0.0, 1e-6, 2.0), reference, x, phi / 32, *rest, precision=1e-3)
