"""Jobs started as users start them, and what they listen on."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import torch.distributed as dist

from .ranks import Ranks, free_port

ROOT = Path(__file__).parents[2]
LOOPBACK = {"0100007F", "00000000000000000000000001000000", "0000000000000000FFFF00000100007F"}
LISTENING = "0A"


def listening(pid):
    """The addresses of the TCP sockets on which a process listens, as /proc writes them."""
    owned = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            owned.add(os.readlink(descriptor))
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return [row[1].partition(":")[0] for row in rows if row[3] == LISTENING and f"socket:[{row[9]}]" in owned]


def start_from_the_environment(rank, size):
    dist.init_process_group("hccl", rank=rank, world_size=size)
    dist.barrier(dist.new_group())
    return listening(os.getpid())


def test_the_store_and_gloo_listen_on_loopback_only():
    with Ranks(2, MASTER_ADDR="localhost", MASTER_PORT=str(free_port())) as job:
        first, second = job.run(start_from_the_environment)
    assert len(first) > len(second) > 0 and {*first, *second} <= LOOPBACK


def test_the_example_runs_under_torchrun_whose_stores_listen_on_loopback_only():
    launch = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
    command = [sys.executable, *launch, ROOT / "examples" / "all_gather_gemm.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as agent:
        lines = [agent.stdout.readline()]
        addresses = listening(agent.pid)
        lines += agent.stdout.readlines()
    assert agent.returncode == 0
    assert sorted(lines) == [
        "rank 0 received [100, 101, 102, 103], and its product matches\n",
        "rank 1 received [0, 1, 2, 3], and its product matches\n",
    ]
    assert addresses and set(addresses) <= LOOPBACK
