"""Turns a Python function into a vendor operator, reachable as torch_npu.NAME and torch.ops.npu.NAME."""

import functools
from collections.abc import Callable
from typing import Any

import torch

OPERATORS: dict[str, Callable[..., Any]] = {}
_library = torch.library.Library("npu", "FRAGMENT")


def operator(function: Callable[..., Any], mutates: tuple[str, ...] = ()) -> Callable[..., Any]:
    """The schema comes from the annotations. The body is made of torch operators, which gives it gradients."""
    name = function.__name__

    def kernel(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            if isinstance(value, torch.Tensor) and value.device.type not in ("npu", "meta"):
                raise RuntimeError(f"torch_npu.{name} needs npu tensors, and got one on {value.device}")
        with torch._C._DisableAutocast():
            return function(*args, **kwargs)

    _library.define(name + torch.library.infer_schema(function, mutates_args=mutates))
    _library.impl(name, kernel, "CompositeImplicitAutograd")
    OPERATORS[name] = getattr(torch.ops.npu, name)
    return function


def in_place_operator(*mutates: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return functools.partial(operator, mutates=mutates)


def refuse(name: str, **used: object) -> None:
    """Raise if an option that Jumar lacks is in use. Each value is a tensor, or true, when it is."""
    for option, value in used.items():
        if isinstance(value, torch.Tensor) or value:
            raise NotImplementedError(f"Jumar's torch_npu.{name} does not support this use of {option}")


def wide(tensor: torch.Tensor) -> torch.Tensor:
    """The operators compute in float32 and round once, as the vector unit's kernels do."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def halves(tensor: torch.Tensor, dim: int = -1, interleaved: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    """The front and back of a dimension, or its even and odd places."""
    size = tensor.shape[dim]
    if size % 2:
        raise ValueError(f"dimension {dim} must have an even size, and the shape is {tuple(tensor.shape)}")
    dim %= tensor.dim()
    if interleaved:
        return tensor.unflatten(dim, (size // 2, 2)).unbind(dim + 1)
    return tensor.unflatten(dim, (2, size // 2)).unbind(dim)
