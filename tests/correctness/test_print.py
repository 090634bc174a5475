"""Printing from a running kernel."""

import re

import torch
import triton
import triton.language as tl
from kit import dev, each_dtype, npu_only

pytestmark = npu_only


@triton.jit
def show(x, N: tl.constexpr, HEX: tl.constexpr = False):
    tl.device_print("seen", tl.load(x + tl.program_id(0) * N + tl.arange(0, N)), hex=HEX)


def printed(capfd):
    return re.findall(r"seen:? +(\S+)", capfd.readouterr().out)


@each_dtype([torch.int8, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_every_element_of_every_program_is_printed_once(dtype, capfd):
    x = (torch.arange(-10, 11) * (0.25 if dtype.is_floating_point else 6)).to(dtype)
    show[(7,)](dev(x), N=3)
    assert sorted(map(float, printed(capfd))) == x.tolist()


def test_unsigned_and_hexadecimal(capfd):
    show[(1,)](dev(torch.tensor([200, 255], dtype=torch.uint8)), N=2)
    assert printed(capfd) == ["200", "255"]
    show[(1,)](dev(torch.tensor([255, 4096], dtype=torch.int32)), N=2, HEX=True)
    assert [int(text, 16) for text in printed(capfd)] == [255, 4096]


@triton.jit
def count_aloud(n):
    for i in range(n):
        if i % 2 == 1:
            print("seen", i)
    tl.device_print('100% "done" %s %n {} \\')


def test_order_is_kept_and_the_prefix_is_plain_text(capfd):
    count_aloud[(1,)](6)
    text = capfd.readouterr().out
    assert re.findall(r"seen:? +(\S+)", text) == ["1", "3", "5"]
    assert '100% "done" %s %n {} \\' in text.splitlines()[-1]
