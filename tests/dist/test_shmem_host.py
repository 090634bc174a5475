"""`import shmem`, without kernels."""

import random
import time

import pytest
import shmem
import torch
from shmem import ComparisonType, SignalOp

from .jobs import MIB, join, private_address
from .ranks import Ranks, free_port

WORLD = shmem.ACLSHMEM_TEAM_WORLD


@pytest.fixture(scope="module", params=[2, 4, 8])
def ranks(request):
    with Ranks(request.param) as started:
        yield started


def pattern(rank, count):
    return torch.arange(count, dtype=torch.int32) * 7 + rank


def tensors_are_ordinary_npu_tensors(rank, size):
    for shape, dtype in [((3, 5), torch.float16), ([7], torch.bool), (4, torch.int64), ((), torch.bfloat16), (0, None)]:
        tensor = shmem.aclshmem_create_tensor(shape, dtype=dtype or torch.float32, device_id=rank)
        assert tensor.device == torch.device("npu", rank)
        torch.testing.assert_close(tensor.cpu(), torch.zeros(shape, dtype=dtype))
        tensor.fill_(1)
        assert tensor.sum().item() == tensor.numel()
        shmem.aclshmem_free_tensor(tensor)


def put_and_get_go_round_the_ring(rank, size):
    count = 300_001
    inbox = shmem.aclshmem_create_tensor([count + 2], torch.int32)
    shmem.aclshmem_putmem(inbox[1:], pattern(rank, count), 4 * count, (rank + 1) % size)
    shmem.aclshmem_barrier_all()
    assert torch.equal(inbox[1:-1].cpu(), pattern((rank - 1) % size, count))
    assert inbox[0] == inbox[-1] == 0
    fetched = torch.empty(count, dtype=torch.int32, device="npu")
    shmem.aclshmem_getmem(fetched.data_ptr(), inbox.data_ptr() + 4, 4 * count, (rank + 1) % size)
    assert torch.equal(fetched.cpu(), pattern(rank, count))
    shmem.aclshmem_free_tensor(inbox)


def signals_of_both_widths_add_up(rank, size):
    for dtype, step in [(torch.int32, -3), (torch.int64, 1 << 40), (torch.uint32, 0x1FFFFFFF)]:
        signals = shmem.aclshmem_create_tensor([2], dtype)
        for peer in range(size):
            shmem.aclshmemx_signal_op(signals, step, SignalOp.SIGNAL_ADD, peer)
        assert shmem.aclshmem_signal_wait_until(signals, ComparisonType.CMP_EQ, step * size) == step * size
        assert shmem.aclshmem_signal_wait_until(signals, ComparisonType.CMP_GT if step > 0 else 4, 0) == step * size
        assert signals.tolist() == [step * size, 0]
        shmem.aclshmem_free_tensor(signals)


def data_arrives_before_its_signal(rank, size, rounds=200):
    inbox = shmem.aclshmem_create_tensor([2, 1000], torch.int32)
    arrived = shmem.aclshmem_create_tensor([1], torch.int32)
    for turn in range(1, rounds + 1):
        if random.random() < 0.1:
            time.sleep(random.random() / 1000)
        data = pattern(rank + turn, 1000)
        shmem.aclshmemx_putmem_signal(inbox[turn % 2], data, 4000, arrived, turn, 0, (rank + 1) % size)
        assert shmem.aclshmem_signal_wait_until(arrived, ComparisonType.CMP_GE, turn) == turn
        assert torch.equal(inbox[turn % 2].cpu(), pattern((rank - 1) % size + turn, 1000))
        shmem.aclshmem_barrier_all()
    shmem.aclshmem_free_tensor(inbox)
    shmem.aclshmem_free_tensor(arrived)


def freed_memory_comes_back_whole_and_zeroed(rank, size):
    parts = [shmem.aclshmem_create_tensor([4 * MIB - 100], torch.uint8).fill_(9) for _ in range(4)]
    for index in (1, 3, 0, 2):
        shmem.aclshmem_free_tensor(parts[index])
    whole = shmem.aclshmem_create_tensor([16 * MIB], torch.uint8)
    assert not whole.any()
    shmem.aclshmem_free_tensor(whole)
    blocks = [shmem.aclshmem_malloc(1), shmem.aclshmem_calloc(3, 5), shmem.aclshmem_align(4096, 1)]
    assert [block - whole.data_ptr() for block in blocks] == [0, 512, 4096]
    assert shmem.aclshmem_ptr(blocks[1], rank) == blocks[1]
    for block in blocks:
        shmem.aclshmem_free(block)


