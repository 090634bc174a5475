"""Casts, layouts and plain products."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .registry import in_place_operator, operator


@operator
def npu_dtype_cast(input: Tensor, dtype: torch.dtype) -> Tensor:
    return input.to(dtype)


@operator
def npu_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.nn.functional.linear(input, weight, bias)


@operator
def npu_confusion_transpose(input: Tensor, perm: Sequence[int], shape: Sequence[int], transpose_first: bool) -> Tensor:
    return (input.permute(perm).reshape(shape) if transpose_first else input.reshape(shape).permute(perm)).contiguous()


@in_place_operator("input")
def npu_scatter_nd_update_(input: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return input.index_put_(indices.long().unbind(-1), updates)


@operator
def npu_scatter_nd_update(input: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return npu_scatter_nd_update_(input.clone(), indices, updates)
