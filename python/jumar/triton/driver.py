"""What Triton, and host code that asks for core counts, wants from a driver."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from .. import chips
from . import timing
from .backend import TARGET


@functools.cache
def gpu_present() -> bool:
    return any(backend.driver.is_active() for backend in backends.values() if backend.driver is not NpuDriver)


class IndexBesideGpu(int):
    """Triton keeps a function's kernels in a dictionary by device index, where npu:0 must not find cuda:0's."""

    def __hash__(self) -> int:
        return hash((TARGET, int(self)))


class NpuUtils:
    def get_arch(self) -> str:
        return chips.current().name

    def get_aicore_num(self) -> int:
        return chips.current().cube_cores

    def get_aivector_core_num(self) -> int:
        return chips.current().vector_cores

    def get_device_properties(self, device: Any = None) -> dict[str, int]:
        return {
            "max_shared_mem": 1,
            "num_aicore": self.get_aicore_num(),
            "num_vectorcore": self.get_aivector_core_num(),
        }


class NpuDriver(DriverBase):
    utils = NpuUtils()

    @classmethod
    def is_active(cls) -> bool:
        """Triton's default driver must be the only active one, and beside a GPU that is the GPU's."""
        return not gpu_present()

    def map_python_to_cpp_type(self, ty: str) -> str:
        if ty.startswith("*"):
            return "void*"
        if ty[0] in "iu":
            return f"{'u' if ty[0] == 'u' else ''}int{max(8, int(ty[1:]))}_t"
        return "double" if ty == "fp64" else "float"

    def get_current_target(self) -> Any:
        return GPUTarget(TARGET, self.utils.get_arch(), 0)

    def get_current_device(self) -> int:
        npu = getattr(sys.modules.get("torch"), "npu", None)
        index = npu.current_device() if npu else 0
        return IndexBesideGpu(index) if gpu_present() else index

    def set_current_device(self, device: Any) -> None:
        import torch

        torch.npu.set_device(device)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("npu", int(self.get_current_device()))

    def get_current_stream(self, device: Any = None) -> int:
        """Launches are synchronous, so all streams are one."""
        return 0

    def get_benchmarker(self) -> Callable[..., Any]:
        return timing.quick_bench

    def get_device_interface(self) -> Any:
        return timing

    def get_empty_cache_for_benchmark(self) -> None:
        """There is nothing to flush: a host time says nothing about the chip's cache."""

    def clear_cache(self, cache: None) -> None:
        pass
