"""Jobs with hccl and a heap, each started once and shared by the tests of its size."""

import contextlib

import shmem
import torch
import torch.distributed as dist

from .ranks import Ranks, free_port


def join(rank, size, port, host="127.0.0.1"):
    dist.init_process_group("hccl", init_method=f"tcp://{host}:{port}", rank=rank, world_size=size)
    attributes = shmem.InitAttr()
    attributes.my_rank, attributes.n_ranks, attributes.local_mem_size = rank, size, 1 << 28
    attributes.ip_port = f"tcp://{host}:{port + 1}"
    assert shmem.aclshmem_init(attributes) == 0


class Worlds(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self._jobs = {}

    def of(self, size):
        if size not in self._jobs or not self._jobs[size].is_alive():
            self._jobs[size] = self.enter_context(Ranks(size))
            self._jobs[size].run(join, free_port())
        return self._jobs[size]


@contextlib.contextmanager
def symmetric(*shape, dtype=torch.int32):
    """A tensor of zeros in the heap."""
    tensor = shmem.aclshmem_create_tensor(list(shape), dtype=dtype, device_id=torch.npu.current_device())
    yield tensor
    shmem.aclshmem_free_tensor(tensor)
