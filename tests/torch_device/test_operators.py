"""torch's operators give on npu what they give on the CPU."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves


def assert_same(on_npu, on_cpu, **tolerance):
    got, expected = tree_leaves(on_npu), tree_leaves(on_cpu)
    assert [tensor.device.type for tensor in got] == ["npu"] * len(expected)
    torch.testing.assert_close([tensor.cpu() for tensor in got], expected, **(tolerance or {"rtol": 0, "atol": 0}))


def with_gradients(function, tensors, device, dtype=None):
    leaves = [tensor.detach().to(device, dtype).requires_grad_() for tensor in tensors]
    result = function(*leaves)
    seed = torch.linspace(-1, 1, result.numel()).view(result.shape).half()
    return result, torch.autograd.grad(result, leaves, seed.to(result))


def randoms(shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


PRODUCTS = {
    "mm": (torch.mm, [(9, 40), (40, 7)]),
    "mv": (torch.mv, [(9, 40), (40,)]),
    "linear": (F.linear, [(2, 9, 40), (7, 40), (7,)]),
    "decode": (F.linear, [(1, 400), (7, 400)]),
    "baddbmm": (lambda c, a, b: torch.baddbmm(c, a, b, beta=0.5, alpha=2), [(2, 9, 7), (2, 9, 40), (2, 40, 7)]),
    "conv": (lambda x, w, b: F.conv2d(x, w, b, padding=1), [(2, 3, 8, 8), (4, 3, 3, 3), (4,)]),
    "conv_transpose": (F.conv_transpose1d, [(2, 3, 8), (3, 4, 3)]),
    "attention": (lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True), [(2, 2, 20, 16)] * 3),
}
OTHERS = {
    "broadcast": (lambda a, b: (a + 2) * b.exp() / 3, [(4, 1), (5,)]),
    "views": (lambda a: a.T[1:, ::2].unfold(0, 2, 1).reshape(-1).flip(0), [(6, 5)]),
    "in_place": (lambda a, b: a.clone()[1:].mul_(b).relu_(), [(4, 5), (5,)]),
    "cat": (lambda a, b: torch.cat([a, b, a]).sort(0).values, [(2, 3), (4, 3)]),
    "cpu_index": (lambda a: a[torch.tensor([2, 0]), 1:] * torch.tensor(2.0), [(4, 5)]),
    "mask": (lambda a: a[a > 0].cumsum(0), [(4, 5)]),
    "silu": (F.silu, [(100,)]),
    "layer_norm": (lambda x, w: F.layer_norm(x, (8,), w), [(3, 8), (8,)]),
    "loss": (lambda x: F.cross_entropy(x, torch.tensor([1, 0, 3], device=x.device)), [(3, 8)]),
    "conjugate": (lambda a: torch.fft.fft(a).conj().clone().imag, [(8,)]),
    "solve": (torch.linalg.solve, [(4, 4), (4, 2)]),
    "learnt_mask": (F.scaled_dot_product_attention, [(1, 2, 4, 8)] * 3 + [(4, 4)]),
}


@pytest.mark.parametrize("name", PRODUCTS | OTHERS)
def test_values_and_gradients_equal_the_cpus(name):
    function, shapes = (PRODUCTS | OTHERS)[name]
    tensors = randoms(shapes)
    assert_same(with_gradients(function, tensors, "npu"), with_gradients(function, tensors, "cpu"))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", PRODUCTS)
def test_half_products_accumulate_in_float32(name, dtype):
    function, shapes = PRODUCTS[name]
    tensors = [tensor.to(dtype) for tensor in randoms(shapes)]
    exact = [tensor.to(dtype) for tensor in tree_leaves(with_gradients(function, tensors, "cpu", torch.float64))]
    step = torch.finfo(dtype).eps
    assert_same(with_gradients(function, tensors, "npu"), exact, rtol=2 * step, atol=4 * step)


def labels(x, *shape):
    return (torch.arange(math.prod(shape)).view(shape) % 3).to(x.device)


LONG_SUMS = {
    "nll_loss": (lambda x: F.nll_loss(x * 8, labels(x, 16384)), (16384, 3)),
    "weighted_nll_loss": (lambda x: F.nll_loss(x * 8, labels(x, 16384), x.new_tensor([1, 2, 0.5])), (16384, 3)),
    "nll_loss_2d": (lambda x: F.nll_loss(x * 8, labels(x, 4, 64, 64)), (4, 3, 64, 64)),
    "multi_margin_loss": (lambda x: F.multi_margin_loss(x, labels(x, 512)), (512, 4)),
    "multilabel_margin_loss": (lambda x: F.multilabel_margin_loss(x, 1 - labels(x, 512, 3)), (512, 3)),
    "embedding": (lambda x: F.embedding(labels(x, 16384), x), (3, 4)),
    "layer_norm_bias": (lambda x: F.layer_norm(labels(x, 16384, 4).to(x), [4], x.new_zeros(4), x), (4,)),
    "avg_pool3d": (lambda x: F.avg_pool3d(x, 16), (1, 1, 16, 16, 32)),
    "cdist": (lambda x: torch.cdist(x, x.new_zeros(2, 4096)), (3, 4096)),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", LONG_SUMS)
def test_long_half_sums_round_once(name, dtype):
    function, shape = LONG_SUMS[name]
    values = (torch.randint(5, 12, shape, generator=torch.Generator().manual_seed(0)) / 8).to(dtype)

    def with_gradient(x):
        result = function(x.requires_grad_())
        return [result, *torch.autograd.grad(result, x, torch.ones_like(result))]

    got, exact = with_gradient(values.npu()), with_gradient(values.double())
    assert_same(got, [tensor.to(dtype) for tensor in exact], rtol=2 * torch.finfo(dtype).eps, atol=1e-7)


def test_a_widened_loss_fills_both_of_its_destinations():
    x = torch.full((16384, 3), -8.0, dtype=torch.half, device="npu")
    loss, weight = x.new_empty(()), x.new_empty(())
    torch.ops.aten.nll_loss_forward.output(x, labels(x, 16384), None, 1, -100, output=loss, total_weight=weight)
    assert (loss.item(), weight.item()) == (8, 16384)


def test_half_products_write_to_their_destination():
    a, b, c = (tensor.half() for tensor in randoms([(9, 40), (40, 7), (7, 9)]))
    out, strided = torch.empty(0, dtype=torch.half, device="npu"), c.npu().T
    assert torch.mm(a.npu(), b.npu(), out=out) is out
    strided.addmm_(a.npu(), b.npu())
    assert_same([out, strided], [(a.float() @ b.float()).half(), torch.addmm(c.T.float(), a.float(), b.float()).half()])
    assert strided.stride() == (1, 9)
    with pytest.raises(RuntimeError, match="dtype"):
        torch.mm(a.npu(), b.float().npu())


def test_attention_reaches_the_flash_kernel():
    query = torch.randn(1, 2, 8, 16, device="npu", requires_grad=True)
    assert "FlashAttention" in F.scaled_dot_product_attention(query, query, query).grad_fn.name()


def test_out_grows_the_storage_that_its_views_share():
    out = torch.empty(0, device="npu:1")
    earlier_view = out[:]
    assert torch.arange(1000.0, out=out) is out
    assert_same(out, torch.arange(1000.0))
    assert out.device.index == 1 and earlier_view.untyped_storage().data_ptr() == out.data_ptr()


@pytest.mark.parametrize("shift", [1, -1])
def test_a_copy_between_strided_views_reads_before_it_writes(shift):
    x = torch.arange(15 * 2048.0).view(3, 5, 2048)
    front, back = slice(0, 4), slice(1, 5)
    to, source = (back, front) if shift > 0 else (front, back)
    on_npu = x.npu()
    on_npu[:, to] = on_npu[:, source]
    x[:, to] = x[:, source].clone()
    assert_same(on_npu, x)


def test_overlap_between_input_and_output_is_refused():
    x = torch.arange(8.0, device="npu")
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])


def test_a_write_invalidates_what_autograd_saved():
    y = torch.ones(3, device="npu", requires_grad=True).exp()
    y.detach().copy_(torch.zeros(3))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("other", ["cpu", "npu:1"])
def test_mixing_devices_is_refused(other):
    here, there = torch.ones(3, device="npu:0"), torch.ones(3, device=other)
    for mix in (lambda: here + there, lambda: there.add_(here), lambda: torch.cat([here, there])):
        with pytest.raises(RuntimeError, match="same device"):
            mix()
    assert there.tolist() == [1, 1, 1]


MODULES = {
    "lstm": lambda: nn.LSTM(8, 4, 2),
    "gru": lambda: nn.GRU(8, 4, bias=False),
    "batch_norm": lambda: nn.Sequential(nn.Conv1d(5, 5, 3, bias=False), nn.BatchNorm1d(5)),
    "transformer": lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True),
}


@pytest.mark.parametrize("options", [{"foreach": True}, {"fused": True}])
@pytest.mark.parametrize("name", MODULES)
def test_training_follows_the_cpus(name, options):
    torch.manual_seed(0)
    model, x = MODULES[name](), torch.randn(3, 5, 8)

    def trained(device):
        own = copy.deepcopy(model).to(device)
        optimizer = torch.optim.SGD(own.parameters(), lr=0.1, momentum=0.9, **options)
        for _ in range(3):
            optimizer.zero_grad()
            tree_leaves(own(x.to(device)))[0].sin().mean().backward()
            optimizer.step()
        return list(own.state_dict().values())

    assert_same(trained("npu"), trained("cpu"), rtol=1e-5, atol=1e-6)


def test_an_encoder_with_padding_needs_no_nested_tensor():
    model, x = nn.TransformerEncoder(MODULES["transformer"](), 1).eval(), torch.randn(2, 3, 8)
    padding = torch.tensor([[False, False, True], [False, False, False]])
    expected = model(x, src_key_padding_mask=padding).detach()
    with torch.no_grad():
        assert_same(model.npu()(x.npu(), src_key_padding_mask=padding.npu()), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast(dtype):
    layer, x = nn.Linear(4, 4).npu(), torch.randn(2, 4, device="npu")
    with torch.autocast("npu", dtype=dtype):
        low = layer(x)
        assert (low.dtype, low.relu().dtype, low.softmax(-1).dtype) == (dtype, dtype, torch.float32)
        assert (torch.dot(low[0], x[0]).dtype, torch.dot(low[0], low[1]).dtype) == (torch.float32, dtype)
        assert (x.double() @ x.double().T).dtype == torch.float64
        assert (x.cpu() @ x.cpu().T).dtype == torch.float32
    assert torch.equal(low, F.linear(x.to(dtype), layer.weight.to(dtype), layer.bias.to(dtype)))
    low.sum().backward()
    assert layer.bias.grad.dtype == torch.float32 and layer.bias.grad.tolist() == [2.0] * 4


def test_grad_scaler_skips_a_step_that_overflows():
    weight = torch.ones(2, device="npu", requires_grad=True)
    optimizer, scaler = torch.optim.SGD([weight], lr=1), torch.npu.amp.GradScaler(init_scale=4)
    for factor, expected in ((float("inf"), 1), (3, -2)):
        optimizer.zero_grad()
        scaler.scale(weight.sum() * factor).backward()
        scaler.step(optimizer)
        scaler.update()
        assert weight.tolist() == [expected] * 2
    assert scaler.get_scale() == 2


@pytest.mark.parametrize(
    ("dtype", "value", "stored"),
    [
        (torch.int8, 300, 44),
        (torch.uint8, -257, 255),
        (torch.int32, 2**31, -(2**31)),
        (torch.int32, float("nan"), 0),
        (torch.int16, -1e9, -(2**15)),
        (torch.int64, float("inf"), 2**63 - 1),
        (torch.int64, -(2**63), -(2**63)),
        (torch.uint32, 2**32 + 5, 5),
        (torch.float16, -1e9, float("-inf")),
        (torch.float32, 1e300, float("inf")),
        (torch.float64, 0.1, 0.1),
    ],
)
def test_a_fill_value_that_overflows_is_fitted_as_the_vendor_does(dtype, value, stored):
    x = torch.zeros(2, dtype=dtype, device="npu")
    x[0] = value
    x[1:].fill_(value)
    assert x.tolist() == [stored] * 2


def test_types_that_the_vendor_accepts_and_the_cpu_does_not():
    flags = torch.tensor([True, False], device="npu")
    assert_same([flags // flags[:1], flags - flags[:1]], [flags.cpu(), ~flags.cpu()])
    assert torch.ones(2, device="npu").half().masked_fill(flags, -1e9).tolist() == [float("-inf"), 1]
    for draw, wide, narrow in (
        (lambda **options: torch.randn(99, **options), torch.float32, torch.int32),
        (lambda **options: torch.randint(-2, 2, (99,), **options), torch.int64, torch.bool),
    ):
        torch.manual_seed(0)
        assert_same(draw(dtype=narrow, device="npu"), draw(dtype=wide).to(narrow))


def test_another_librarys_operator_runs_its_cpu_kernel():
    with torch.library._scoped_library("jumar_test", "FRAGMENT") as library:
        library.define("halves(Tensor x) -> Tensor[]")
        library.impl("halves", lambda x: list(torch.from_numpy(x.numpy() * 2).chunk(2)), "CPU")
        library.define("elsewhere(Tensor x) -> Tensor")
        library.impl("elsewhere", torch.clone, "CUDA")
        x = torch.arange(4.0)
        assert_same(torch.ops.jumar_test.halves(x.npu()), list((x * 2).chunk(2)))
        with pytest.raises(NotImplementedError, match=r"jumar_test::elsewhere.* on npu"):
            torch.ops.jumar_test.elsewhere(x.npu())


def test_sparse_tensors_are_refused():
    with pytest.raises(NotImplementedError, match="dense tensors only"):
        torch.eye(2, device="npu").to_sparse()
    with pytest.raises(NotImplementedError, match="dense tensors only"):
        torch.eye(2).to_sparse().npu()


def test_compiled_functions_run():
    def function(x):
        return x.sin() * 2

    tensors = randoms([(5,)])
    assert_same(with_gradients(torch.compile(function), tensors, "npu"), with_gradients(function, tensors, "cpu"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_beside_cuda():
    x = torch.arange(4.0, device="cuda", requires_grad=True)
    assert torch.equal((x.detach().npu() * 2).cuda(), x * 2)
    with pytest.raises(RuntimeError, match="same device"):
        x + x.npu()
    with pytest.raises(RuntimeError, match="backward through CUDA tensors"):
        x.square().sum().backward()


@pytest.mark.parametrize("rows", [1, 4, 5])
@pytest.mark.parametrize(("depth", "width"), [(577, 301), (5, 20001), (70001, 1)])
def test_a_few_rows_times_a_large_weight(rows, depth, width):
    def products(x, padded, bias):
        weight = padded[:, 1:-2]
        general = torch.addmm(bias, x, weight.T, beta=2, alpha=3), torch.addmm(bias.expand(rows, -1), x, weight.T)
        return torch.stack([F.linear(x, weight), F.linear(x, weight, bias), x @ weight.T.contiguous(), *general])

    tensors = [t.round() for t in randoms([(rows, depth), (width, depth + 3), (width,)])]  # exact in any order
    with torch.inference_mode():
        assert_same(products(*(t.npu() for t in tensors)), products(*tensors))
    assert_same(
        with_gradients(products, tensors, "npu"), with_gradients(products, tensors, "cpu"), rtol=1e-4, atol=1e-2
    )
