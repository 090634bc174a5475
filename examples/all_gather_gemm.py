"""A ring written by hand, then a fused AllGather-GEMM from the library.

jumar run -m torch.distributed.run --standalone --nproc-per-node 2 examples/all_gather_gemm.py
"""

import os

import shmem
import torch
import torch.distributed as dist
import triton
import triton.language as tl
import triton_dist.language as dl

from jumar.dist import kernels


@triton.jit
def pass_on(mailbox: tl.tensor, signal: tl.tensor, out: tl.tensor, N: tl.constexpr) -> None:
    cells = tl.arange(0, N)
    neighbour = (dl.rank() + 1) % dl.num_ranks()
    tl.store(dl.symm_at(mailbox, neighbour) + cells, cells + 100 * dl.rank())
    dl.notify(signal, neighbour)
    token = dl.wait(signal, 1, "sys", "acquire")
    tl.store(out + cells, tl.load(dl.consume_token(mailbox, token) + cells))


def main() -> None:
    device = int(os.environ["LOCAL_RANK"])
    torch.npu.set_device(device)
    dist.init_process_group("hccl")
    rank, size = dist.get_rank(), dist.get_world_size()
    attributes = shmem.InitAttr()
    attributes.my_rank, attributes.n_ranks, attributes.local_mem_size = rank, size, 1 << 26
    attributes.ip_port = f"tcp://{os.environ['MASTER_ADDR']}:{int(os.environ['MASTER_PORT']) + 1}"
    shmem.aclshmem_init(attributes)

    mailbox = shmem.aclshmem_create_tensor([4], dtype=torch.int32, device_id=device)
    signal = shmem.aclshmem_create_tensor([1], dtype=torch.int64, device_id=device).zero_()
    dist.barrier()  # Without this, a slow rank could erase a signal that has already arrived.
    received = torch.empty(4, dtype=torch.int32, device="npu")
    pass_on[(1,)](mailbox, signal, received, 4)

    a, b = torch.randn(300, 200, device="npu"), torch.randn(200, 100, device="npu")
    with kernels.Workspace() as workspace:
        fused = kernels.all_gather_gemm(a, b, workspace)
    shards = [torch.empty_like(a) for _ in range(size)]
    dist.all_gather(shards, a)
    torch.testing.assert_close(fused, torch.cat(shards) @ b, rtol=1e-4, atol=1e-4)
    print(f"rank {rank} received {received.tolist()}, and its product matches\n", end="")

    shmem.aclshmem_finalize()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
