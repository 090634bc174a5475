"""Beside a GPU. Triton's real NVIDIA compiler runs behind a stand-in driver that records launches."""

import concurrent.futures
import gc
import types

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, same
from triton.backends import Backend, backends
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.language.extra.cann import libdevice

from jumar.errors import KernelError
from jumar.triton.driver import gpu_present


class GpuTensor:
    device, dtype = torch.device("cuda:0"), torch.float32

    def data_ptr(self):
        return 256


@pytest.fixture
def gpu(monkeypatch):
    log = types.SimpleNamespace(launches=[], unloaded=[])

    class StandIn(DriverBase):
        utils = types.SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": 1 << 16},
            load_binary=lambda name, *rest: (name, name, 0, 0, 1024),
            unload_module=log.unloaded.append,
        )
        is_active = classmethod(lambda cls: True)
        map_python_to_cpp_type = get_active_torch_device = get_benchmarker = None

        def get_current_target(self):
            return GPUTarget("cuda", 80, 32)

        def get_current_device(self):
            return 0

        def get_current_stream(self, device):
            return 77

        def launcher_cls(self, source, metadata):
            return lambda x, y, z, stream, *rest: log.launches.append(stream)

    for name in set(backends) - {"nvidia", "ascend"}:
        monkeypatch.delitem(backends, name)
    monkeypatch.setitem(backends, "nvidia", Backend(backends["nvidia"].compiler, StandIn))
    monkeypatch.setattr(triton.runtime.driver, "_default", None)
    gpu_present.cache_clear()
    yield log
    gc.collect()
    gpu_present.cache_clear()


def make_kernel():
    @triton.jit
    def fill(p, BLOCK: tl.constexpr):
        tl.store(p + tl.arange(0, BLOCK), libdevice.tanh(tl.full((BLOCK,), 100.0, tl.float32)))

    return fill


def test_one_kernel_runs_on_both_devices_from_two_threads(gpu):
    fill, x = make_kernel(), dev(torch.zeros(8))

    def targets(tensor):
        return {fill[(1,)](tensor, 8, multibuffer=True).metadata.target.backend for _ in range(200)}

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(targets, [x, GpuTensor()])) == [{"npu"}, {"cuda"}]
    same(x, torch.ones(8))
    assert gpu.launches == [77] * 200

    fill[(1,)](GpuTensor(), 8)[(1, 1, 1)](GpuTensor(), 8)
    assert gpu.launches == [77] * 202
    fill.device_caches.clear()
    gc.collect()
    assert gpu.unloaded == (["fill"] if hasattr(triton.knobs.runtime, "kernel_unload_hook") else [])


def test_the_gpu_keeps_stock_rules_and_host_code_sees_the_npu(gpu):
    with pytest.raises(triton.CompilationError, match="power of 2"):
        make_kernel()[(1,)](GpuTensor(), 6)
    active = triton.runtime.driver.active
    assert active.utils.get_device_properties(active.get_current_device())["num_vectorcore"] == 48


def test_a_launch_on_the_gpu_names_an_npu_argument(gpu):
    @triton.jit
    def move(source, target):
        tl.store(target, tl.load(source))

    for kernel in (move, triton.autotune([triton.Config({})], key=[])(move)):
        with pytest.raises(KernelError, match="kernel `move`: argument `target` is on npu"):
            kernel[(1,)](GpuTensor(), dev(torch.zeros(1)))
    assert gpu.launches == []
