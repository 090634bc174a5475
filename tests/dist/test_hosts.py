"""Ranks on two hosts, with network namespaces standing in for them. Even ranks share one, and odd ranks the other."""

import contextlib
import ctypes
import os
import socket
import time

import pytest
import shmem
import torch
import torch.distributed as dist
import triton
import triton.language as tl
import triton_dist.language as dl
from triton_dist.language.extra import libshmem_device as device

from jumar import _heap
from jumar.dist import links, ucx
from jumar.errors import DistributedError, KernelError

from . import test_kernels, test_primitives, test_stress, world
from .hosts import ADDRESSES, Hosts, move_in
from .jobs import LOOPBACK, join, network_sockets
from .ranks import Ranks
from .test_shmem_host import CHECKS

pytestmark = pytest.mark.skipif(ucx.prefix() is None, reason="UCX is not installed: pip install 'jumar[ucx]'")

TOKEN = "the token of these tests"
PORT = 8666  # the namespaces are this module's own
CLONE_NEWUTS = 0x04000000
ADDRESS = f"tcp://{ADDRESSES[0]}:{PORT}"


@pytest.fixture(scope="module")
def hosts():
    with Hosts() as made:
        ucx.library()
        yield made


@contextlib.contextmanager
def spread(hosts, size):
    with Ranks(size, JUMAR_SHMEM_TOKEN=TOKEN, MASTER_ADDR=ADDRESSES[0]) as ranks:
        if problem := ranks.run(move_in, hosts.pids)[0]:
            pytest.skip(problem)
        yield ranks


@pytest.fixture(scope="module")
def four(hosts):
    with spread(hosts, 4) as ranks:
        yield ranks


@pytest.fixture
def pair(hosts):
    with spread(hosts, 2) as ranks:
        yield ranks


@pytest.mark.parametrize("check", CHECKS)
def test_host_interface(four, check):
    four.run(join, ADDRESS)
    four.run(check)


@triton.jit
def exchange(inbox, outbox, fetched, arrived, COUNT: tl.constexpr):
    following, part = (dl.rank() + 1) % dl.num_ranks(), tl.program_id(0) * COUNT
    device.putmem_signal(inbox + part, outbox + part, 4 * COUNT, arrived, 1, device.ACLSHMEM_SIGNAL_ADD, following)
    while device.g(arrived, following) != tl.num_programs(0):
        pass
    device.getmem(fetched + part, inbox + part, 4 * COUNT, following)
    device.barrier_all()


def large_transfers(rank, size):
    programs, count = 3, 700_001
    outbox = torch.arange(programs * count, dtype=torch.int32, device="npu") + rank
    with world.symmetric(len(outbox)) as inbox, world.symmetric(1, dtype=torch.int64) as arrived:
        fetched = torch.zeros_like(outbox)
        exchange[(programs,)](inbox, outbox, fetched, arrived, count)
        assert torch.equal(inbox, outbox - rank + (rank - 1) % size)
        assert torch.equal(fetched, outbox)


@triton.jit
def store_at(dest, pe):
    tl.store(dl.symm_at(dest, pe), 5)


def pointers_stay_within_a_host(rank, size):
    with world.symmetric(1) as word:
        store_at[(1,)](word, (rank + 2) % size)
        with pytest.raises(KernelError, match=f"rank {rank ^ 1} is on another host"):
            store_at[(1,)](word, rank ^ 1)
        with pytest.raises(DistributedError, match="another host"):
            shmem.aclshmem_ptr(word, rank ^ 1)
        shmem.aclshmem_barrier_all()
        assert word.item() == 5


