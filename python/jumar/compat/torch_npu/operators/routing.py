"""Choosing experts and tokens."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .registry import operator, refuse, wide


@operator
def npu_moe_gating_top_k_softmax(
    x: Tensor, finished: Tensor | None = None, k: int = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """A finished row gets the number of experts in place of each expert's index."""
    if not 0 < k <= x.shape[-1]:
        raise ValueError(f"k is {k}, and must be from 1 to the number of experts, {x.shape[-1]}")
    weights, experts = (part[..., :k] for part in wide(x).softmax(-1).sort(descending=True, stable=True))
    if finished is not None:
        experts = experts.masked_fill(finished.unsqueeze(-1), x.shape[-1])
    rows = torch.arange(experts.numel(), dtype=torch.int32, device=x.device).view(k, -1).T.reshape(experts.shape)
    return weights.to(x.dtype).contiguous(), experts.int().contiguous(), rows.contiguous()


@operator
def npu_moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """The tokens sorted by expert, and the place that each entry of `indices` went to."""
    refuse("npu_moe_token_permute", padded_mode=padded_mode)
    order = indices.flatten().argsort(stable=True)
    copies = indices.shape[1] if indices.dim() == 2 else 1
    return tokens[order[: num_out_tokens or None] // copies], order.argsort().int()


@operator
def npu_moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: Sequence[int] | None = None,
) -> Tensor:
    refuse("npu_moe_token_unpermute", padded_mode=padded_mode)
    tokens = permuted_tokens[sorted_indices]
    if probs is None:
        return tokens
    return (wide(tokens).unflatten(0, probs.shape) * probs.unsqueeze(-1)).sum(1).to(tokens.dtype)


@operator
def npu_top_k_top_p(logits: Tensor, p: Tensor | None = None, k: Tensor | None = None) -> Tensor:
    values, order = logits.sort(stable=True)
    if k is not None:
        threshold = values.gather(-1, logits.shape[-1] - k.long().unsqueeze(-1))
        values = values.masked_fill(values < threshold, -math.inf)
    if p is not None:
        dropped = wide(values).softmax(-1).cumsum(-1) <= 1 - wide(p).unsqueeze(-1)
        dropped[..., -1] = False
        values = values.masked_fill(dropped, -math.inf)
    return values.scatter(-1, order, values)
