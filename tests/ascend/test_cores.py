"""Sub-cores, scopes, events and hints."""

import pytest
import torch
import triton
import triton.extension.buffer.language as bl
import triton.language as tl
import triton.language.extra.cann.extension as al
from kit import dev, ints, jit, same


def test_work_that_depends_on_the_sub_core_runs_for_both_and_the_rest_once():
    @triton.jit
    def kernel(x, out, counts, N: tl.constexpr):
        half: tl.constexpr = N // al.sub_vec_num()
        tile = tl.load(x + tl.arange(0, N)) * 2
        tl.atomic_add(counts, 1)
        start = al.sub_vec_id() * half
        tl.store(out + start + tl.arange(0, half), al.extract_slice(tile, (start,), (half,), (1,)))
        if al.sub_vec_id() == 1:
            tl.atomic_add(counts + 1, 1)
        tl.atomic_add(counts + 2, al.sub_vec_id() + 10)

    x, out, counts = ints(1, 1, 9, 10), dev(torch.zeros(10)), dev(torch.zeros(3, dtype=torch.int32))
    kernel[(3,)](dev(x), out, counts, 10)
    same(out, x * 2)
    same(counts, torch.tensor([3, 3, 63], dtype=torch.int32))


def test_a_cube_scope_feeds_a_vector_scope_through_memory_in_each_step():
    @triton.jit
    def kernel(x, workspace, out, steps):
        at = tl.arange(0, 4)[:, None] * 4 + tl.arange(0, 4)[None, :]
        for step in range(steps):
            with al.scope(core_mode="cube"):
                if step > 0:
                    al.sync_block_wait("vector", "cube", 1)
                a = tl.load(x + step * 16 + at)
                al.compile_hint(a, "dot_pad_only_k")
                al.multibuffer(a, 2)
                tl.store(workspace + at, tl.dot(a, a))
                al.sync_block_set("cube", "vector", 0, al.PIPE.PIPE_FIX, al.PIPE.PIPE_MTE2)
            with al.scope(core_mode="vector"):
                al.sync_block_wait("cube", "vector", 0, al.PIPE.PIPE_FIX, al.PIPE.PIPE_MTE2)
                held = bl.to_buffer(tl.load(workspace + at), al.ascend_address_space.UB)
                al.debug_barrier(al.SYNC_IN_VF.VV_ALL)
                tl.store(out + step * 16 + at, held.to_tensor() + 1)
                al.sync_block_set("vector", "cube", 1)

    x, out = ints(2, -4, 5, 3, 4, 4), dev(torch.zeros(3, 4, 4))
    kernel[(1,)](dev(x), dev(torch.zeros(16)), out, 3)
    same(out, x @ x + 1)


def test_scopes_that_must_overlap_in_time_are_refused():
    @triton.jit
    def kernel(workspace, out, steps):
        with al.scope(core_mode="cube"):
            for step in range(steps):
                tl.store(workspace, step)
                al.sync_block_set("cube", "vector", 0)
                al.sync_block_wait("vector", "cube", 1)
        with al.scope(core_mode="vector"):
            for step in range(steps):
                al.sync_block_wait("cube", "vector", 0)
                tl.store(out + step, tl.load(workspace))
                al.sync_block_set("vector", "cube", 1)

    with pytest.raises(triton.CompilationError, match="must run at the same time"):
        kernel.warmup(torch.int32, torch.int32, 4, grid=(1,))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("tl.sync_block_set('cube', 'cube', 0)", "not from cube to cube"),
        ("tl.sync_block_wait('cube', 'vector', 16)", "from 0 to 15"),
        ("tl.sync_block_all('everything', 0)", "mode must be one of"),
        ("tl.multibuffer(tl.arange(0, 2), 3)", "only size 2"),
        ("tl.extra.cann.extension.fixpipe(0, 0)", "does not support `fixpipe`"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(triton.CompilationError, match=message):
        jit(f"def kernel():\n    {call}\n").warmup(grid=(1,))
