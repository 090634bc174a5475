"""Activations, plain and gated."""

import torch
from torch import Tensor
from torch.nn import functional

from .registry import halves, operator, refuse, wide


@operator
def npu_silu(input: Tensor) -> Tensor:
    return functional.silu(input)


@operator
def npu_mish(input: Tensor) -> Tensor:
    return functional.mish(input)


@operator
def npu_gelu(input: Tensor, approximate: str = "none") -> Tensor:
    return functional.gelu(input, approximate=approximate)


@operator
def npu_fast_gelu(input: Tensor) -> Tensor:
    x = wide(input)
    return (x * torch.sigmoid(1.702 * x)).to(input.dtype)


@operator
def fast_gelu(input: Tensor) -> Tensor:
    return npu_fast_gelu(input)


@operator
def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    gate, value = halves(wide(input), dim)
    return (functional.silu(gate) * value).to(input.dtype)


@operator
def npu_clipped_swiglu(
    x: Tensor,
    *,
    group_index: Tensor | None = None,
    dim: int = -1,
    alpha: float = 1.702,
    limit: float = 7.0,
    bias: float = 1.0,
    interleaved: bool = True,
) -> Tensor:
    """Rows past the sum of `group_index` are unspecified on the chip, and are computed like the others here."""
    gate, value = halves(wide(x), dim, interleaved)
    gate = gate.clamp(max=limit)
    return (gate * torch.sigmoid(alpha * gate) * (value.clamp(-limit, limit) + bias)).to(x.dtype)


@operator
def npu_gelu_mul(input: Tensor, *, approximate: str = "none") -> Tensor:
    gate, value = halves(wide(input))
    return (functional.gelu(gate, approximate=approximate) * value).to(input.dtype)


@operator
def npu_geglu(input: Tensor, dim: int = -1, approximate: int = 1, activate_left: bool = False) -> tuple[Tensor, Tensor]:
    refuse("npu_geglu", approximate=approximate not in (0, 1))
    left, right = halves(wide(input), dim)
    gate, value = (left, right) if activate_left else (right, left)
    activated = functional.gelu(gate, approximate="tanh" if approximate else "none")
    return (activated * value).to(input.dtype), activated.to(input.dtype)


@operator
def npu_scaled_masked_softmax(x: Tensor, mask: Tensor, scale: float = 1.0, fixed_triu_mask: bool = False) -> Tensor:
    refuse("npu_scaled_masked_softmax", fixed_triu_mask=fixed_triu_mask)
    scores = wide(x) * scale
    return scores.masked_fill(mask.bool(), torch.finfo(scores.dtype).min).softmax(-1).to(x.dtype)
