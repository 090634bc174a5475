"""Every kernel-side primitive. A check runs on all ranks and asserts there."""

import pytest
import shmem
import torch
import torch.distributed as dist
import triton
import triton.language as tl
import triton_dist.language as dl
from triton.language.extra.cann.extension import sub_vec_id
from triton_dist.language.extra import libshmem_device as device
from triton_dist.language.extra.ascend.aclshmem_constants import ACLSHMEMAtomicOp, ACLSHMEMTransport

from .world import symmetric

CHECKS = []
UDMA = tl.constexpr(ACLSHMEMTransport.UDMA)


def check(function):
    CHECKS.append(function)
    return function


def zeros(*shape, dtype=torch.int32):
    return torch.zeros(*shape, dtype=dtype, device="npu")


@triton.jit
def neighbours():
    me, ranks = dl.rank(), dl.num_ranks()
    return me, (me + ranks - 1) % ranks, (me + 1) % ranks


@triton.jit
def identify(out, team):
    world: tl.constexpr = device.ACLSHMEM_TEAM_WORLD
    tl.store(out, dl.rank(0))
    tl.store(out + 1, dl.num_ranks(0))
    tl.store(out + 2, device.my_pe())
    tl.store(out + 3, device.n_pes())
    tl.store(out + 4, device.team_my_pe(team))
    if device.team_my_pe(team) >= 0:
        tl.store(out + 5, device.team_n_pes(team))
        tl.store(out + 6, device.team_pe_mapping(team, device.team_my_pe(team)))
        tl.store(out + 7, device.team_translate_pe(world, device.n_pes() - 1, team))


