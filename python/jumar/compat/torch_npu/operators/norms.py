"""Normalisation. Statistics are float32, and keep the normalised dimensions with size 1."""

from torch import Tensor

from .registry import operator, wide


def _normalised_dims(x: Tensor, gamma: Tensor) -> tuple[int, ...]:
    if gamma.dim() == 0 or x.shape[-gamma.dim() :] != gamma.shape:
        raise ValueError(f"gamma's shape {tuple(gamma.shape)} must be the end of the input's, {tuple(x.shape)}")
    return tuple(range(-gamma.dim(), 0))


def _rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    rstd = (x.square().mean(_normalised_dims(x, gamma), keepdim=True) + epsilon).rsqrt()
    return x * rstd * gamma, rstd


@operator
def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    y, rstd = _rms_norm(wide(input), gamma, epsilon)
    return y.to(input.dtype), rstd


@operator
def npu_gemma_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    y, rstd = _rms_norm(wide(input), 1 + wide(gamma), epsilon)
    return y.to(input.dtype), rstd


@operator
def npu_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor, Tensor]:
    x = wide(x1) + x2
    y, rstd = _rms_norm(x, gamma, epsilon)
    return y.to(x1.dtype), rstd, x.to(x1.dtype)


@operator
def npu_add_layer_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor, epsilon: float = 1e-5, additional_output: bool = False
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    x = wide(x1) + x2
    mean = x.mean(_normalised_dims(x, gamma), keepdim=True)
    y, rstd = _rms_norm(x - mean, gamma, epsilon)
    return (y + beta).to(x1.dtype), mean, rstd, x.to(x1.dtype)
