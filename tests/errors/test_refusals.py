"""What cannot be compiled or launched raises, naming the kernel, the user's line and the cause."""

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, same

from jumar.errors import CompileError, KernelError

from .places import line_of


@triton.jit
def copy(source, target, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(target + i, tl.load(source + i))


@pytest.mark.parametrize("culprit", ["source", "target"])
def test_a_cpu_tensor_is_named(culprit):
    tensors = {"source": dev(torch.ones(8)), "target": dev(torch.zeros(8))}
    copy[(1,)](**tensors, N=8)
    with pytest.raises(KernelError) as caught:
        copy[(1,)](**{**tensors, culprit: torch.zeros(8)}, N=8)
    message = str(caught.value)
    assert "copy" in message and culprit in message and "cpu" in message.lower()
    assert any(entry.path.name == "test_refusals.py" for entry in caught.traceback)


def test_only_cpu_tensors_on_a_first_launch():
    target = torch.zeros(4)
    with pytest.raises(KernelError, match="source"):
        copy[(1,)](torch.ones(4), target, N=4)
    same(target, torch.zeros(4))


@triton.jit
def with_assembly(v):
    return tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [v], tl.int32, True, 1)  # refused here


@triton.jit
def calls_assembly(x):
    tl.store(x + tl.arange(0, 8), with_assembly(tl.arange(0, 8)))


def test_an_unsupported_construct_points_into_the_callee():
    with pytest.raises(CompileError) as caught:
        calls_assembly[(1,)](dev(torch.zeros(8, dtype=torch.int32)))
    message = str(caught.value)
    assert line_of(__file__, "refused here") in message
    assert "calls_assembly" in message and "not supported" in message


@triton.jit
def outer_sum(out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out, tl.sum(i[:, None] * i[None, :]))  # too large here


def whole_story(error):
    """The text of an exception and its causes, as a traceback shows them."""
    return str(error) + (whole_story(error.__cause__) if error.__cause__ else "")


@pytest.mark.parametrize("size", [4097, 1 << 16, 1 << 20])
def test_a_tile_past_the_limit_states_the_limit(size):
    with pytest.raises((CompileError, triton.CompilationError)) as caught:
        outer_sum[(1,)](dev(torch.zeros(1, dtype=torch.int32)), N=size)
    message = whole_story(caught.value)
    assert "outer_sum" in message and str(1 << 24) in message.replace(",", "")
    assert line_of(__file__, "too large here") in message


@triton.jit
def mismatched(out):
    tl.store(out + tl.arange(0, 8), tl.arange(0, 8) + tl.arange(0, 12))  # shapes differ here


def test_a_front_end_error_has_the_line():
    with pytest.raises((CompileError, triton.CompilationError)) as caught:
        mismatched[(1,)](dev(torch.zeros(8)))
    message = whole_story(caught.value)
    assert line_of(__file__, "shapes differ here") in message and "mismatched" in message and "12" in message


@pytest.mark.parametrize("grid", [(-1,), (2, -3), (1 << 31,), (1 << 70,)], ids=str)
def test_an_impossible_grid_runs_nothing(grid):
    target = dev(torch.zeros(8))
    with pytest.raises((KernelError, ValueError), match="grid"):
        copy[grid](dev(torch.ones(8)), target, N=8)
    same(target, torch.zeros(8))
