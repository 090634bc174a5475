"""Two ranks on one host, one thread each, beside memcpy, gloo and torch.matmul. Exits 1 if a ratio is under its bar.

jumar run benchmarks/distributed.py
"""

import ctypes
import os
import socket
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import shmem
import torch
import torch.distributed as dist
import triton
import triton.language as tl
import yardstick  # noqa: F401  # It keeps freed memory mapped, so the peers pay no page faults.
from triton_dist.language.extra import libshmem_device as device

from jumar.dist import kernels

RANKS = 2
TURNS = 11
PUT_BYTES = 16 << 20
TRIPS = 200
SIZES = (512, 1024, 2048)
Call = Callable[[], Any]


def medians(*contenders: Call) -> list[float]:
    """Seconds on the slower rank. The contenders take turns, and all ranks start each turn together."""
    seconds = torch.zeros(1 + TURNS, len(contenders), dtype=torch.float64)
    for turn in seconds:
        for index, call in enumerate(contenders):
            shmem.aclshmem_barrier_all()
            start = time.perf_counter()
            call()
            turn[index] = time.perf_counter() - start
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return [statistics.median(column) for column in seconds[1:].T.tolist()]


@triton.jit
def put_kernel(dest: tl.tensor, source: tl.tensor, nbytes: tl.tensor) -> None:
    device.putmem(dest, source, nbytes, 1 - device.my_pe())


def put(rank: int) -> list[float]:
    dest = shmem.aclshmem_create_tensor([PUT_BYTES], dtype=torch.uint8, device_id=rank)
    source = torch.full([PUT_BYTES], rank + 1, dtype=torch.uint8, device="npu")
    plain_dest, plain_source = torch.zeros(PUT_BYTES, dtype=torch.uint8), source.cpu()
    times = medians(
        lambda: put_kernel[(1,)](dest, source, PUT_BYTES),
        lambda: ctypes.memmove(plain_dest.data_ptr(), plain_source.data_ptr(), PUT_BYTES),
    )
    assert (dest == 2 - rank).all()
    return times


@triton.jit
def rally_kernel(ball: tl.tensor, trips: tl.tensor) -> None:
    me, start = device.my_pe(), tl.load(ball + 16)
    for trip in range(start + 1, start + trips + 1):
        if me == 0:
            device.signal_op(ball, trip, device.ACLSHMEM_SIGNAL_SET, 1)
        device.signal_wait_until(ball, device.ACLSHMEM_CMP_EQ, trip)
        if me == 1:
            device.signal_op(ball, trip, device.ACLSHMEM_SIGNAL_SET, 0)
    tl.store(ball + 16, start + trips)


def round_trip(rank: int) -> list[float]:
    ball, message = shmem.aclshmem_create_tensor([17], dtype=torch.int32, device_id=rank), torch.zeros(1)

    def over_gloo() -> None:
        for step in [dist.send, dist.recv][:: -1 if rank else 1] * TRIPS:
            step(message, 1 - rank)

    return [seconds / TRIPS for seconds in medians(lambda: rally_kernel[(1,)](ball, TRIPS), over_gloo)]


def all_gather_gemm(n: int, workspace: kernels.Workspace) -> list[float]:
    x, y, gathered = torch.randn(n // RANKS, n), torch.randn(n, n), torch.empty(n, n)

    def peer() -> torch.Tensor:
        dist.all_gather(list(gathered.chunk(RANKS)), x)
        return torch.matmul(gathered, y)

    return verified(kernels.all_gather_gemm, x, y, workspace, peer)


def gemm_reduce_scatter(n: int, workspace: kernels.Workspace) -> list[float]:
    x, y, share = torch.randn(n, n), torch.randn(n, n), torch.empty(n // RANKS, n)

    def peer() -> torch.Tensor:
        dist.reduce_scatter(share, list(torch.matmul(x, y).chunk(RANKS)))
        return share

    return verified(kernels.gemm_reduce_scatter, x, y, workspace, peer)


def verified(fused: Any, x: torch.Tensor, y: torch.Tensor, workspace: kernels.Workspace, peer: Call) -> list[float]:
    a, b = x.npu(), y.npu()
    torch.testing.assert_close(fused(a, b, workspace).cpu(), peer(), rtol=1e-3, atol=1e-2)
    return medians(lambda: fused(a, b, workspace), peer)


def measure(rank: int, port: int) -> None:
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[rank::RANKS] or cores)
    torch.set_num_threads(1)
    torch.npu.set_device(rank)
    dist.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=RANKS)
    attributes = shmem.InitAttr()
    attributes.my_rank, attributes.n_ranks, attributes.local_mem_size = rank, RANKS, 1 << 30
    attributes.ip_port = f"tcp://127.0.0.1:{port}"
    shmem.aclshmem_init(attributes)
    rows = [("16 MiB put", 0.8, put(rank)), ("signal round trip", 10.0, round_trip(rank))]
    with kernels.Workspace() as workspace:
        for case in (all_gather_gemm, gemm_reduce_scatter):
            rows += [(f"{case.__name__} {n}", 1.0, case(n, workspace)) for n in SIZES]
    shmem.aclshmem_finalize()
    dist.destroy_process_group()
    if rank == 0:
        for name, bar, (ours, peer) in rows:
            print(f"{name:26}{peer / ours:7.2f}x (bar {bar:g})  jumar {ours * 1e6:.1f} us  peer {peer * 1e6:.1f} us")
        sys.exit(any(peer / ours < bar for _, bar, (ours, peer) in rows))


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    torch.multiprocessing.spawn(measure, (free_port,), RANKS)
