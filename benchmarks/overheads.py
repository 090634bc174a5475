"""What a kernel costs beyond its work: `jumar run overheads.py [compile] [launch] [memory]`."""

import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import speed
import torch
import triton

import jumar.host

COMPILE_BAR_MS = 150
LAUNCH_BAR_US = 20
MEMORY_BAR_MIB_PER_THREAD = 4

Launch = Callable[[], object]


def ones(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.ones(shape, dtype=dtype, device="npu")


def yardstick(size: int, tile: float) -> Iterator[tuple[str, Launch]]:
    """The kernels of speed.py on `size` times its data, with tiles of `tile` times as many elements."""
    block, side = int(1024 * tile), tile**0.5
    n = 4_000_037 * size
    t = [ones(n) for _ in range(3)]
    yield "add_f32", lambda: speed.add_kernel[(triton.cdiv(n, block),)](*t, n, block)
    t = [ones(n, dtype=torch.float16) for _ in range(3)]
    yield "swiglu_f16", lambda: speed.swiglu_kernel[(triton.cdiv(n, 4 * block),)](*t, n, 4 * block)
    rows = int(2048 * size / tile)
    t = [ones(rows, block) for _ in range(4)]
    yield "softmax_f32", lambda: speed.softmax_kernel[(rows,)](*t[:2], block - 24, block)
    yield "layer_norm_f32", lambda: speed.layer_norm_kernel[(48,)](*t, rows, block * 3 // 4, block)
    t = [ones(rows // 2, 4 * block, dtype=torch.bfloat16) for _ in range(3)]
    yield "rms_norm_bf16", lambda: speed.rms_norm_kernel[(rows // 2,)](*t, 4 * block)
    m, edge = 1024 * size, int(64 * side)
    for name, dtype in [("f32", torch.float32), ("f16", torch.float16), ("bf16", torch.bfloat16)]:
        t[:] = [ones(m, 1024, dtype=dtype) for _ in range(3)]
        grid = (m // (2 * edge), 512 // edge)
        yield f"matmul_{name}", lambda grid=grid: speed.matmul_kernel[grid](*t, m, 1024, 1024, 2 * edge, 2 * edge, edge)
    t = [ones(8 * size, 1024, 64) for _ in range(4)]
    yield "attention_f32", lambda: speed.attention_kernel[(1024 // edge, 8 * size)](*t, 1024, 0.125, 64, edge, edge)


def seconds(call: Launch) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compile_time() -> bool:
    """Times Jumar's stages, from Triton's IR to loaded code, by wrapping the two calls that run them."""
    spent = []

    def timed(stage: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object, **options: object) -> object:
            start = time.perf_counter()
            result = stage(*arguments, **options)
            spent.append(time.perf_counter() - start)
            return result

        return call

    jumar.host.compile, jumar.host.load = timed(jumar.host.compile), timed(jumar.host.load)
    speed.add_kernel[(1,)](ones(8), ones(8), ones(8), 8, 8)  # starts LLVM
    table: dict[str, list[float]] = {}
    tiles = [1 / 16, 1, 16, 64]
    for tile in tiles:
        for name, launch in yardstick(1, tile):
            spent.clear()
            launch()
            assert spent, "the kernel came from a cache"
            table.setdefault(name, []).append(sum(spent) * 1e3)
    table["median"] = [statistics.median(column) for column in zip(*table.values(), strict=True)]
    print(f"{'compile, ms':18}" + "".join(f"{f'tile x{tile:g}':>14}" for tile in tiles))
    for name, row in table.items():
        print(f"{name:18}" + "".join(f"{ms:14.0f}" for ms in row))
    return max(table["median"]) <= COMPILE_BAR_MS


def launch_time() -> bool:
    x, y, out = ones(4096), ones(4096), ones(4096)
    worst = 0.0
    for programs in (1, 32):

        def thousand(programs: int = programs) -> None:
            for _ in range(1000):
                speed.add_kernel[(programs,)](x, y, out, 4096, BLOCK=128)

        microseconds = statistics.median(seconds(thousand) for _ in range(51)) * 1e3
        print(f"cached launch, grid of {programs}: {microseconds:.1f} us")
        worst = max(worst, microseconds)
    return worst <= LAUNCH_BAR_US


def peak_growth_mib(launch: Launch) -> float:
    def status(field: str) -> int:
        return int(re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0])

    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    before = status("VmRSS")
    launch()
    return (status("VmHWM") - before) / 1024


def extra_memory() -> bool:
    """Growth of the resident peak during a launch. The launch at the yardstick's size also compiles the kernel."""
    small, large = ({name: peak_growth_mib(launch) for name, launch in yardstick(size, 1)} for size in (1, 10))
    print(f"{'extra memory, MiB':18}{'first launch':>14}{'then at x10':>14}")
    for name in small:
        print(f"{name:18}{small[name]:14.2f}{large[name]:14.2f}")
    return max(large.values()) <= MEMORY_BAR_MIB_PER_THREAD * torch.get_num_threads()


if __name__ == "__main__":
    PARTS = {"compile": compile_time, "launch": launch_time, "memory": extra_memory}
    ones(1)  # loads the device from the usual cache, before kernels get an empty one
    with tempfile.TemporaryDirectory() as empty:
        os.environ["JUMAR_CACHE_DIR"] = empty
        missed = [name for name, part in PARTS.items() if name in (sys.argv[1:] or PARTS) and not part()]
    print(f"bars: {COMPILE_BAR_MS} ms, {LAUNCH_BAR_US} us, {MEMORY_BAR_MIB_PER_THREAD} MiB a thread; missed: {missed}")
    sys.exit(bool(missed))
