"""What ranks are told when a job goes wrong."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import shmem
import torch
import triton
import triton.language as tl
import triton_dist.language as dl
from errors.places import line_of
from triton_dist.language.extra import libshmem_device

from jumar.errors import DistributedError, KernelError

from .jobs import MIB, join, private_address, set_timeout
from .ranks import Failure, Ranks


@pytest.fixture(scope="module")
def processes():
    with Ranks(2) as started:
        yield started


@pytest.fixture
def pair(processes):
    processes.run(join, private_address())
    return processes


def refused(text):
    return pytest.raises(DistributedError, match=text)


@triton.jit
def wait_for_slots(slots):
    dl.wait(slots, 3, "gpu", "acquire", waitValue=7)  # wait


@triton.jit
def join_all():
    libshmem_device.barrier_all()  # barrier


@triton.jit
def send(dest, source, size, pe):
    libshmem_device.putmem(dest, source, size, pe)  # put


@triton.jit
def store_at(dest, pe):
    tl.store(dl.symm_at(dest, pe), 1)  # symm_at


def wait_in_vain(rank, size):
    slots = shmem.aclshmem_create_tensor([3, 16], torch.int32)
    slots[:, 0] = torch.tensor([7, 40 + rank, 7])
    set_timeout(0.2)
    with pytest.raises(KernelError) as raised:
        wait_for_slots[(1,)](slots)
    parts = (line_of(__file__, "wait"), f"rank {rank}", "program (0, 0, 0)", "slot 1", f"wanted 7, seen {40 + rank}")
    assert all(part in str(raised.value) for part in parts), raised.value
    with refused(f"rank {rank} gave up after 0.2 s .*JUMAR_WAIT_TIMEOUT.* wanted at least 8, seen 7"):
        shmem.aclshmem_signal_wait_until(slots, shmem.ComparisonType.CMP_GE, 8)
    set_timeout(60)
    shmem.aclshmem_free_tensor(slots)


def test_a_timeout_names_the_rank_and_the_values(pair):
    pair.run(wait_in_vain)


def miss_a_barrier(rank, size):
    if rank == 1:
        set_timeout(0.2)
        with pytest.raises(KernelError, match=f"{line_of(__file__, 'barrier')}.*rank 1.*rank 0 to reach a barrier"):
            join_all[(3,)]()
        with refused("broken off"):
            shmem.aclshmem_barrier_all()
        set_timeout(60)


def leave_before_a_barrier(rank, size):
    if rank == 0:
        shmem.aclshmem_finalize()
        return
    with refused("rank 0 finalised or ended without reaching a barrier"):
        shmem.aclshmem_barrier_all()


def interrupt_a_barrier(rank, size):
    if rank == 0:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            shmem.aclshmem_barrier_all()


@pytest.mark.parametrize("case", [miss_a_barrier, leave_before_a_barrier, interrupt_a_barrier])
def test_a_barrier_that_cannot_end(pair, case):
    pair.run(case)


@triton.jit
def join_own_team(first, second):
    libshmem_device.barrier(first if tl.program_id(0) == 0 else second)  # two teams


def mix_barriers(rank, size):
    alone = max(shmem.team_split_strided(0, start, 1, 1) for start in range(size))
    also_alone = shmem.team_split_strided(alone, 0, 1, 1)
    with pytest.raises(KernelError, match=f"{line_of(__file__, 'two teams')}.*another of its grid is at a different"):
        join_own_team[(2,)](alone, also_alone)
    join_own_team[(2,)](alone, alone)


def fall_out_of_step(rank, size):
    with refused(f"mismatched.*rank {rank} is at an allocation of {400 + 4 * rank} bytes, but rank {1 - rank} is at"):
        shmem.aclshmem_create_tensor([100 + rank])
    with refused("mismatched.*(barrier.*allocation of 8 bytes|allocation of 8 bytes.*barrier)"):
        shmem.aclshmem_malloc(8) if rank else shmem.aclshmem_barrier_all()
    with refused("mismatched.*team_split_strided"):
        shmem.team_split_strided(0, rank, 1, 1)
    tensors = [shmem.aclshmem_create_tensor([1]).fill_(rank) for _ in range(2)]
    with refused(f"mismatched.*rank {rank} is at a free of the block at offset {512 * rank}"):
        shmem.aclshmem_free_tensor(tensors[rank])
    # Nothing was lost: the heaps still agree.
    seen = torch.zeros(1)
    shmem.aclshmem_getmem(seen, tensors[1], 4, 1 - rank)
    assert seen.item() == 1 - rank
    assert shmem.aclshmem_malloc(1) - tensors[0].data_ptr() == 1024


def fill_the_heap(rank, size):
    first = shmem.aclshmem_create_tensor([10 * MIB], torch.uint8)
    with refused(f"heap is full: {7 * MIB} bytes .* {10 * MIB} of {16 * MIB} .* gap has {6 * MIB}.*local_mem_size"):
        shmem.aclshmem_create_tensor([7 * MIB], torch.uint8)
    shmem.aclshmem_free_tensor(first)
    for stranger in (first, torch.zeros(1, device="npu")):
        with refused("cannot free"):
            shmem.aclshmem_free_tensor(stranger)
    assert shmem.aclshmem_create_tensor([16 * MIB], torch.uint8).data_ptr() == first.data_ptr()


def misuse_in_kernels(rank, size):
    inside, outside = shmem.aclshmem_create_tensor([4], torch.int32), torch.zeros(4, dtype=torch.int32, device="npu")
    for kernel, arguments, remark, cause in [
        (store_at, (inside, 2), "symm_at", "there is no rank 2: the ranks are 0 to 1"),
        (store_at, (outside, 0), "symm_at", "outside the symmetric heap.*aclshmem_create_tensor"),
        (send, (inside, outside, 4, -1), "put", "there is no rank -1"),
        (send, (outside, inside, 4, 0), "put", "outside the symmetric heap"),
        (send, (inside, inside, 16 * MIB + 1, 0), "put", "reach outside the symmetric heap"),
        (send, (inside, inside, -4, 0), "put", "cannot be negative"),
    ]:
        with pytest.raises(KernelError, match=f"{line_of(__file__, remark)}.*rank {rank}.*{cause}"):
            kernel[(1,)](*arguments)
    shmem.aclshmem_barrier_all()
    assert not inside.any() and not outside.any()


def misuse_on_the_host(rank, size):
    words = shmem.aclshmem_create_tensor([4], torch.int32)
    for text, function, *arguments in [
        ("there is no rank 2", shmem.aclshmem_ptr, words, 2),
        ("already points into the heap of rank", shmem.aclshmem_ptr, shmem.aclshmem_ptr(words, 1 - rank), 0),
        ("outside the symmetric heap", shmem.aclshmem_putmem, torch.zeros(4), words, 16, 0),
        ("17 bytes do not fit", shmem.aclshmem_getmem, torch.zeros(4), words, 17, 0),
        ("contiguous", shmem.aclshmem_putmem, words, words[::2], 8, 0),
        ("not all memory of this process", shmem.aclshmem_putmem, words, 0, 16, 0),
        ("not a multiple of 4", shmem.aclshmemx_signal_op, words.data_ptr() + 2, 1, 0, 0),
        ("signal operation is 2", shmem.aclshmemx_signal_op, words, 1, 2, 0),
        ("does not fit in a signal of 32 bits", shmem.aclshmemx_signal_op, words, 1 << 32, 0, 0),
        ("comparison is 6", shmem.aclshmem_signal_wait_until, words, 6, 0),
        ("power of two", shmem.aclshmem_align, 3, 8),
        ("does not fit in its parent", shmem.team_split_strided, 0, 1, 1, 2),
        ("no team 5", shmem.aclshmem_barrier, 5),
        ("world team", shmem.team_destroy, 0),
        ("already set up", shmem.aclshmem_init, shmem.InitAttr(0, 1, MIB, private_address())),
    ]:
        with refused(text):
            function(*arguments)
    with refused("at most 64 teams"):
        for _ in range(64):
            shmem.team_split_strided(0, 0, 1, 2)
    shmem.aclshmem_finalize()
    with refused("aclshmem_init first"):
        shmem.aclshmem_create_tensor([1])
    with pytest.raises(KernelError, match="aclshmem_init first"):
        store_at[(1,)](words, 0)


@pytest.mark.parametrize("case", [mix_barriers, fall_out_of_step, fill_the_heap, misuse_in_kernels, misuse_on_the_host])
def test_misuse_is_a_clear_error(pair, case):
    pair.run(case)


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ((2, 2, MIB, "tcp://127.0.0.1:1"), "my_rank is 2; .* from 0 to 1"),
        ((0, 257, MIB, "tcp://127.0.0.1:1"), "n_ranks is 257"),
        ((0, 1, 1e9, "tcp://127.0.0.1:1"), "local_mem_size is 1000000000.0"),
        ((0, 1, MIB, "127.0.0.1:8666"), "ip_port is '127.0.0.1:8666'"),
        ((0, 1, MIB, "tcp://127.0.0.1:99999"), "ip_port is"),
    ],
)
def test_bad_settings_are_refused(settings, text):
    with refused(text):
        shmem.aclshmem_init(shmem.InitAttr(*settings))


def disagree(rank, size, address):
    with refused(f"rank 1 has local_mem_size {2 * MIB}, but rank 0 has {MIB}"):
        join(rank, size, address, (rank + 1) * MIB)
    with refused("rank 1 has n_ranks 3, but rank 0 has 2"):
        join(rank, size + rank, address)
    with refused(["ranks 1, 2 did not call aclshmem_init", "rank 1 cannot reach rank 0"][rank]):
        join(rank, 3, f"{address}{rank}", seconds=0.1)


def test_ranks_that_disagree_or_never_come_fail_to_start(processes):
    processes.run(disagree, private_address())


@triton.jit
def try_often(flag):
    tries = tl.zeros((), tl.int64)
    while (tl.load(flag, volatile=True) == 0) & (tries < 1 << 60):
        tries += 1


def outlive_the_last(rank, size):
    slots = shmem.aclshmem_create_tensor([3, 16], torch.int32)
    if rank == size - 1:
        os.kill(os.getpid(), signal.SIGKILL)
    elif rank == 0:
        wait_for_slots[(2,)](slots)
    elif rank == 1:
        join_all[(2,)]()
    elif rank == 2:
        try_often[(1,)](slots)
    else:
        shmem.aclshmem_signal_wait_until(slots, shmem.ComparisonType.CMP_EQ, 1)


def traces(rank, size):
    """This process's mappings and descriptors of any heap."""
    shmem.aclshmem_finalize()
    links = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    return [line for line in links + Path("/proc/self/maps").read_text().splitlines() if "jumar-heap" in line]


