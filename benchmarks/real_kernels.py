"""Ten operators from the liger-kernel wheel's Ascend back end, unedited: `jumar run real_kernels.py [CASE...]`.

Each is called through Liger's own host code, so its tiling, allocations and torch calls count against us.
"""

import os

os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # Liger prefers a visible GPU
os.environ.setdefault("LIGER_KERNEL_IMPL", "ascend")

import torch
import torch.nn.functional as F
from liger_kernel import ops
from yardstick import dev, eager_and_compiled, main


def first(result):
    return result[0] if isinstance(result, tuple) else result


def case(operator, peer, *tensors):
    """Everything that `operator` and `peer` return is computed; the first result is compared."""
    on_device = [dev(t) for t in tensors]
    peers = {name: lambda call=call: first(call()) for name, call in eager_and_compiled(peer, *tensors).items()}
    return lambda: first(operator(*on_device)), peers


def rms_norm_bf16():
    x, w = torch.randn(1024, 4096).bfloat16(), torch.randn(4096).bfloat16()
    return case(
        lambda x, w: ops.LigerRMSNormFunction.apply(x, w, 1e-6), lambda x, w: F.rms_norm(x, (4096,), w, 1e-6), x, w
    )


def add_rms_norm_f32():
    def peer(x, residual, w):
        total = x + residual
        return F.rms_norm(total, (2048,), w, 1e-6), total

    tensors = torch.randn(1024, 2048), torch.randn(1024, 2048), torch.randn(2048)
    return case(lambda *t: ops.LigerFusedAddRMSNormFunction.apply(*t, 1e-6), peer, *tensors)


def layer_norm_f32():
    tensors = torch.randn(2048, 1024), torch.randn(1024), torch.randn(1024)
    return case(
        lambda *t: ops.LigerLayerNormFunction.apply(*t, 1e-5), lambda x, w, b: F.layer_norm(x, (1024,), w, b), *tensors
    )


def swiglu_bf16():
    a, b = torch.randn(2, 512, 11008).bfloat16()
    return case(ops.LigerSiLUMulFunction.apply, lambda a, b: F.silu(a) * b, a, b)


def geglu_backward_f32():
    def peer(a, b, grad):
        return torch.ops.aten.gelu_backward(grad * b, a, approximate="tanh"), grad * F.gelu(a, approximate="tanh")

    return case(ops.geglu_backward, peer, *torch.randn(3, 512, 4096))


def rope_bf16():
    def peer(q, k, cos, sin):
        def rotated(x):
            x = x.float()
            return (x * cos + torch.cat([-x[..., 64:], x[..., :64]], -1) * sin).bfloat16()

        return rotated(q), rotated(k)

    q, k = (torch.randn(1, 1024, heads, 128).bfloat16().transpose(1, 2) for heads in (32, 8))
    angle = torch.randn(1, 1024, 64).repeat(1, 1, 2)
    return case(ops.LigerRopeFunction.apply, peer, q, k, angle.cos().bfloat16(), angle.sin().bfloat16())


def softmax_f32():
    return case(ops.LigerSoftmaxFunction.apply, lambda x: x.softmax(-1), torch.randn(1024, 4096))


def cross_entropy_f32():
    x, y = torch.randn(128, 32000), torch.randint(32000, (128,))
    return case(lambda x, y: ops.LigerCrossEntropyFunction.apply(x, y, None), F.cross_entropy, x, y)


def kl_div_f32():
    log_q, p = torch.randn(128, 32000).log_softmax(-1), torch.randn(128, 32000).softmax(-1)
    return case(ops.LigerKLDivLossFunction.apply, lambda log_q, p: F.kl_div(log_q, p, reduction="batchmean"), log_q, p)


def embedding_f32():
    table, ids = torch.randn(32000, 1024), torch.randint(32000, (4, 1024))
    return case(ops.LigerEmbeddingFunction.apply, lambda table, ids: F.embedding(ids, table), table, ids)


CASES = [
    rms_norm_bf16,
    add_rms_norm_f32,
    layer_norm_f32,
    swiglu_bf16,
    geglu_backward_f32,
    rope_bf16,
    softmax_f32,
    cross_entropy_f32,
    kl_div_f32,
    embedding_f32,
]

if __name__ == "__main__":
    main(CASES, floor=0.0, mean=1.0)