def teams_number_and_join_their_members(rank, size):
    assert (shmem.my_pe(), shmem.pe_count()) == (rank, size)
    odd = shmem.team_split_strided(WORLD, 1, 2, size // 2)
    last = shmem.team_split_strided(odd, size // 2 - 1, 1, 1)
    assert (shmem.team_my_pe(odd), shmem.team_n_pes(odd)) == ((rank // 2, size // 2) if rank % 2 else (-1, -1))
    assert shmem.team_translate_pe(last, 0, WORLD) == (rank if rank == size - 1 else -1)
    assert shmem.team_translate_pe(WORLD, 0, odd) == -1

    row, column = shmem.team_split_2d(WORLD, 3)
    for team, key in [(row, lambda other: other // 3), (column, lambda other: other % 3)]:
        members = [shmem.team_translate_pe(team, place, WORLD) for place in range(shmem.team_n_pes(team))]
        assert members == [other for other in range(size) if key(other) == key(rank)]
        count = shmem.aclshmem_create_tensor([1], torch.int32)
        time.sleep(rank / 200)
        for member in members:
            shmem.aclshmemx_signal_op(count, 1, SignalOp.SIGNAL_ADD, member)
        shmem.aclshmem_barrier(team)
        assert count.item() == len(members)
        shmem.aclshmem_free_tensor(count)
    for team in (odd, last, row, column):
        shmem.team_destroy(team)


# test_hosts.py runs these across hosts too.
CHECKS = [
    tensors_are_ordinary_npu_tensors,
    put_and_get_go_round_the_ring,
    signals_of_both_widths_add_up,
    data_arrives_before_its_signal,
    freed_memory_comes_back_whole_and_zeroed,
    teams_number_and_join_their_members,
]


@pytest.mark.parametrize("check", CHECKS)
def test_host_interface(ranks, check):
    ranks.run(join, private_address())
    ranks.run(check)


def use_core(rank, size, uid):
    core = shmem.core
    core.finalize()
    core.init(uid=uid, rank=rank, nranks=size, initializer_method="uid", mem_size=MIB)
    inbox, signal, ours = core.buffer(40), core.buffer(4), pattern(rank, 10)
    following = (rank + 1) % size
    core.put_signal(inbox, core.Buffer(ours.data_ptr(), 40), signal, 5, SignalOp.SIGNAL_SET, following)
    core.signal_wait(signal, 5, ComparisonType.CMP_EQ)
    seen = torch.zeros(2, 10, dtype=torch.int32)
    core.get(core.Buffer(seen[0].data_ptr(), 40), inbox, rank)
    shmem.aclshmem_getmem(seen[1], inbox, 40, following)
    assert torch.equal(seen, torch.stack([pattern((rank - 1) % size, 10), ours]))
    shmem.aclshmem_barrier_all()
    core.put(signal, core.Buffer(core.get_peer_buffer(inbox, following).addr, 4), rank)
    assert shmem.aclshmem_signal_wait_until(signal, ComparisonType.CMP_LT, size) == rank
    core.free(inbox)
    core.free(signal)


def test_core_interface_by_unique_id(ranks):
    ranks.run(use_core, shmem.core.get_unique_id())


def start_and_end_often(rank, size, port):
    shmem.aclshmem_finalize()
    for turn in range(5):
        assert shmem.set_conf_store_tls(False, "") == 0
        attributes = shmem.InitAttr()
        attributes.my_rank, attributes.n_ranks, attributes.local_mem_size = rank, size, 1 << 30
        attributes.ip_port = f"tcp://{'localhost' if rank % 2 else '127.0.0.1'}:{port}"
        attributes.option_attr.data_op_engine_type = shmem.OpEngineType.MTE | shmem.OpEngineType.ROCE
        assert shmem.aclshmem_init(attributes) == 0
        assert shmem.aclshmemx_init_status() == shmem.InitStatus.INITIALIZED
        view = shmem.aclshmem_create_tensor([4]).fill_(turn)[1:]
        assert shmem.aclshmem_finialize() == 0
        assert view.tolist() == [turn] * 3
    assert shmem.aclshmemx_init_status() == shmem.InitStatus.NOT_INITIALIZED


def test_a_job_restarts_on_its_port_and_tensors_outlive_it(ranks):
    ranks.run(start_and_end_often, free_port())