def test_a_killed_rank_makes_the_others_raise():
    address = private_address()
    with Ranks(5, JUMAR_WAIT_TIMEOUT="1000") as ranks:
        ranks.run(join, address)
        *survivors, _ = ranks.attempt(outlive_the_last)
        assert [outcome.kind for outcome in survivors] == ["KernelError"] * 3 + ["DistributedError"]
        assert all("rank 4 died" in str(outcome) for outcome in survivors)
        assert ranks.attempt(traces)[:4] == [[]] * 4
    assert address.removeprefix("local://") not in Path("/proc/net/unix").read_text()


def die_while_starting(rank, size, address):
    if rank == 2:
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGKILL)).start()
    join(rank, size + 1, address, seconds=5)


def test_a_rank_killed_during_the_start_is_named():
    with Ranks(3) as ranks:
        ranks.run(traces)  # all are up
        first, second, _ = ranks.attempt(die_while_starting, private_address())
    assert isinstance(first, Failure) and re.search(r"rank 2 went away|2, 3 did not call", str(first))
    assert isinstance(second, Failure) and second.kind == "DistributedError"


ENDINGS = """
import os, sys, time, shmem, torch
for rank in range(3):
    if os.fork() == 0:
        break
else:
    sys.exit(sum(os.wait()[1] != 0 for _ in range(3)))
shmem.aclshmem_init(shmem.InitAttr(rank, 3, 4096, sys.argv[1]))
signal = shmem.aclshmem_create_tensor([1], torch.int32)
if rank == 1:
    time.sleep(1)
    shmem.aclshmemx_signal_op(signal, 1, 0, 0)
    raise ValueError("the program's own")
if rank == 0:
    print(shmem.aclshmem_signal_wait_until(signal, 0, 1))
    shmem.aclshmem_signal_wait_until(signal, 0, 2)
"""


def test_a_rank_may_just_end_but_one_that_raises_counts_as_dead():
    command = [sys.executable, "-c", ENDINGS, private_address()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (2, "1\n"), done.stderr
    assert "DistributedError: rank 1 died" in done.stderr
