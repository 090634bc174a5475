"""Quantisation to 8 bits, rounding to nearest even."""

import torch
from torch import Tensor

from .registry import operator, refuse, wide

_STORED_AS = {torch.qint8: torch.int8, torch.quint8: torch.uint8, torch.qint32: torch.int32}


def _saturate(values: Tensor, dtype: torch.dtype) -> Tensor:
    limits = torch.iinfo(dtype)
    # float32 cannot hold the upper limit of int32.
    return (values.double() if limits.bits > 16 else values).round().clamp(limits.min, limits.max).to(dtype)


@operator
def npu_dynamic_quant(
    x: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: torch.dtype | None = None,
    quant_mode: str = "pertoken",
) -> tuple[Tensor, Tensor]:
    refuse("npu_dynamic_quant", dst_type=dst_type not in (None, torch.int8), quant_mode=quant_mode != "pertoken")
    values = wide(x)
    if smooth_scales is not None and group_index is not None:
        rows = torch.arange(x.shape[:-1].numel(), device=x.device).view(x.shape[:-1])
        values = values * smooth_scales[torch.bucketize(rows, group_index.long(), right=True)]
    elif smooth_scales is not None:
        values = values * smooth_scales
    scale = values.abs().amax(-1, keepdim=True) / 127
    return _saturate((values / scale).nan_to_num(0), torch.int8), scale.squeeze(-1)


@operator
def npu_quantize(
    input: Tensor, scales: Tensor, zero_points: Tensor | None, dtype: torch.dtype, axis: int = 1, div_mode: bool = True
) -> Tensor:
    dtype = _STORED_AS.get(dtype, dtype)
    refuse("npu_quantize", dtype=dtype not in _STORED_AS.values())
    if not div_mode and axis != -2:
        axis = -1

    def along_axis(factors: Tensor) -> Tensor:
        if factors.dim() != 1 or factors.numel() == 1:
            return factors
        return factors.view([-1 if dim == axis % input.dim() else 1 for dim in range(input.dim())])

    values = wide(input) / along_axis(scales) if div_mode else wide(input) * along_axis(scales)
    return _saturate(values if zero_points is None else values + along_axis(zero_points), dtype)


@operator
def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: torch.dtype | None = None,
) -> Tensor:
    packed = {"x1": x1.dtype != torch.int8, "x2": x2.dtype != torch.int8, "scale": not scale.is_floating_point()}
    output_dtype = output_dtype or torch.int8
    refuse("npu_quant_matmul", **packed, output_dtype=output_dtype not in (torch.int8, torch.float16, torch.bfloat16))
    # float64 holds every sum of int8 products exactly, and has a fast kernel.
    result = x1.double() @ x2.double()
    if bias is not None and not bias.is_floating_point():
        result = result + bias
    result = result.float() * scale
    if pertoken_scale is not None:
        result = result * pertoken_scale.unsqueeze(-1)
    for addend in (offset, bias):
        if addend is not None and addend.is_floating_point():
            result = result + addend
    return _saturate(result, torch.int8) if output_dtype == torch.int8 else result.to(output_dtype)