@pytest.mark.parametrize("size", [2, 4, 8])
def test_kernels_and_hccl(hosts, size):
    with spread(hosts, size) as ranks:
        ranks.run(world.join, PORT + size, ADDRESSES[0])
        for check in (large_transfers, pointers_stay_within_a_host, *test_primitives.WITHOUT_POINTERS):
            ranks.run(check)
        ranks.run(test_kernels.products, torch.float32, test_kernels.SHAPES[:1])
        ranks.run(test_kernels.experts_layer, torch.float32)
        test_stress.run(ranks, test_stress.ROUNDS // (5 * size**2))


def finalise_at_different_times(rank, size):
    assert set(network_sockets(os.getpid())) == {f"0{rank % 2 + 1}004D0A"}  # only the cable's address
    value = shmem.aclshmem_create_tensor([1], torch.int32).fill_(rank + 10)
    shmem.aclshmem_barrier_all()
    if rank == 3:
        time.sleep(0.3)
        shmem.aclshmem_getmem(value, value, 4, 0)
    shmem.aclshmem_finalize()
    return value.item()


def make_id(rank, size):
    return shmem.core.get_unique_id()


def test_a_rank_serves_the_other_host_until_that_finalises(four):
    four.run(join, four.run(make_id)[0].decode())
    assert four.run(finalise_at_different_times) == [10, 11, 12, 10]


def come_without_the_token_first(rank, size):
    strangers = contextlib.ExitStack()
    if rank == 1:
        for token, text in [("another job's long token", "refused.*JUMAR_SHMEM_TOKEN"), ("", "needs the same secret")]:
            os.environ["JUMAR_SHMEM_TOKEN"] = token
            with pytest.raises(DistributedError, match=text):
                join(rank, size, ADDRESS)
        os.environ["JUMAR_SHMEM_TOKEN"] = TOKEN
        for words in (b"", b"GET / HTTP/1.1\r\n" * 10):
            link = links.dial(socket.AF_INET, (ADDRESSES[0], PORT), time.monotonic() + 60)
            strangers.enter_context(link).sendall(words)
    with strangers:
        join(rank, size, ADDRESS)
    shmem.aclshmem_barrier_all()
    return shmem.aclshmem_finalize()


def test_a_peer_without_the_token_is_refused_and_does_no_harm(pair):
    assert pair.run(come_without_the_token_first) == [0, 0]


def send_with_the_wrong_key(rank, size):
    """Rank 1 knows the other's UCX address, as one who listens in on the start would, but not the token."""
    connect = _heap.Job.connect
    if rank == 1:
        _heap.Job.connect = lambda job, port, addresses, key: connect(job, port, addresses, bytes(len(key)))
    with pytest.raises(DistributedError, match=r"could not set up.*cannot be reached"):
        join(rank, size, ADDRESS)


def test_messages_without_the_key_are_dropped(pair):
    pair.run(send_with_the_wrong_key)


def lack_what_is_needed(rank, size, folder):
    shmem.set_conf_store_tls(True, "")
    with pytest.raises(DistributedError, match="no TLS"):
        join(rank, size, ADDRESS)
    shmem.set_conf_store_tls(False, "")
    if rank == 1:
        os.environ["JUMAR_UCX_DIR"] = folder
    with pytest.raises(DistributedError, match=r"rank 1 could not.*jumar\[ucx\]"):
        join(rank, size, ADDRESS)


def test_every_rank_hears_that_one_lacks_ucx_or_wants_tls(pair, tmp_path):
    pair.run(lack_what_is_needed, str(tmp_path))


def notice_the_loss(rank, size):
    word = torch.zeros(1, dtype=torch.int32)
    with pytest.raises(DistributedError, match=f"rank {1 - rank} died or cannot be reached"):
        shmem.aclshmem_signal_wait_until(word, shmem.ComparisonType.CMP_EQ, 1)
    with pytest.raises(DistributedError, match="died"):
        shmem.aclshmem_barrier_all()
    return shmem.aclshmem_finalize()


def test_a_rank_killed_on_the_other_host_is_noticed(pair):
    pair.run(join, ADDRESS)
    pair.processes[1].kill()
    assert pair.attempt(notice_the_loss)[0] == 0


def test_a_cut_cable_is_noticed():
    with Hosts() as hosts, spread(hosts, 2) as ranks:
        ranks.run(join, ADDRESS)
        hosts.ip(1, "link set cable down")
        assert ranks.run(notice_the_loss) == [0, 0]


def start_on_a_host_with_a_public_name(rank, size):
    if ctypes.CDLL(None).unshare(CLONE_NEWUTS) != 0:
        return None
    socket.sethostname(ADDRESSES[0])
    dist.init_process_group("cpu:gloo,npu:hccl", f"tcp://localhost:{PORT}", rank=rank, world_size=size)
    dist.barrier(dist.new_group(backend="gloo"))
    return set(network_sockets(os.getpid()))


def test_gloo_keeps_to_loopback_on_one_host_whatever_its_name(hosts):
    with spread(hosts, 1) as ranks:
        (addresses,) = ranks.run(start_on_a_host_with_a_public_name)
    if addresses is None:
        pytest.skip("cannot give a process a host name of its own")
    assert addresses and addresses <= LOOPBACK
