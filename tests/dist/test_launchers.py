"""Jobs started as users start them, and what they listen on."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import torch.distributed as dist

from .jobs import LOOPBACK
from .ranks import Ranks, free_port

ROOT = Path(__file__).parents[2]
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
        addresses = set()
        while agent.poll() is None:
            with contextlib.suppress(OSError):  # it may be ending
                addresses.update(listening(agent.pid))
            time.sleep(0.1)
        lines = agent.stdout.readlines()
    assert agent.returncode == 0
    assert sorted(lines) == [
        "rank 0 received [100, 101, 102, 103], and its product matches\n",
        "rank 1 received [0, 1, 2, 3], and its product matches\n",
    ]
    assert addresses and addresses <= LOOPBACK


SPAWNED = """
import sys, shmem, torch, torch.distributed as dist

def main(rank, port):
    torch.npu.set_device(rank)
    dist.init_process_group("hccl", f"tcp://localhost:{port}", rank=rank, world_size=2)
    shmem.aclshmem_init(shmem.InitAttr(rank, 2, 4096, f"tcp://127.0.0.1:{port}"))
    word = shmem.aclshmem_create_tensor([1], torch.int32, rank)
    shmem.aclshmemx_signal_op(word, 10 + rank, 0, 1 - rank)
    dist.barrier()
    dist.all_reduce(word)
    print(word.item(), end=" ")
    dist.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.spawn(main, (sys.argv[1],), 2)
"""


def test_spawned_ranks_have_hccl_and_a_heap(tmp_path):
    (script := tmp_path / "two ranks.py").write_text(SPAWNED)
    command = [sys.executable, script, str(free_port())]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stdout.count("21")) == (0, 2), done.stderr
