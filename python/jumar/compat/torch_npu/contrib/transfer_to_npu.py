"""Importing this makes code written for CUDA run on `npu`: "cuda" devices and torch.cuda then mean the npu's."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _triton
from torch.utils._device import _device_constructors

from .. import npu

_LIKES = ["empty_like", "full_like", "ones_like", "rand_like", "randint_like", "randn_like", "zeros_like"]
_OTHER_FACTORIES = ["normal", "empty_permuted", "hann_window", "hamming_window", "blackman_window", "bartlett_window"]
_METHODS = ["new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros", "to"]
_CUDA_FUNCTIONS = [*npu.utils.__all__, *npu.memory.__all__, *npu.random.__all__, *npu.streams.__all__]


def _as_npu(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    if isinstance(value, str) and value.partition(":")[0] == "cuda":
        return value.replace("cuda", "npu")
    return value


def _redirected(function: Callable[..., Any], rename: Callable[[Any], Any] = _as_npu) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*map(rename, args), **{name: rename(value) for name, value in kwargs.items()})

    return call


def _over_hccl(function: Callable[..., Any]) -> Callable[..., Any]:
    def renamed(value: Any) -> Any:
        if isinstance(value, str) and "nccl" in value and "://" not in value:
            return value.replace("nccl", "hccl").replace("cuda", "npu")
        return _as_npu(value)

    return _redirected(function, renamed)


def _redirect(owner: Any, names: list[str]) -> None:
    for name in names:
        setattr(owner, name, _redirected(getattr(owner, name)))


class _GeneratorType(type):
    """torch.Generator is called with a device, and is also used with isinstance."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)

    def __call__(cls, device: Any = "cpu") -> Any:
        return torch._C.Generator(_as_npu(device))


def _transfer() -> None:
    # torch.compile must not take the npu for a GPU. Modules that hold the function already keep its cached answer.
    if "torch._dynamo" in sys.modules:
        _triton.has_triton()
    _triton.has_triton = lambda **_: False

    # Calling _device_constructors first also fixes its cached set, which `with torch.device(...)` relies on.
    factories = {function.__name__ for function in _device_constructors()} & vars(torch).keys()
    _redirect(torch, sorted({*factories, *_LIKES, *_OTHER_FACTORIES, "load", "set_default_device"}))
    _redirect(torch.Tensor, _METHODS)
    _redirect(torch.nn.Module, ["to", "to_empty"])
    _redirect(torch.autocast, ["__init__"])
    _redirect(torch.amp.GradScaler, ["__init__"])
    if torch.distributed.is_available():
        for name in ("init_process_group", "new_group"):
            setattr(torch.distributed, name, _over_hccl(getattr(torch.distributed, name)))
        _redirect(torch.nn.parallel.DistributedDataParallel, ["__init__"])
    torch.Generator = _GeneratorType("Generator", (), {})
    torch.Tensor.cuda = _redirected(torch.Tensor.npu)
    torch.Tensor.is_cuda = torch.Tensor.is_npu
    torch.nn.Module.cuda = _redirected(torch.nn.Module.npu)

    for name in _CUDA_FUNCTIONS:
        if not hasattr(torch.cuda, name) or name.startswith("_"):
            continue
        replacement = getattr(npu, name)
        if isinstance(replacement, type):
            constructor = "__new__" if "__new__" in vars(replacement) else "__init__"
            _redirect(replacement, [constructor])
        setattr(torch.cuda, name, replacement if isinstance(replacement, type) else _redirected(replacement))
    # CUDA code compares this to choose features of newer GPUs, and the npu has none of them.
    torch.cuda.get_device_capability = lambda device=None: (0, 0)
    torch.cuda.default_generators = npu.default_generators
    for name in ("autocast", "GradScaler", "custom_fwd", "custom_bwd"):
        setattr(torch.cuda.amp, name, getattr(npu.amp, name))


_transfer()
