"""The compiled kernel as host code sees it, and the errors of a launch or a compilation."""

import ast
import concurrent.futures
import gc
import pickle
import sys
import time

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from errors.places import line_of
from kit import dev, jit, same

from jumar.errors import CompileError, KernelError


@triton.jit(launch_metadata=lambda grid, metadata, args: {"elements": args["n"]})
def count(p, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(p + i, i, mask=i < n)


def test_warmup_compiles_without_running_and_shows_each_stage():
    x = dev(torch.zeros(5))
    kernel = count.warmup(x, 5, BLOCK=5, num_warps=2, multibuffer=True, grid=(1,))
    same(x, torch.zeros(5))
    assert (kernel.name, kernel.metadata.num_warps, kernel.metadata.multibuffer) == ("count", 2, True)
    assert kernel.metadata.target.backend == "npu"
    assert "tt.store" in kernel.asm["ttir"] and "count" in kernel.asm["jir"] and "define" in kernel.asm["llir"]
    with pytest.raises(KeyError, match="there are ttir"):
        kernel.asm["ptx"]


def test_launch_hooks_see_the_metadata():
    seen = []
    hooks = triton.knobs.runtime.launch_enter_hook, triton.knobs.runtime.launch_exit_hook
    x = dev(torch.zeros(4))

    def note(metadata):
        seen.append((metadata.get()["name"], metadata.get()["elements"], x.sum().item()))

    for hook in hooks:
        hook.add(note)
    try:
        count[(1,)](x, 4, BLOCK=4)
    finally:
        for hook in hooks:
            hook.remove(note)
    assert seen == [("count", 4, 0), ("count", 4, 6)]


def test_an_unknown_option_is_refused():
    with pytest.raises(KeyError, match="multi_buffer"):
        count[(1,)](dev(torch.zeros(4)), 4, BLOCK=4, multi_buffer=True)


def test_a_cpu_tensor_is_the_error_that_ascend_code_expects():
    with pytest.raises(ValueError, match=r"`p` cannot be accessed from Triton \(cpu tensor\?\)") as raised:
        count[(1,)](torch.zeros(4), 4, BLOCK=4)  # on the cpu
    assert isinstance(raised.value, KernelError)
    assert f"{line_of(__file__, 'on the cpu')}: launch of kernel `count`" in str(raised.value)


def test_a_fractional_grid_is_refused_at_its_line():
    with pytest.raises(KernelError, match=line_of(__file__, "a float") + r".*`count`.*whole numbers"):
        count[(4 / 2,)](dev(torch.zeros(4)), 4, BLOCK=2)  # a float


@triton.jit
def normalise(x):
    return tl.softmax(x)  # inside the library


def test_an_error_inside_tritons_library_is_blamed_on_the_users_innermost_line():
    @triton.jit
    def kernel(p):
        tl.store(p + tl.arange(0, 4), normalise(tl.arange(0, 4)))

    with pytest.raises(triton.CompilationError) as raised:
        kernel.warmup(torch.float32, grid=(1,))
    first = str(raised.value).splitlines()[0]
    assert f"{line_of(__file__, 'inside the library')}: kernel `kernel`, in `normalise`: Expected dtype" in first
    assert isinstance(raised.value, CompileError)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_asserts_are_checked_only_with_debug():
    @triton.jit
    def kernel(p):
        tl.device_assert(tl.load(p), "must be set")
        tl.store(p + 1, 7)

    x = dev(torch.zeros(2, dtype=torch.int32))
    with pytest.raises(KernelError, match="must be set"):
        kernel[(1,)](x, debug=True)
    kernel[(1,)](x)
    same(x, torch.tensor([0, 7], dtype=torch.int32))


def test_a_compiled_kernel_launches_with_or_without_its_constants():
    @triton.jit
    def kernel(STEP: tl.constexpr, p, one, n):
        tl.store(p, tl.load(p) + STEP * one + n)

    x = dev(torch.zeros(1))
    compiled = kernel[(1,)](100, x, 1, 5)
    compiled[(1, 1, 1)](100, x, 1, 6)
    compiled[(1,)](x, 1, 7)
    same(x, torch.tensor([318.0]))
    with pytest.raises(KernelError, match=r"takes the arguments \['p', 'one', 'n'\], and got 1"):
        compiled[(1,)](x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(4), 4), "argument `p` has type ndarray"),
        ((torch.zeros(4), np.int64(4)), "argument `n` has type int64"),
        ((torch.zeros(4),), "missing 1 required positional argument: 'n'"),
    ],
)
def test_arguments_that_do_not_fit_are_named(arguments, message):
    with pytest.raises(TypeError, match=line_of(__file__, "misfit") + f": launch of kernel `count`: {message}"):
        count[(1,)](*arguments, BLOCK=4)  # misfit


def test_an_argument_that_is_none_is_named():
    with pytest.raises(triton.CompilationError, match="launched with None for `p`"):
        count[(1,)](None, 4, BLOCK=4)


@triton.jit
def countdown(p, n):
    if n > 0:
        countdown(p, n - 1)  # endless


def test_recursion_on_a_run_time_value_is_refused():
    with pytest.raises(triton.CompilationError, match=line_of(__file__, "endless") + ".*`: a function may call itself"):
        countdown.warmup(torch.float32, 5, grid=(1,))


def test_threads_compile_at_once_while_the_collector_switches_between_them():
    def first_launch(depth, value):
        if depth:  # the parser's shared counter starts from the caller's depth
            return first_launch(depth - 1, value)
        out = dev(torch.zeros(1))
        jit(f"def kernel(out):\n    tl.store(out, {value}{' + 0' * 50})\n")[(1,)](out)
        return out.item()

    def let_others_run(phase, info):
        if sys._getframe(1).f_code is ast.parse.__code__:
            time.sleep(0.002)

    thresholds = gc.get_threshold()
    gc.set_threshold(20, 10**6, 10**6)
    gc.callbacks.append(let_others_run)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert list(pool.map(first_launch, range(4), range(4))) == [0, 1, 2, 3]
    finally:
        gc.callbacks.remove(let_others_run)
        gc.set_threshold(*thresholds)


def test_torch_compile_leaves_a_launch_alone(recwarn):
    def doubled_positions(x):
        x = x + 1
        count[lambda meta: (triton.cdiv(10, meta["BLOCK"]),)](x, 10, BLOCK=7)
        return x * 2

    same(torch.compile(doubled_positions)(dev(torch.zeros(10))), torch.arange(10.0) * 2)
    assert not [warning for warning in recwarn if "Dynamo" in str(warning.message)]
