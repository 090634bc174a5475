"""Wall-clock timing on the host: the device interface of `do_bench`, and the autotuner's stopwatch."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

TUNING_SECONDS = 0.005
TUNING_RUNS = 20
TUNING_RUNS_AMONG_RANKS = 3


def synchronize() -> None:
    """`npu` work is over when its call returns, but the timed function may have used a GPU."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()


class Event:
    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self, stream: Any = None) -> None:
        synchronize()
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        synchronize()

    def elapsed_time(self, end: "Event") -> float:
        return (end._seconds - self._seconds) * 1e3


def _needs_another_run(times: list[float]) -> bool:
    """Ranks that wait for each other in a kernel must all launch it equally often."""
    heap = sys.modules.get("jumar.dist.heap")
    if heap is not None and heap.is_initialised():
        return len(times) < TUNING_RUNS_AMONG_RANKS
    return len(times) < TUNING_RUNS and sum(times) < TUNING_SECONDS


def quick_bench(fn: Callable[[], Any], quantiles: Sequence[float] | None = None, **unused: Any) -> Any:
    """Milliseconds per call, from a few runs after a first that compiles."""
    fn()
    times: list[float] = []
    while _needs_another_run(times):
        start = time.perf_counter()
        fn()
        times.append(time.perf_counter() - start)
    times.sort()
    picked = [times[int(q * (len(times) - 1))] * 1e3 for q in quantiles or (0.5,)]
    return picked if len(picked) > 1 else picked[0]
