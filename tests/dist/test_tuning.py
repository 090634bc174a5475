"""Tuning runs a kernel many times, and a kernel with a barrier must run equally often on all ranks."""

import time

import torch
import triton
import triton.language as tl
from triton_dist.language.extra import libshmem_device as device
from triton_dist.tune import autotune


@triton.autotune([triton.Config({"BLOCK": block}) for block in (16, 32)], key=[])
@triton.jit
def meet(runs, padding, BLOCK: tl.constexpr):
    device.barrier_all()
    tl.store(runs, tl.load(runs) + 1)
    for _ in range(padding):
        tl.atomic_add(runs + 1, 1)


def tune_a_kernel(rank, size):
    runs = torch.zeros(2, dtype=torch.int32, device="npu")
    meet[(1,)](runs, 2 + rank * 1_000_000)
    return int(runs[0])


def test_ranks_time_a_kernel_equally_often(worlds):
    first, second = worlds.of(2).run(tune_a_kernel)
    assert first == second > 2


def tune_a_function(rank, size):
    space = [{"delays": (0, 0.1)}, {"delays": (0.005, 0.005)}, {"delays": (0.1, 0)}, {"delays": None}]

    @autotune(space, key_fn=lambda name: name, prune_fn=lambda config, name: config["delays"] is not None)
    def work(name, delays):
        time.sleep(delays[rank])
        return delays

    return work("a"), work("a", autotune=False)


def test_ranks_choose_what_suits_the_slowest(worlds):
    assert worlds.of(2).run(tune_a_function) == [((0.005, 0.005), (0, 0.1))] * 2
