"""The vendor's shmem calls under `--engine machine`, between two processes."""

import pytest
import torch
import triton
import triton.language as tl
import triton_dist.language as dl
from dist import test_primitives
from dist.ranks import Ranks, free_port
from dist.world import join, symmetric
from triton_dist.language.extra import libshmem_device as device

pytestmark = pytest.mark.usefixtures("vendor")


@triton.jit
def exchange(source, put, got, flag, slots, out):
    other, cells = 1 - dl.rank(), tl.arange(0, 8)
    device.putmem_signal(put, source, 32, flag, 5, device.ACLSHMEM_SIGNAL_SET, other)
    device.signal_wait_until(flag, device.ACLSHMEM_CMP_GE, 5)
    device.getmem(got, source, 16, other)
    dl.notify(slots, other, signal=-7, sig_op="set")
    token = dl.wait(slots, 1, "sys", "acquire", waitValue=-7)
    tl.store(out + cells, tl.load(dl.consume_token(put, token) + cells))


def transfers(rank, size):
    with symmetric(8) as source, symmetric(8) as put, symmetric(1) as flag, symmetric(16) as slots:
        source.copy_(torch.arange(8) + 10 * rank)
        got, out = test_primitives.zeros(2, 8)
        exchange[(1,)](source, put, got, flag, slots, out)
        theirs = [k + 10 * (1 - rank) for k in range(8)]
        assert (out.tolist(), got.tolist()) == (theirs, theirs[:4] + [0] * 4)


def test_two_ranks():
    with Ranks(2, JUMAR_ENGINE="machine") as ranks:
        ranks.run(join, free_port())
        for program in (transfers, test_primitives.ranks_and_teams, test_primitives.remote_pointers):
            ranks.run(program)
