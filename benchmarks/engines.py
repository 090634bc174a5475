"""The kernels of speed.py on the machine engine: `jumar run benchmarks/engines.py [--check]`.

Each is checked against torch, then timed beside the host engine. These are times of the simulation, not of a chip.
"""

import os
import sys
import timeit
from collections.abc import Callable
from typing import Any

import speed
import torch
import triton
from yardstick import verify

CASES = """add_f32 softmax_f32 layer_norm_f32 rms_norm_bf16 swiglu_f16 matmul_f32 matmul_f16 matmul_bf16
           attention_f32""".split()  # noqa: SIM905


def use(engine: str) -> None:
    os.environ["JUMAR_ENGINE"] = engine
    for kernel in vars(speed).values():
        if isinstance(kernel, triton.JITFunction):
            kernel.device_caches.clear()


def best_seconds(launch: Callable[[], Any]) -> float:
    launch()
    return min(timeit.repeat(launch, number=1, repeat=3))


def main() -> None:
    speed.eager_and_compiled = lambda fn, *args: {"eager": lambda: fn(*args)}
    for name in CASES:
        torch.manual_seed(0)
        launch, peers = getattr(speed, name)()
        use("machine")
        verify(launch(), next(iter(peers.values()))())
        line = f"{name:16}right"
        if sys.argv[1:] != ["--check"]:
            machine = best_seconds(launch)
            use("host")
            line += f"  {machine * 1e3:7.1f} ms, {machine / best_seconds(launch):5.1f} times the host engine's"
        print(line, flush=True)


if __name__ == "__main__":
    main()
