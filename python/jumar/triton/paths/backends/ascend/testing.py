"""The vendor's benchmark helper."""

import time
from collections.abc import Callable
from typing import Any


def do_bench_npu(
    funcs: Callable[[], Any] | list[Callable[[], Any]],
    warmup: int = 5,
    active: int = 30,
    clear_l2_cache: bool = False,
    prof_dir: str | None = None,
    keep_res: bool = False,
) -> float | list[float]:
    """The mean milliseconds of each function on the host, which say nothing about an NPU. No profile is written."""
    means = []
    for function in funcs if isinstance(funcs, list) else [funcs]:
        for _ in range(max(warmup, 1)):
            function()
        start = time.perf_counter()
        for _ in range(active):
            function()
        means.append((time.perf_counter() - start) * 1e3 / active)
    return means[0] if len(means) == 1 else means
