"""Rotary position embedding."""

import torch
from torch import Tensor

from .registry import halves, in_place_operator, operator, refuse, wide


@operator
def npu_rotary_mul(
    input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    refuse("npu_rotary_mul", rotary_mode=rotary_mode not in ("half", "interleave"))
    x = wide(input)
    if rotate is not None:
        turned = x @ rotate.to(x.dtype)
    else:
        first, second = halves(x, interleaved=rotary_mode == "interleave")
        turned = torch.stack((-second, first), dim=-2 if rotary_mode == "half" else -1).flatten(-2)
    return (x * r1 + turned * r2).to(input.dtype)


@operator
def npu_interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return npu_rotary_mul(torch.cat(halves(x, interleaved=True), dim=-1), cos, sin)


@in_place_operator("query", "key")
def npu_apply_rotary_pos_emb(
    query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, layout: str = "BSND", rotary_mode: str = "half"
) -> tuple[Tensor, Tensor]:
    """In every layout cos and sin have one head, so broadcasting makes `layout` needless."""
    for tensor in (query, key):
        tensor.copy_(npu_rotary_mul(tensor, cos, sin, rotary_mode))
    return query, key