@check
def ranks_and_teams(rank, size):
    odd, out = shmem.team_split_strided(device.ACLSHMEM_TEAM_WORLD, 1, 2, size // 2), zeros(8)
    identify[(1,)](out, odd)
    shmem.team_destroy(odd)
    in_team = [rank // 2, size // 2, rank, size // 2 - 1] if rank % 2 else [-1, 0, 0, 0]
    assert out.tolist() == [rank, size, rank, size, *in_team]


@triton.jit
def through_pointers(data, total, out):
    me, before, after = neighbours()
    cells = sub_vec_id() * 24 + tl.arange(0, 24)
    tl.store(dl.symm_at(data, after) + cells, cells + me * 100)
    tl.atomic_add(dl.symm_at(total, 0) + cells, 1)
    device.barrier_all()
    tl.store(out + cells, tl.load(device.remote_ptr(data, before) + cells))


@check
def remote_pointers(rank, size):
    with symmetric(48) as data, symmetric(48) as total:
        out = zeros(48)
        through_pointers[(1,)](data, total, out)
        assert data.tolist() == [(rank - 1) % size * 100 + cell for cell in range(48)]
        assert out.tolist() == [(rank - 2) % size * 100 + cell for cell in range(48)]
        assert total.tolist() == [0 if rank else size] * 48


@triton.jit
def announce(data, slots, count, out):
    """Program 0 waits for what the later programs of every rank send, so it must yield to them."""
    me, ranks, peer = dl.rank(), dl.num_ranks(), tl.program_id(0) - 1
    spacing: tl.constexpr = 512 // slots.dtype.element_ty.primitive_bitwidth
    if peer < 0:
        cells = tl.arange(0, 8)
        token = dl.wait(slots, ranks, "sys", "acquire", waitValue=-7)
        tl.store(out + cells, tl.load(dl.consume_token(data, token) + cells))
        dl.wait(count, 1, "gpu", "acquire", 3 * ranks)
        dl.wait(dl.symm_at(count, (me + 1) % ranks), 1, "gpu", "acquire", 3 * ranks)
    else:
        tl.store(dl.symm_at(data, peer) + me, me + 10)
        dl.notify(slots + me * spacing, peer, signal=-7, sig_op="set", comm_scope="intra_node")
        dl.notify(count, peer, 3, "add")


@check
def wait_and_notify(rank, size):
    for dtype in (torch.int32, torch.int64):
        with symmetric(8) as data, symmetric(128, dtype=dtype) as slots, symmetric(2, dtype=dtype) as count:
            out = zeros(8)
            announce[(1 + size,)](data, slots, count, out)
            assert out.tolist() == [r + 10 if r < size else 0 for r in range(8)]
            assert count.tolist() == [3 * size, 0] and int(slots.count_nonzero()) == size


@triton.jit
def transfer(source, put, got, flag, wide_flag, n, ROW: tl.constexpr):
    _, before, after = neighbours()
    device.putmem(put, source, n, after)
    device.putmem_nbi(put + ROW, source, n, after, qp_id=0)
    device.putmem_nbi_lowlevel(put + 2 * ROW, source, n, after, transport=UDMA)
    device.putmem_nbi_relay(put + 3 * ROW, source, n, after, before)
    device.fence()
    device.putmem_signal(put + 4 * ROW, source, n, flag, 5, device.ACLSHMEM_SIGNAL_SET, after)
    device.putmem_signal_nbi(put + 5 * ROW, source, n, flag, 2, device.ACLSHMEM_SIGNAL_ADD, after)
    device.putmem_signal_nbi_lowlevel(put + 6 * ROW, source, n, wide_flag, 1 << 63, device.ACLSHMEM_SIGNAL_SET, after)
    device.quiet_lowlevel(after, transport=UDMA)
    device.getmem(got, source, n, after)
    device.getmem_nbi(got + ROW, source, n, after)
    device.getmem_nbi_lowlevel(got + 2 * ROW, source, n, after, 1, transport=UDMA)
    device.getmem_nbi_relay(got + 3 * ROW, source, n, after, before)
    device.quiet()
    device.signal_wait_until(flag, device.ACLSHMEM_CMP_EQ, 7)
    device.signal_wait_until(wide_flag, device.ACLSHMEM_CMP_GT, 1)


@check
def put_and_get(rank, size):
    def row(of, kept=37):
        return [of * 100 + cell + 1 if cell < kept else 0 for cell in range(40)]

    with (
        symmetric(40, dtype=torch.int16) as source,
        symmetric(7, 40, dtype=torch.int16) as put,
        symmetric(1) as flag,
        symmetric(1, dtype=torch.uint64) as wide_flag,
    ):
        got = zeros(4, 40, dtype=torch.int16)
        source.copy_(torch.tensor(row(rank, 40)))
        dist.barrier()
        transfer[(1,)](source, put, got, flag, wide_flag, 37 * 2, 40)
        assert put.tolist() == [row((rank - 1) % size)] * 7
        assert got.tolist() == [row((rank + 1) % size)] * 4


@triton.jit
def single_values(cells, out):
    me, before, after = neighbours()
    device.int_p(cells + 1, -3 - me, after)
    device.barrier_all()
    tl.store(out, device.g(cells + 1, before))


@check
def scalars(rank, size):
    for dtype in (torch.int8, torch.int32, torch.bfloat16, torch.float64):
        with symmetric(3, dtype=dtype) as cells:
            out = zeros(1, dtype=dtype)
            single_values[(1,)](cells, out)
            assert cells.tolist() == [0, -3 - (rank - 1) % size, 0]
            assert out.item() == -3 - (rank - 2) % size


@triton.jit
def compare(flags, ready, seen, comparisons, bounds, values):
    """Each flag starts at a value that fails its comparison, and changes only once the next rank is about to wait."""
    _, before, after = neighbours()
    case = tl.program_id(0)
    device.signal_op(ready + case, 1, device.ACLSHMEM_SIGNAL_ADD, before)
    if tl.program_id(1) == 0:
        tl.store(
            seen + case, device.signal_wait_until(flags + case, tl.load(comparisons + case), tl.load(bounds + case))
        )
    else:
        device.signal_wait_until(ready + case, device.ACLSHMEM_CMP_EQ, 2)
        device.signal_op(flags + case, tl.load(values + case), device.ACLSHMEM_SIGNAL_SET, after)


@check
def comparisons(rank, size):
    cases = {"EQ": (4, 4), "NE": (0, -1), "GT": (0, 2), "GE": (1, 1), "LT": (0, -5), "LE": (-1, -1)}
    codes = [int(getattr(device, f"ACLSHMEM_CMP_{name}")) for name in cases]
    columns = torch.tensor([codes, *zip(*cases.values(), strict=True)], dtype=torch.int32, device="npu")
    with symmetric(6) as flags, symmetric(6) as ready:
        seen = zeros(6)
        compare[(6, 2)](flags, ready, seen, *columns)
        assert seen.tolist() == columns[2].tolist()


@triton.jit
def contend(cells, sums, out):
    me = dl.rank()
    out += tl.program_id(0) * 4
    tl.store(out, device.atomic_fetch_op(cells, None, 0, ACLSHMEMAtomicOp.INC))
    tl.store(out + 1, device.atomic_op(cells + 1, me * 3 + tl.program_id(0) + 1, 0, device.ACLSHMEM_AMO_SWAP))
    tl.store(out + 2, device.atomic_compare_swap(cells + 2, 0, me + 1, 0, UDMA))
    device.atomic_op(cells + 3, -me, 0, device.ACLSHMEM_AMO_ADD, transport=UDMA)
    device.atomic_op(cells + 4, 1 << me, 0, device.ACLSHMEM_AMO_OR)
    device.atomic_op(cells + 5, 2 << me, 0, device.ACLSHMEM_AMO_XOR)
    device.atomic_op(cells + 6, -9, 0, device.ACLSHMEM_AMO_SET)
    device.atomic_op(sums, 0.25, 0, device.ACLSHMEM_AMO_ADD)
    device.barrier_all()
    device.atomic_op(cells + 6, ~(16 << me), 0, device.ACLSHMEM_AMO_AND)
    tl.store(out + 3, device.atomic_fetch_op(cells, None, 0, device.ACLSHMEM_AMO_NONE))


@check
def atomics(rank, size):
    count, bits = 3 * size, 2**size - 1
    for dtype, real in ((torch.int32, torch.float32), (torch.int64, torch.float64)):
        with symmetric(7, dtype=dtype) as cells, symmetric(1, dtype=real) as sums:
            out, everyone = zeros(3, 4, dtype=dtype), zeros(count, 4, dtype=dtype)
            contend[(3,)](cells, sums, out)
            dist.all_gather_into_tensor(everyone, out)
            if rank == 0:
                tickets, swapped, claims, totals = everyone.T.tolist()
                assert sorted(tickets) == list(range(count)) and totals == [count] * count
                assert sorted([*swapped, int(cells[1])]) == list(range(count + 1))
                assert sorted(claims) == [0] + [claims.index(0) // 3 + 1] * (count - 1)
                assert cells[3:].tolist() == [-3 * sum(range(size)), bits, 2 * bits, -9 & ~(16 * bits)]
                assert sums.item() == count / 4


@triton.jit
def tally(counter, wrong, rounds, root, members):
    """After each barrier, every program of every member must have counted exactly once more."""
    if tl.load(dl.symm_at(counter, root), volatile=True) != rounds * members * tl.num_programs(0):
        tl.atomic_add(wrong, 1)


@triton.jit
def count_in_world(counter, wrong):
    for rounds in range(6):
        tl.atomic_add(dl.symm_at(counter, 0), 1)
        if rounds == 0:
            device.barrier_all()
        elif rounds == 1:
            device.barrier_all_vec()
        elif rounds == 2:
            device.barrier_all_roce()
        elif rounds == 3:
            device.barrier_all_vec_roce()
        elif rounds == 4:
            device.sync_all()
        else:
            device.sync_vec_all()
        tally(counter, wrong, rounds + 1, 0, dl.num_ranks())
        device.barrier_all()


@triton.jit
def count_in_team(counter, wrong, team):
    root = device.team_pe_mapping(team, 0)
    for rounds in range(6):
        tl.atomic_add(dl.symm_at(counter, root), 1)
        if rounds == 0:
            device.barrier(team)
        elif rounds == 1:
            device.barrier_vec(team)
        elif rounds == 2:
            device.barrier_roce(team)
        elif rounds == 3:
            device.barrier_vec_roce(team)
        elif rounds == 4:
            device.sync(team, transport=ACLSHMEMTransport.ROCE)
        else:
            device.sync_vec(team)
        tally(counter, wrong, rounds + 1, root, device.team_n_pes(team))
        device.barrier(team)


@check
def barriers(rank, size):
    wrong = zeros(1)
    teams = [shmem.team_split_strided(device.ACLSHMEM_TEAM_WORLD, start, 2, size // 2) for start in (0, 1)]
    with symmetric(2) as counters:
        count_in_world[(20,)](counters, wrong)
        count_in_team[(20,)](counters[1:], wrong, teams[rank % 2])
        assert counters.tolist() == [120 * size * (rank == 0), 60 * size * (rank < 2)]
    for team in teams:
        shmem.team_destroy(team)
    assert wrong.item() == 0


@triton.jit
def relay(baton, lock, total, order):
    """A baton visits each rank's programs from last to first, and then all take a lock on rank 0."""
    me, _, after = neighbours()
    place = tl.num_programs(0) - 1 - tl.program_id(0)
    turn = me * tl.num_programs(0) + place
    if place % 3 == 0:
        while tl.load(baton, volatile=True) != turn:
            pass
    elif place % 3 == 1:
        while tl.load(baton) != turn:
            pass
    else:
        while tl.atomic_add(baton, 0) != turn:
            pass
    tl.store(order + place, tl.atomic_add(dl.symm_at(total, 0) + 1, 1))
    tl.store(dl.symm_at(baton, after if tl.program_id(0) == 0 else me), turn + 1)
    while tl.atomic_cas(dl.symm_at(lock, 0), 0, 1) == 1:
        pass
    tl.store(dl.symm_at(total, 0), tl.load(dl.symm_at(total, 0)) + turn)
    tl.atomic_xchg(dl.symm_at(lock, 0), 0)


@check
def polling_loops(rank, size):
    with symmetric(1) as baton, symmetric(1) as lock, symmetric(2) as total:
        order = zeros(6)
        baton.fill_(-1 if rank else 0)
        dist.barrier()
        relay[(6,)](baton, lock, total, order)
        dist.barrier()
        assert order.tolist() == list(range(6 * rank, 6 * rank + 6))
        assert total.tolist() == ([0, 0] if rank else [sum(range(6 * size)), 6 * size])


@triton.jit
def wait_for_the_last(flag, ends):
    """All but the last of more programs than a chip runs at once poll the next rank, each in one of four ways."""
    me, _, after = neighbours()
    way, seen, tries = tl.program_id(0) % 4, 0, tl.zeros((), tl.int64)
    if tl.program_id(0) == tl.num_programs(0) - 1:
        device.int_p(flag, 1, me)
    elif way == 0:
        while device.g(flag, after) != 1:
            tries += 1
    elif way == 1:
        while device.atomic_compare_swap(flag, 1, 1, after) != 1:
            pass
    elif way == 2:
        while seen != 1:
            seen = device.atomic_fetch_op(flag, None, after, device.ACLSHMEM_AMO_NONE)
    else:
        while (seen != 1) & (tries < 1 << 40):
            seen = tl.load(dl.symm_at(flag, after), volatile=True)
            tries += 1
    tl.store(ends + tl.program_id(0), device.g(flag, me if tl.program_id(0) == tl.num_programs(0) - 1 else after))


@check
def polling_for_a_program_that_has_not_started(rank, size):
    with symmetric(1) as flag:
        ends = zeros(70)
        wait_for_the_last[(70,)](flag, ends)
        assert ends.tolist() == [1] * 70


# test_hosts.py runs these across hosts too.
WITHOUT_POINTERS = [ranks_and_teams, put_and_get, scalars, comparisons, atomics]


@pytest.mark.parametrize("primitive", CHECKS)
@pytest.mark.parametrize("size", [2, 4, 8])
def test_primitive(worlds, size, primitive):
    worlds.of(size).run(primitive)
