"""torch.distributed on npu tensors. Three ranks, so that nothing relies on a power of two."""

import copy
import os
import signal

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

from .ranks import Ranks, free_port

Op = dist.ReduceOp
DTYPES = [torch.bool, torch.int8, torch.int16, torch.int64, torch.float16, torch.bfloat16, torch.float32]


def join(rank, size, port, backend="hccl", bind=False):
    device = {"device_id": torch.device("npu", rank)} if bind else {}
    dist.init_process_group(backend, init_method=f"tcp://localhost:{port}", rank=rank, world_size=size, **device)


@pytest.fixture(scope="module")
def jobs():
    started = []
    yield started
    for job in started:
        job.close()


@pytest.fixture
def ranks(jobs):
    if not jobs or not jobs[-1].is_alive():
        jobs.append(Ranks(3))
        jobs[-1].run(join, free_port())
    return jobs[-1]


def share(rank, rows=6, dtype=torch.float32):
    return ((torch.arange(rows * 2).view(rows, 2) + rank * 3) % 5).to(dtype).npu()


def same(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=0, atol=0)


def reductions(rank, size):
    for dtype in DTYPES:
        stack = torch.stack([share(r, dtype=dtype) for r in range(size)]).double()
        wanted = {Op.SUM: stack.sum(0), Op.MAX: stack.amax(0), Op.MIN: stack.amin(0), Op.PRODUCT: stack.prod(0)}
        if dtype != torch.bool:
            wanted[Op.AVG] = stack.sum(0) / size
        for op, total in wanted.items():
            total, mine = total.to(dtype), share(rank, dtype=dtype)
            part, listed = torch.empty_like(mine[:2]), torch.empty_like(mine[:2])
            dist.reduce_scatter_tensor(part, mine, op)
            dist.reduce_scatter(listed, list(mine.chunk(size)), op)
            same([part, listed], [total.chunk(size)[rank]] * 2)
            dist.reduce(mine, 1, op)
            same(mine, total if rank == 1 else share(rank, dtype=dtype))
            mine = share(rank, dtype=dtype)
            dist.all_reduce(mine, op)
            same(mine, total)


def means_of_large_values(rank, size):
    for dtype in (torch.int8, torch.uint8, torch.int16, torch.uint16, torch.int32, torch.uint32, torch.float16):
        largest = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype).max
        mine = torch.tensor([largest, 3 * rank]).to(dtype).npu()
        dist.all_reduce(mine, Op.AVG)
        assert mine.tolist() == [largest, 3]


def movements(rank, size):
    for dtype in [*DTYPES, torch.complex64]:
        shares = [share(r, dtype=dtype) for r in range(size)]
        mine, got = shares[rank].clone(), [torch.zeros_like(one) for one in shares]
        dist.all_gather(got, mine)
        same(got, shares)
        whole = torch.zeros_like(torch.cat(shares))
        dist.all_gather_into_tensor(whole, mine)
        same(whole, torch.cat(shares))
        got = [torch.zeros_like(one) for one in shares] if rank == 2 else None
        dist.gather(mine, got, dst=2)
        same(got, shares if rank == 2 else None)
        dist.scatter(mine, shares[::-1] if rank == 1 else None, src=1)
        same(mine, shares[size - 1 - rank])
        dist.broadcast(mine, 0)
        same(mine, shares[-1])
        dist.all_to_all_single(mine, shares[rank])
        same(mine, torch.cat([one.chunk(size)[rank] for one in shares]))


def unequal_shares(rank, size):
    got = [share(9, rows=r) for r in range(size)]
    dist.all_gather(got, share(rank, rows=rank))
    same(got, [share(r, rows=r) for r in range(size)])
    sent, wanted = [share(rank, rank + r) for r in range(size)], [share(r, rank + r) for r in range(size)]
    got = [torch.zeros_like(one) for one in wanted]
    dist.all_to_all(got, sent)
    same(got, wanted)
    whole, rows = torch.zeros_like(torch.cat(wanted)), [rank + r for r in range(size)]
    dist.all_to_all_single(whole, torch.cat(sent), rows, rows)
    same(whole, torch.cat(wanted))


def strided_tensors(rank, size):
    mine = share(rank)
    dist.all_reduce(mine[:, 0])
    same(mine, torch.stack([sum(share(r)[:, 0] for r in range(size)), share(rank)[:, 1]], 1))
    mine = share(rank)
    dist.broadcast(mine.T, 1)
    same(mine, share(1))
    with torch.inference_mode():
        mine = share(rank)
        dist.all_reduce(mine.T)
    same(mine, sum(share(r) for r in range(size)))


def handles_and_batches(rank, size):
    mine, total = share(rank), sum(share(r) for r in range(size))
    work = dist.all_reduce(mine, async_op=True)
    assert work.wait() and work.is_completed()
    same(work.get_future().wait()[0], total)
    pair = [share(rank), share(rank) * 2]
    with dist._coalescing_manager(device=mine.device):
        for tensor in pair:
            dist.all_reduce(tensor)
    same(pair, [total, total * 2])
    world = dist.group.WORLD
    same(functional.all_reduce(share(rank), "sum", world) + 0, total)
    same(functional.reduce_scatter_tensor(share(rank), "sum", 0, world) + 0, total.chunk(size)[rank])
    same(functional.all_gather_tensor(share(rank), 0, world) + 0, torch.cat([share(r) for r in range(size)]))


