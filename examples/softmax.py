"""A fused softmax with one program per vector core, timed beside torch: `jumar run examples/softmax.py`."""

import torch
import torch_npu  # noqa: F401
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x, out, rows, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        v = tl.load(x + row * cols + c, mask=c < cols, other=-float("inf"))
        e = tl.exp(v - tl.max(v, 0))
        tl.store(out + row * cols + c, e / tl.sum(e, 0), mask=c < cols)


def softmax(x: torch.Tensor) -> torch.Tensor:
    rows, cols = x.shape
    cores = triton.runtime.driver.active.utils.get_device_properties(x.device.index)["num_vectorcore"]
    out = torch.empty_like(x)
    softmax_kernel[(min(rows, cores),)](x, out, rows, cols, BLOCK=triton.next_power_of_2(cols))
    return out


if __name__ == "__main__":
    x = torch.randn(2048, 1000, device="npu")
    torch.testing.assert_close(softmax(x), x.softmax(1))
    kernel_ms = triton.testing.do_bench(lambda: softmax(x), return_mode="median")
    torch_ms = triton.testing.do_bench(lambda: x.softmax(1), return_mode="median")
    print(f"The result matches torch. On this CPU the kernel takes {kernel_ms:.2f} ms and torch {torch_ms:.2f} ms.")
