"""Beside a GPU, a launch goes to the driver of its first tensor. Everywhere else the active driver is the NPU's."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from triton.runtime.driver import driver

from .diagnostics import bad_launch
from .driver import gpu_present
from .options import VENDOR

_on_gpu = ContextVar("jumar_on_gpu", default=False)


@contextlib.contextmanager
def on_gpu(wanted: bool = True) -> Iterator[None]:
    token = _on_gpu.set(wanted and gpu_present())
    try:
        yield
    finally:
        _on_gpu.reset(token)


def active_driver(stock: Callable[[Any], Any]) -> property:
    return property(lambda config: driver.default if _on_gpu.get() else stock(config))


def device_type(values: Iterable[Any]) -> str | None:
    """The device of the first tensor, which may sit in a tuple, a descriptor or a `triton.reinterpret`."""
    for value in values:
        if isinstance(value, tuple):
            found = device_type(value)
        else:
            device = getattr(value, "device", None) or getattr(getattr(value, "base", None), "device", None)
            found = getattr(device, "type", None)
        if found is not None:
            return found
    return None


def _refuse_npu_tensors(kernel: Any, arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if device_type([value]) == "npu":
            cause = f"argument `{name}` is on npu, and the first tensor is on cuda. Move it with .cuda()"
            raise bad_launch(getattr(kernel, "base_fn", kernel).__name__, cause)


def by_arguments(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def routed(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            # torch.compile would go on to trace Triton's compiler and ours.
            return torch.compiler.disable(routed)(self, *args, **kwargs)
        if not gpu_present() or (device := device_type((*args, *kwargs.values()))) is None:
            return run(self, *args, **kwargs)
        if device == "cuda":
            _refuse_npu_tensors(self, {**dict(zip(self.arg_names, args, strict=False)), **kwargs})
            kwargs = {name: value for name, value in kwargs.items() if name not in VENDOR or name in self.arg_names}
        with on_gpu(device == "cuda"):
            return run(self, *args, **kwargs)

    return routed


def always_on_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def routed(*args: Any, **kwargs: Any) -> Any:
        with on_gpu():
            return function(*args, **kwargs)

    return routed


def gpu_launcher(with_grid: Callable[[Any, Any], Callable[..., Any]]) -> Callable[[Any, Any], Callable[..., Any]]:
    return lambda kernel, grid: always_on_gpu(with_grid(kernel, grid))
