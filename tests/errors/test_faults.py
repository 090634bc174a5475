"""A kernel that goes wrong while it runs raises or carries on; it never takes the interpreter down."""

import signal
import subprocess

import pytest
import torch
import triton
import triton.language as tl
from kit import SIGNED, UNSIGNED, dev, each_dtype, jit, jumar_run, same, write_script

from jumar.errors import KernelError

from .places import line_of

UNMAPPED = 1 << 44


@triton.jit(debug=True)
def checked_copy(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=-1.0)
    tl.device_assert(v >= 0, "100% of values must be {positive}", mask=i < n)  # asserted here
    tl.store(out + i, v, mask=i < n)


def test_a_failed_assert_has_its_line_text_and_program():
    x, out = torch.ones(1000), dev(torch.zeros(1000))
    checked_copy[(32,)](dev(x), out, 1000, BLOCK=32)
    same(out, x)
    x[23 * 32 + 5] = -1
    with pytest.raises(KernelError) as caught:
        checked_copy[(32,)](dev(x), out, 1000, BLOCK=32)
    message = str(caught.value)
    assert line_of(__file__, "asserted here") in message
    assert "checked_copy" in message and "100% of values must be {positive}" in message and "23" in message
    assert out[23 * 32 + 5] == 1


@triton.jit
def require_small(n):
    assert n < 10, "n is too large"  # plain assert here


@triton.jit(debug=True)
def count_up(out, n):
    for i in range(n):
        require_small(i)
        tl.store(out, i)


def test_an_assert_in_a_callee_stops_the_loop():
    out = dev(torch.zeros(1, dtype=torch.int32))
    with pytest.raises(KernelError, match="n is too large") as caught:
        count_up[(1,)](out, 50)
    assert line_of(__file__, "plain assert here") in str(caught.value)
    assert out.item() == 9


@triton.jit
def divide(x, y, out, N: tl.constexpr):
    i = tl.arange(0, N)
    a, b = tl.load(x + i), tl.load(y + i)
    tl.store(out + i, a // b)
    tl.store(out + N + i, a % b)
    tl.store(out + 2 * N + i, a // tl.load(y) + a % tl.load(y) + i.to(a.dtype) % tl.load(y))
    tl.store(out + 2 * N, tl.load(x) // tl.load(y) + tl.load(x + 1) % tl.load(y + 1) + tl.load(x + 1) // tl.load(y + 1))


@each_dtype([*SIGNED, *UNSIGNED])
def test_division_by_zero_and_overflow_leave_other_lanes_right(dtype):
    x, y = torch.full((32,), 47), torch.full((32,), 5)
    x[1], y[0], y[1] = -(1 << 8 * dtype.itemsize - 1), 0, -1
    out = dev(torch.zeros(3, 32, dtype=dtype))
    divide[(1,)](dev(x.to(dtype)), dev(y.to(dtype)), out, N=32)
    same(out.cpu()[:2, 2:], torch.tensor([[9], [2]]).expand(2, 30).to(dtype))


@triton.jit
def stray(x, offset, HOW: tl.constexpr):
    i = tl.arange(0, 32)
    p = x + tl.where(tl.program_id(0) == 37, offset, 0)
    if HOW == "load":
        v = tl.load(p + i)  # load here
        tl.store(x + 32, tl.sum(v, 0))
    elif HOW == "scalar load":
        v = tl.load(p)  # scalar load here
        tl.store(x + 32, v)
    elif HOW == "gather":
        v = tl.load(p + i * i % 32)  # gather here
        tl.store(x + 32 + i, v)
    elif HOW == "store":
        tl.store(p + i, 1.0)  # store here
    else:
        tl.atomic_add(p + i, 1.0)  # atomic here


@pytest.mark.parametrize("how", ["load", "scalar load", "gather", "store", "atomic"])
@pytest.mark.parametrize("offset", [UNMAPPED, 1 << 60], ids=["unmapped", "not an address"])
def test_unmapped_memory_raises_and_the_next_launch_works(how, offset):
    x = dev(torch.zeros(64))
    for _ in range(2):
        with pytest.raises(KernelError) as caught:
            stray[(64,)](x, offset, how)
        message = str(caught.value)
        assert "stray" in message and "jumar check" in message
        assert line_of(__file__, f"{how} here") in message
    stray[(64,)](x, 0, "store")
    same(x[:32], torch.ones(32))


@pytest.mark.parametrize(
    "mask",
    [
        "i + top > 0",
        "i + top < top",
        "(i + top).to(tl.int64) > 0",
        "-top - i < 0",
        "(i.to(tl.int64) + top).to(tl.int32) > 0",
    ],
)
def test_a_mask_whose_index_overflows_inside_the_tile_raises(mask):
    kernel = jit(f"def kernel(out, top):\n    i = tl.arange(0, 64)\n    tl.store(out + i, 1, mask={mask})\n")
    out = dev(torch.zeros(64))
    with pytest.raises(KernelError, match=r":3: .*overflows.*tl.int64"):
        kernel[(1,)](out, 2**31 - 21)
    same(out, torch.zeros(64))
    kernel[(1,)](out, 2**31 - 64)
    same(out, torch.full((64,), float(mask != "i + top < top")))


ENDLESS = """
    @triton.jit
    def spin(x, HOW: tl.constexpr):
        if HOW == "while":
            while tl.load(x) == 0:
                pass
        elif HOW == "atomic":
            while tl.atomic_cas(x, 1, 2) != 1:
                pass
        elif HOW == "for":
            v = 1
            for _ in range(tl.load(x + 1).to(tl.int64) << 40):
                v = v * v + 3
            tl.store(x + 2, v)
        else:
            tl.store(x + 2, tl.load(x + 1))

    for how in ["while", "atomic", "for", "grid"]:
        done = torch.tensor([1, 0, 0], dtype=torch.int32, device="npu")
        spin[(1,)](done, how)
        x = torch.tensor([0, 1 << 20, 0], dtype=torch.int32, device="npu")
        try:
            print("running", how, flush=True)
            spin[(1 << 30, 1 << 20) if how == "grid" else (8,)](x, how)
        except KeyboardInterrupt:
            print("stopped", how, flush=True)
"""


def test_ctrl_c_stops_a_kernel_that_never_ends(tmp_path):
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job starts with it ignored
        signal.alarm(240)

    command = jumar_run(write_script(tmp_path, ENDLESS))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as child:
        try:
            for how in ["while", "atomic", "for", "grid"]:
                assert child.stdout.readline() == f"running {how}\n"
                with pytest.raises(subprocess.TimeoutExpired):
                    child.wait(0.3)
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == f"stopped {how}\n"
            assert child.wait(60) == 0
        finally:
            child.kill()
