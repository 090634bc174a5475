import inspect
import time

import pytest
import torch
import triton
import triton.language as tl
from kit import dev, ints, same

from jumar.errors import CompileError


def accumulator(configs, **options):
    @triton.autotune(configs, **{"key": ["n"], **options})
    @triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
    @triton.jit
    def accumulate(total, x, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
        tl.static_assert(BLOCK < 100)
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.atomic_add(total, tl.sum(tl.load(x + i) if EVEN else tl.load(x + i, mask=i < n)))

    return accumulate


def add_up(kernel, n):
    x, total = ints(n, 0, 9, n), dev(torch.zeros(1))
    kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](total, dev(x), n)
    same(total, x.sum().reshape(1))


def test_tuning_resets_outputs_and_skips_configs_that_fail_a_static_assert():
    kernel = accumulator([triton.Config({"BLOCK": size}) for size in (128, 12, 5)], reset_to_zero=["total"])
    add_up(kernel, 60)
    assert kernel.best_config.kwargs["BLOCK"] in (12, 5)
    assert len(kernel.configs_timings) == 3


def test_tuning_stops_at_a_very_long_launch_and_starts_afresh_for_the_next_key():
    milliseconds = iter([5, 2000, 9, 8, 7])
    configs = [triton.Config({"BLOCK": size}) for size in (128, 12, 6, 5)]

    def stopwatch(launch, quantiles):
        launch()
        return [next(milliseconds)] * 3

    kernel = accumulator(configs, reset_to_zero=["total"], do_bench=stopwatch)
    add_up(kernel, 60)
    assert kernel.best_config.kwargs["BLOCK"] == 12
    add_up(kernel, 61)
    assert kernel.best_config.kwargs["BLOCK"] == 5


def test_configs_that_differ_only_in_scheduling_are_timed_once():
    configs = [
        triton.Config({"BLOCK": size, "multibuffer": buffered}, num_warps=warps, unit_flag=True)
        for size in (12, 5)
        for buffered in (True, False)
        for warps in (1, 4)
    ]
    kernel = accumulator(configs, key=["n", "not_an_argument"], reset_to_zero=["total"], hints={"low_dim_axes": ["x"]})
    add_up(kernel, 60)
    assert [config.kwargs["BLOCK"] for config in kernel.configs_timings] == [12, 5]


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (37, 100), (3, 20001)])
def test_no_configs_covers_a_whole_axis_and_steps_through_the_other(rows, columns):
    @triton.autotune(configs=[], key={"x": "m", "ry": "n"})
    @triton.jit
    def centre(x, m, n, ROWS: tl.constexpr, SUB_ROWS: tl.constexpr, COLUMNS: tl.constexpr):
        first = tl.program_id(0) * ROWS
        for step in range(tl.cdiv(ROWS, SUB_ROWS)):
            r, c = first + step * SUB_ROWS + tl.arange(0, SUB_ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
            tile = tl.load(x + r * n + c, mask=(r < m) & (n > c))
            tl.store(x + r * n + c, tile - tl.sum(tile, 1, keep_dims=True), mask=(r < m) & (n > c))

    x = ints(1, -5, 5, rows, columns)
    out = dev(x)
    centre[lambda meta: (triton.cdiv(rows, meta["ROWS"]),)](out, rows, columns)
    same(out, x - x.sum(1, keepdim=True))


def test_no_configs_leaves_heuristics_and_defaults_their_constants():
    kernel = accumulator([])
    add_up(kernel, 50)
    assert kernel.best_config.kwargs == {"BLOCK": 64}


def test_a_size_that_cannot_be_derived_is_refused():
    @triton.autotune(configs=[], key=[])
    @triton.jit
    def fill(x, SIZE: tl.constexpr):
        tl.store(x + tl.arange(0, SIZE), 1)

    with pytest.raises(CompileError, match="kernel `fill`: cannot choose `SIZE`"):
        fill[(1,)](dev(torch.zeros(4)))


def test_benchmark_helpers_report_milliseconds():
    from triton.backends.ascend.testing import do_bench_npu

    def nap():
        time.sleep(0.002)

    assert triton.testing.do_bench(nap, warmup=1, rep=5, return_mode="min") >= 2
    assert min(do_bench_npu([nap, nap], warmup=1, active=2)) >= 2


def test_libraries_can_still_read_the_signatures():
    assert "cache_results" in inspect.signature(triton.autotune).parameters
    assert "num_warps" in inspect.signature(triton.Config).parameters
