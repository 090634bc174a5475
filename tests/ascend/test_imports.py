"""The vendor's import paths, and host-side helpers."""

import importlib
import importlib.util
import os

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, ints, same

MODULES = [
    *(f"language.extra.{root}{leaf}" for root in ("cann", "ascend") for leaf in ("", ".extension", ".libdevice")),
    *(f"backends.ascend.{leaf}" for leaf in ("compiler", "driver", "runtime", "testing", "utils")),
    "extension.buffer.language",
    "language.extra.kernels",
    "runtime.libentry",
    "tools.get_ascend_devices",
]


@pytest.mark.parametrize("name", MODULES)
def test_each_is_an_ordinary_module_outside_tritons_folder(name):
    module = importlib.import_module(f"triton.{name}")
    assert importlib.util.find_spec(module.__name__).origin == module.__file__
    assert os.path.isfile(module.__file__) and not module.__file__.startswith(os.path.dirname(triton.__file__))


def test_old_and_new_spellings_are_the_same_objects():
    from triton.language.extra.cann.extension import insert_slice, parallel
    from triton.language.math import tanh

    assert (tl.insert_slice, tl.parallel) == (insert_slice, parallel)
    assert tanh is tl.extra.ascend.libdevice.tanh is tl.extra.cann.libdevice.tanh
    with pytest.raises(ValueError, match=r"only be called in a @triton\.jit function"):
        tanh(1.0)


def test_core_counts_follow_the_chip(monkeypatch):
    from triton.backends.ascend.driver import NPUUtils

    monkeypatch.setenv("JUMAR_SOC", "Ascend910B4")
    active = triton.runtime.driver.active
    properties = active.utils.get_device_properties(torch.npu.current_device())
    assert (properties["num_aicore"], properties["num_vectorcore"], NPUUtils().get_aicore_num()) == (20, 40, 20)
    assert (active.get_current_target().backend, active.get_current_target().arch) == ("npu", "Ascend910B4")
    with torch.npu.device(1):
        assert active.get_active_torch_device() == torch.device("npu:1")


def test_libentry_wraps_a_tuned_kernel():
    from triton.runtime.libentry import libentry, libtuner

    @libentry()
    @libtuner(configs=[triton.Config({"BLOCK": 3})], key=["n"])
    @triton.jit
    def count(p, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(p + i, i, mask=i < n)

    x = dev(torch.zeros(7))
    kernel, constants = count[lambda meta: (triton.cdiv(7, meta["BLOCK"]),)](x, 7, stream=0)
    same(x, torch.arange(7.0))
    assert (kernel.name, constants) == ("count", {"BLOCK": 3})


def test_the_ready_made_gather():
    from triton.language.extra.kernels import gather_2d_simd

    x, index, out = ints(1, 0, 99, 11, 9), ints(2, 0, 9, 11, 5, dtype=torch.int64), dev(torch.zeros(11, 5))
    gather_2d_simd[(2,)](dev(x), dev(index), out, 11, 9, 5, XBLOCK=6, XBLOCK_SUB=4)
    same(out, x.gather(1, index))
