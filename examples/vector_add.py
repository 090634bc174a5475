"""Adds two vectors with a Triton kernel on the NPU: `jumar run examples/vector_add.py`."""

import torch
import torch_npu  # noqa: F401
import triton
import triton.language as tl


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(out + i, tl.load(x + i, mask=inside) + tl.load(y + i, mask=inside), mask=inside)


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    add_kernel[(triton.cdiv(x.numel(), 1024),)](x, y, out, x.numel(), BLOCK=1024)
    return out


if __name__ == "__main__":
    x, y = torch.randn(2, 1_000_003, device="npu")
    torch.testing.assert_close(add(x, y), x + y, rtol=0, atol=0)
    print(f"Added {x.numel():,} elements on {x.device} ({torch.npu.get_device_name()}); the result matches torch.")
