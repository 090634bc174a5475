"""A user's program for `--engine cann`. It prints what reached the stand-in runtime."""

import json
import sys

import chip
import torch
import torch_npu
import triton
import triton.language as tl


@triton.jit
def affine(x, flip, offset, out, scale, n, BLOCK: tl.constexpr):
    """Its parameters need padding: a bool before an int64, and two of four bytes before the grid's three."""
    i = (tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)) * BLOCK + tl.arange(0, BLOCK)
    y = tl.load(x + i, mask=i < n) * scale + (offset - 2**40).to(tl.float32)
    tl.store(out + i, tl.where(flip, -y, y), mask=i < n)


@triton.jit
def product_plus_one(a, b, c):
    i, k = tl.program_id(0) * 32 + tl.arange(0, 32), tl.arange(0, 32)
    at = i[:, None] * 32 + k[None, :]
    tl.store(c + at, tl.abs(tl.dot(tl.load(a + at), tl.load(b + k[:, None] * 32 + k[None, :]))) + 1)


@triton.jit
def set_bits(out):
    tl.atomic_or(out + tl.arange(0, 8), tl.full((8,), 1, tl.int32) << tl.program_id(0))


@triton.jit
def talk():
    tl.device_print("pid", tl.program_id(0))


def refuses_to_print():
    try:
        talk[(1,)]()
    except RuntimeError as error:
        return "cannot run tl.device_print" in str(error)
    return False


def vectors(device):
    x = torch.arange(100.0, device=device)
    out = torch.zeros(120, device=device)
    if sys.argv[1:] == ["faulty"]:
        chip.after_launch.append(lambda: out[17].add_(1))
    affine[(2, 4)](x[10:], True, 2**40 + 3, out[5:], 0.5, 90, BLOCK=16)
    return out.cpu()[5:95].tolist() == [-(v * 0.5 + 3) for v in range(10, 100)]


def mixed():
    a, b = (torch.randint(-4, 4, shape).half() for shape in [(96, 32), (32, 32)])
    c = torch.empty(96, 32, device="npu")
    product_plus_one[(3,)](a.npu(), b.npu(), c)
    return torch.equal(c.cpu(), (a.float() @ b.float()).abs() + 1)


def locked():
    out = torch.zeros(8, dtype=torch.int32, device="npu")
    set_bits[(5,)](out)
    return out.tolist() == [31] * 8


right = [vectors("npu:0")]
stream = torch.npu.Stream(1)
if not sys.argv[1:]:
    with torch.npu.device(1), torch.npu.stream(stream):
        right.append(vectors("npu:1"))
    right += [mixed(), locked(), refuses_to_print()]
target = triton.runtime.driver.active.get_current_target()
facts = {"right": right, "launches": chip.launches, "stream": stream.npu_stream, "soc": target.arch}
print(json.dumps({**facts, "torch_npu": torch_npu.__file__}))
