"""One matrix product per expert."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from .registry import OPERATORS, refuse, wide

Tensors = Sequence[Tensor] | None


def _group_sizes(group_list: Tensor | Sequence[int], running_sums: bool, groups: int, rows: int) -> list[int]:
    numbers = group_list.tolist() if isinstance(group_list, Tensor) else list(group_list)
    sizes = [end - start for start, end in itertools.pairwise([0, *numbers])] if running_sums else numbers
    if len(sizes) != groups or min(sizes) < 0 or sum(sizes) > rows:
        raise ValueError(f"group_list {numbers} does not divide {rows} rows among {groups} weights")
    return sizes


def _per_group(tensors: Tensors, stacked: bool, groups: int) -> Sequence[Tensor | None]:
    return [None] * groups if not tensors else tensors[0].unbind() if stacked else tensors


def _product(x: Tensor, weight: Tensor, bias: Tensor | None, scale: Tensor | None, per_token: Tensor | None) -> Tensor:
    # float64 holds every sum of int8 products exactly.
    result = wide(x) @ wide(weight) if x.is_floating_point() else x.double() @ weight.double()
    if bias is not None and not bias.is_floating_point():
        result, bias = result + bias, None
    if scale is not None:
        result = result.float() * scale
    if per_token is not None:
        result = result * per_token.unsqueeze(-1)
    return result if bias is None else result + bias


def npu_grouped_matmul(
    x: Sequence[Tensor],
    weight: Sequence[Tensor],
    *,
    bias: Tensors = None,
    scale: Tensors = None,
    antiquant_scale: Tensors = None,
    antiquant_offset: Tensors = None,
    per_token_scale: Tensors = None,
    group_list: Tensor | Sequence[int] | None = None,
    split_item: int = 0,
    group_type: int | None = None,
    group_list_type: int | None = 0,
    act_type: int | None = 0,
    output_dtype: torch.dtype | None = None,
    tuning_config: Sequence[int] | None = None,
) -> list[Tensor]:
    """Groups are runs of rows. Rows after the last group, which the chip leaves unwritten, are zero."""
    dtype = output_dtype or x[0].dtype
    quantised = not x[0].is_floating_point()
    refuse(
        "npu_grouped_matmul",
        x=quantised and x[0].dtype != torch.int8,
        weight=weight[0].dtype != (torch.int8 if antiquant_scale else x[0].dtype),
        scale=bool(scale and not (quantised and scale[0].is_floating_point())),
        output_dtype=dtype.is_floating_point != (not quantised or bool(scale)) or dtype == torch.int8,
        group_type=group_type not in (None, -1, 0),
        group_list_type=group_list_type not in (None, 0, 1),
        act_type=act_type,
    )
    stacked = weight[0].dim() == 3
    weights = list(weight[0].unbind() if stacked else weight)
    groups, inputs, tokens, spare = len(weights), list(x), list(per_token_scale or []), 0
    if len(x) == 1 and group_list is not None:
        sizes = _group_sizes(group_list, not group_list_type, groups, len(x[0]))
        spare = len(x[0]) - sum(sizes)
        inputs, tokens = (list(whole[0][: sum(sizes)].split(sizes)) if whole else [] for whole in (inputs, tokens))
    if len(inputs) != groups:
        raise ValueError(f"there are {len(inputs)} inputs for {groups} weights; a single input needs a group_list")
    factors, offsets, biases, scales = (
        _per_group(tensors, stacked, groups) for tensors in (antiquant_scale, antiquant_offset, bias, scale)
    )
    results = []
    for group, (matrix, factor, offset) in enumerate(zip(weights, factors, offsets, strict=True)):
        if factor is not None:
            refuse("npu_grouped_matmul", antiquant_scale=factor.dim() != 1)
            matrix = (wide(matrix) + (0 if offset is None else offset)) * factor
        per_token = tokens[group] if tokens else None
        results.append(_product(inputs[group], matrix, biases[group], scales[group], per_token).to(dtype))
    return results if split_item < 2 else [torch.constant_pad_nd(torch.cat(results), (0, 0, 0, spare))]


# No schema can say that `group_list` is a tensor or a list, so this one is not in torch.ops.npu.
OPERATORS["npu_grouped_matmul"] = npu_grouped_matmul
