"""Every name that Jumar replaces in Triton or adds to it. Each replacement passes other targets through."""

import importlib
import os
import threading
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends import Backend, backends
from triton.compiler import CompiledKernel, errors
from triton.runtime.autotuner import Autotuner
from triton.runtime.driver import DriverConfig, driver
from triton.runtime.jit import JITCallable
from triton.tools import tensor_descriptor

from . import autotune, diagnostics, kernel, routing
from .backend import TARGET, NpuBackend
from .driver import NpuDriver
from .frontend import shapes
from .language import spellings

# The vendor's modules are files under paths/, found through the search path of the package that they belong in.
SEARCH_PATHS = {
    "triton": "root",
    "triton.backends": "backends",
    "triton.language.extra": "extra",
    "triton.runtime": "runtime",
    "triton.tools": "tools",
}


def install() -> None:
    _add_backend()
    _route_by_device()
    _allow_any_shape()
    _parse_in_turn()
    _extend_autotuning()
    _add_vendor_names()


def _add_backend() -> None:
    backends["ascend"] = Backend(NpuBackend, NpuDriver)
    driver.set_active(NpuDriver())
    stock_compile = triton.compile

    def compile(src: Any, target: Any = None, options: Any = None, **private: Any) -> Any:
        target = target or driver.active.get_current_target()
        if target.backend == TARGET:
            return kernel.compile(src, target, options or {})
        with routing.on_gpu():
            return stock_compile(src, target, options, **private)

    triton.compile = triton.compiler.compile = triton.compiler.compiler.compile = compile


def _route_by_device() -> None:
    DriverConfig.active = routing.active_driver(DriverConfig.active.fget)
    triton.JITFunction.run = routing.by_arguments(diagnostics.naming_arguments(triton.JITFunction.run))
    Autotuner.run = routing.by_arguments(Autotuner.run)
    # A GPU kernel loads and unloads itself through the active driver, possibly outside a launch.
    for name in ("_init_handles", "__del__"):
        if hasattr(CompiledKernel, name):
            setattr(CompiledKernel, name, routing.always_on_gpu(getattr(CompiledKernel, name)))
    CompiledKernel.__getitem__ = routing.gpu_launcher(CompiledKernel.__getitem__)


def _allow_any_shape() -> None:
    for module in (tl.core, tensor_descriptor):
        module.validate_block_shape = shapes.validator(module.validate_block_shape)
    descriptor = tensor_descriptor.TensorDescriptor
    descriptor.__post_init__ = shapes.unless_on_gpu(descriptor.__post_init__)


def _parse_in_turn() -> None:
    """CPython 3.11's `ast.parse` counts its depth in one variable for all threads, and raises if two meet in it."""
    stock_parse, turn = JITCallable.parse, threading.RLock()
    os.register_at_fork(before=turn.acquire, after_in_parent=turn.release, after_in_child=turn.release)

    def parse(function: Any) -> Any:
        with turn:
            return stock_parse(function)

    JITCallable.parse = parse


def _extend_autotuning() -> None:
    triton.autotune = triton.runtime.autotune = autotune.autotune
    triton.Config.__init__ = autotune.with_vendor_options(triton.Config.__init__)


def _add_vendor_names() -> None:
    for package, folder in SEARCH_PATHS.items():
        importlib.import_module(package).__path__.append(str(Path(__file__).parent / "paths" / folder))
    for module, names in ((tl, spellings.LANGUAGE), (tl.math, spellings.MATH)):
        for name, value in names.items():
            vars(module).setdefault(name, value)
    errors.MLIRCompilationError = diagnostics.BackEndError
    # Kernels write `tl.extra.cann.libdevice.f` with no import of their own.
    for name in ("cann", "ascend"):
        importlib.import_module(f"triton.language.extra.{name}")
