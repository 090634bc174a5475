"""Rounds of traffic between all ranks, with random delays."""

import random
import time

import pytest
import torch
import triton
import triton.language as tl
import triton_dist.language as dl
from triton_dist.language.extra import libshmem_device as device

from jumar.dist import kernels

from .world import symmetric

ROUNDS = 1000
WORDS = 1000


@triton.jit
def dawdle(sink, turn, salt):
    for _ in range((tl.randint(turn, salt * 64 + tl.program_id(0) * 8 + dl.rank()) & 0xFFFF) >> (turn % 8)):
        tl.atomic_add(sink, 1)


@triton.jit(do_not_specialize=["turn"])
def post(outbox, inbox, full, emptied, tickets, tallies, turn, WORDS: tl.constexpr):
    """Programs 0 to R - 1 each empty one rank's mailbox and acknowledge it; the others each fill one on a peer."""
    me, ranks = dl.rank(), dl.num_ranks()
    peer, words = tl.program_id(0) % ranks, tl.arange(0, WORDS)
    dawdle(tallies + 2, turn, 0)
    if tl.program_id(0) < ranks:
        device.signal_wait_until(full + peer, device.ACLSHMEM_CMP_EQ, turn + 1)
        dawdle(tallies + 2, turn, 1)
        letter = tl.load(inbox + peer * WORDS + words)
        tl.atomic_add(tallies, tl.sum((letter == words + (turn * ranks + peer) * ranks + me).to(tl.int64)))
        dl.notify(emptied + me * 16, peer, 1, "add")
    else:
        outbox += peer * WORDS
        tl.store(outbox + words, words + (turn * ranks + me) * ranks + peer)
        dl.wait(emptied + peer * 16, 1, "sys", "acquire", turn)
        device.putmem_signal(inbox + me * WORDS, outbox, WORDS * 4, full + me, 1, device.ACLSHMEM_SIGNAL_ADD, peer)
        tl.atomic_add(tallies + 1, device.atomic_fetch_op(tickets, None, peer, device.ACLSHMEM_AMO_INC))
    if turn % 10 == 9:
        device.barrier_all()


def traffic(rank, size, rounds):
    delays = random.Random(rank)
    outbox = torch.empty(size, WORDS, dtype=torch.int32, device="npu")
    tallies, ones = torch.zeros(3, dtype=torch.int64, device="npu"), torch.ones(5, 7, device="npu")
    with (
        symmetric(size, WORDS) as inbox,
        symmetric(size) as full,
        symmetric(size, 16) as emptied,
        symmetric(1, dtype=torch.int64) as tickets,
        kernels.Workspace() as workspace,
    ):
        for turn in range(rounds):
            time.sleep(delays.choice([0, 0, 0, delays.random() / 300]))
            post[(2 * size,)](outbox, inbox, full, emptied, tickets, tallies, turn, WORDS)
            if turn % 5 == 4:
                total = kernels.gemm_all_reduce(ones[:3] * (turn + rank), ones.T.contiguous(), workspace)
                assert (total == 7 * (turn * size + sum(range(size)))).all()
    return tallies[:2].tolist()


def run(ranks, rounds):
    size = ranks.size
    words, tickets = zip(*ranks.run(traffic, rounds, timeout=120 + rounds), strict=True)
    assert words == (rounds * size * WORDS,) * size
    assert sum(tickets) == size * sum(range(rounds * size))


@pytest.mark.parametrize(("size", "rounds"), [(2, ROUNDS), (4, ROUNDS // 5), (8, ROUNDS // 20)])
def test_nothing_is_lost(worlds, size, rounds):
    run(worlds.of(size), rounds)
