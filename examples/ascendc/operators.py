"""The Ascend C examples as functions of tensors: jumar run examples/ascendc/operators.py"""

from functools import cache
from pathlib import Path

import torch

import jumar.ascendc

HERE = Path(__file__).parent
CUBE_CORES, VECTOR_CORES = 24, 48


@cache
def kernels(name: str) -> jumar.ascendc.Module:
    return jumar.ascendc.load(HERE / f"{name}.cpp")


@cache
def project(name: str) -> jumar.ascendc.Operator:
    return jumar.ascendc.load_operator(HERE / name)


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    z = torch.empty_like(x)
    kernel = kernels("add").add_float16 if x.dtype == torch.float16 else kernels("add").add_float32
    kernel[VECTOR_CORES](x, y, z, x.numel())
    return z


def gelu(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    kernels("gelu").gelu[VECTOR_CORES](x, y, x.numel())
    return y


def softmax(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    kernels("softmax").softmax[VECTOR_CORES](x, y, *x.shape)
    return y


def layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    kernels("layer_norm").layer_norm[VECTOR_CORES](x, weight, bias, y, *x.shape, 1e-5)
    return y


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return project("matmul_custom")(a, b)


def mmad(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, device=a.device)
    kernels("mmad")["mmad<half>" if a.dtype == torch.float16 else "mmad<float>"][CUBE_CORES](a, b, c, m, n, k)
    return c


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    length, width = q.shape[-2:]
    out, scores = torch.empty_like(q), torch.empty(CUBE_CORES, 128, length, device=q.device)
    kernels("attention").attention[CUBE_CORES](q, k, v, out, scores, q.shape[:-2].numel(), length, width, width**-0.5)
    return out


# Each example, torch's function, and the shapes of some inputs.
EXAMPLES = {
    add: (torch.add, [(100_003,)] * 2),
    gelu: (torch.nn.functional.gelu, [(100_003,)]),
    softmax: (lambda x: x.softmax(-1), [(301, 1001)]),
    layer_norm: (lambda x, w, b: torch.layer_norm(x, w.shape, w, b), [(301, 1001), (1001,), (1001,)]),
    matmul: (torch.matmul, [(301, 203), (203, 405)]),
    mmad: (torch.matmul, [(301, 203), (203, 405)]),
    attention: (torch.nn.functional.scaled_dot_product_attention, [(2, 3, 301, 61)] * 3),
}

if __name__ == "__main__":
    for example, (reference, shapes) in EXAMPLES.items():
        inputs = [torch.randn(shape) for shape in shapes]
        result = example(*(tensor.npu() for tensor in inputs)).cpu()
        torch.testing.assert_close(result, reference(*inputs), rtol=1e-4, atol=1e-4)
        print(f"{example.__name__} matches torch")