def point_to_point(rank, size):
    after, before, got = (rank + 1) % size, (rank - 1) % size, share(9)
    operations = [dist.P2POp(dist.isend, share(rank), after), dist.P2POp(dist.irecv, got, before)]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    same(got, share(before))
    if rank == 0:
        dist.send(share(7), 1)
        dist.send(share(8), 2, tag=5)
    else:
        assert (dist.recv(got, 0) if rank == 1 else dist.recv(got, tag=5)) == 0
        same(got, share(6 + rank))


def objects(rank, size):
    got = [None] * size
    dist.all_gather_object(got, {"rank": rank})
    assert got == [{"rank": r} for r in range(size)]
    box = ["é" * rank]
    dist.broadcast_object_list(box, src=2)
    assert box == ["éé"]
    dist.scatter_object_list(box, list("abc"), src=0)
    assert box == ["abc"[rank]]
    got = [None] * size if rank == 1 else None
    dist.gather_object(rank, got, dst=1)
    assert got == ([0, 1, 2] if rank == 1 else None)
    if rank == 0:
        dist.send_object_list([range(3)], dst=1)
    elif rank == 1:
        dist.recv_object_list(box, src=0)
        assert box == [range(3)]


def subgroups(rank, size):
    group, mine = dist.new_group([0, 2]), share(rank)
    if rank != 1:
        assert dist.get_backend(group) == "hccl"
        dist.all_reduce(mine, group=group)
        same(mine, share(0) + share(2))
        dist.broadcast(mine.fill_(rank), 2, group=group)
        assert (mine == 2).all()
    dist.barrier()


def data_parallel(rank, size):
    for options, hook in (({}, None), ({"gradient_as_bucket_view": True}, default_hooks.allreduce_hook)):
        torch.manual_seed(rank)
        layers = torch.nn.Sequential(torch.nn.Linear(2, 5), torch.nn.Tanh(), torch.nn.Linear(5, 1)).npu()
        model = torch.nn.parallel.DistributedDataParallel(layers, [rank], find_unused_parameters=not hook, **options)
        if hook:
            model.register_comm_hook(None, hook)
        alone = copy.deepcopy(layers).cpu()
        optimizer = torch.optim.SGD([*model.parameters(), *alone.parameters()], lr=0.05)
        for _ in range(3):
            optimizer.zero_grad()
            model(share(rank)).square().mean().backward()
            alone(torch.cat([share(r) for r in range(size)]).cpu()).square().mean().backward()
            optimizer.step()
        torch.testing.assert_close([p.cpu() for p in layers.parameters()], list(alone.parameters()))


def misfits(rank, size):
    with pytest.raises(ValueError, match=r"12 elements is not 3 torch\.float32 tensors of 12"):
        dist.all_gather_into_tensor(share(0), share(0))
    with pytest.raises(ValueError, match="4 rows cannot be shared equally among 3 ranks"):
        dist.all_to_all_single(share(0, 4), share(0, 4))
    with pytest.raises(ValueError, match=f"the other ranks below 3, not {rank}"):
        dist.batch_isend_irecv([dist.P2POp(dist.isend, share(0), rank)])


@pytest.mark.parametrize(
    "check",
    [
        *(reductions, means_of_large_values, movements, unequal_shares, strided_tensors, handles_and_batches),
        *(point_to_point, objects, subgroups, data_parallel, misfits),
    ],
)
def test_hccl(ranks, check):
    ranks.run(check)


def meet(rank, size):
    dist.barrier()


def outlive_the_last(rank, size, collective):
    mine = torch.ones(4096, device="npu")
    if rank == size - 1:
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(RuntimeError):
        collective(mine)
    return "raised"


def barrier(tensor):
    dist.barrier()


def broadcast_from_the_last(tensor):
    dist.broadcast(tensor, dist.get_world_size() - 1)


@pytest.mark.parametrize("collective", [dist.all_reduce, barrier, broadcast_from_the_last])
def test_a_killed_rank_makes_all_others_raise_though_they_live_on(collective):
    with Ranks(5) as job:
        job.run(join, free_port())
        job.run(meet)
        assert job.attempt(outlive_the_last, collective)[:-1] == ["raised"] * 4


def start_and_stop(rank, size, ports):
    for port, (backend, bind) in zip(ports, [("hccl", 1), (None, 0), (None, 1), ("cpu:gloo,npu:hccl", 0)], strict=True):
        join(rank, size, port, backend, bind)
        dist.barrier()
        for group in (None, dist.new_group()):
            mine = share(rank)
            dist.all_reduce(mine, group=group)
            same(mine, share(0) + share(1))
        dist.destroy_process_group()


def test_each_way_to_name_the_back_end():
    with Ranks(2) as job:
        job.run(start_and_stop, [free_port() for _ in range(4)])


def written_for_cuda(rank, size, port):
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    dist.init_process_group("nccl", f"tcp://127.0.0.1:{port}", rank=rank, world_size=size)
    mine = torch.full([2], rank + 1.0, device="cuda")
    dist.all_reduce(mine, group=dist.new_group(backend="nccl"))
    return dist.get_backend(), mine.tolist()


def test_transfer_to_npu_turns_nccl_into_hccl():
    with Ranks(2) as job:
        assert job.run(written_for_cuda, free_port()) == [("hccl", [3, 3])] * 2
