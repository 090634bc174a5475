"""Triton kernels under `--engine machine`, as the vendor's compiler builds them."""

import inspect
import os
import sys
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from fuzz.generator import generate
from kit import check, dev, ints, jumar_run, normal, run, same

from jumar.errors import KernelError

TESTS = Path(__file__).parent.parent

pytestmark = pytest.mark.usefixtures("machine")


def test_the_reported_cases():
    done = run([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", TESTS / "cases"], cwd=TESTS.parent)
    assert done.returncode == 0, done.stdout
    assert " passed" in done.stdout and "skipped" not in done.stdout


def test_the_kernels_of_the_speed_benchmark():
    done = run(
        jumar_run(TESTS.parent / "benchmarks" / "engines.py", "--check"), env=os.environ | {"JUMAR_ENGINE": "host"}
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("right") == 9


def test_random_kernels_are_right_or_refused():
    """`cd tests && jumar run --engine machine -m fuzz FIRST COUNT` runs other seeds."""
    faults = {seed: fault for seed in range(16) if (fault := generate(seed).fault())}
    assert all(fault.startswith(("BackEndError", "OnChipOverflow")) for fault in faults.values()), faults
    assert len(faults) <= 3, faults


def test_reductions_and_scans_along_each_axis():
    x = ints(0, -9, 9, 4, 8, 16)
    check({f"tl.sum(x, {axis})": x.sum(axis) for axis in range(3)} | {"tl.cumsum(x, 1)": x.cumsum(1)}, x=x)
    x = x[0]
    results = {f"tl.argmax(x, {axis})": x.argmax(axis).int() for axis in range(2)}
    check(results | {"tl.cumsum(x, 0, reverse=True)": x.flip(0).cumsum(0).flip(0), "tl.min(x, 1)": x.amin(1)}, x=x)


def test_rearranging():
    x, y, index = normal(0, 8, 16), normal(1, 8, 16), ints(2, 0, 16, 8, 16, dtype=torch.int32)
    results = {
        "tl.trans(x)": x.T,
        "tl.join(x, y)": torch.stack([x, y], -1),
        "tl.split(x.reshape(8, 8, 2))[1]": x[:, 1::2],
        "tl.permute(x.reshape(2, 4, 16), (1, 0, 2))": x.view(2, 4, 16).permute(1, 0, 2),
        "tl.gather(x, index, 1)": x.gather(1, index.long()),
    }
    check(results, x=x, y=y, index=index)


def test_conversions_and_integers():
    x, n = normal(0, 64) * 100, ints(1, -(2**31), 2**31, 64, dtype=torch.int32)
    results = {
        "x.to(tl.bfloat16)": x.bfloat16(),
        "x.to(tl.int32)": x.int(),
        "tl.floor(x)": x.floor(),
        "n.to(tl.int8)": n.to(torch.int8),
        "n.to(tl.int64) * 3": n.long() * 3,
        "n // 7": n.div(7, rounding_mode="trunc"),
        "(n >> 3) ^ n": (n >> 3) ^ n,
        "tl.where((x > 0) & (n != 5), n, 2)": torch.where(x > 0, n, 2),
    }
    check(results, x=x, n=n)


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16])
def test_products(dtype):
    a, b = ints(0, -4, 4, 32, 64, dtype=dtype), ints(1, -4, 4, 48, 64, dtype=dtype)
    check(
        {"tl.dot(a, tl.trans(b))": (a.float() @ b.float().T).to(torch.int32 if dtype == torch.int8 else torch.float32)},
        a=a,
        b=b,
    )


def test_products_that_are_added_atomically():
    @triton.jit
    def split_k(a, b, c):
        i, k = tl.arange(0, 16), tl.program_id(0) * 16 + tl.arange(0, 16)
        product = tl.dot(tl.load(a + i[:, None] * 64 + k[None, :]), tl.load(b + k[:, None] * 16 + i[None, :]))
        tl.atomic_add(c + i[:, None] * 16 + i[None, :], product)

    a, b, c = ints(0, -4, 4, 16, 64), ints(1, -4, 4, 64, 16), dev(torch.ones(16, 16))
    split_k[(4,)](dev(a), dev(b), c)
    same(c, a @ b + 1)


def test_a_grid_beyond_the_chips_limit_is_folded():
    @triton.jit
    def number(out):
        place = tl.program_id(0) * 300 + tl.program_id(1)
        tl.store(out + place, place)

    out = torch.zeros(250 * 300, dtype=torch.int32, device="npu")
    number[(250, 300)](out)
    same(out, torch.arange(250 * 300, dtype=torch.int32))


def test_faults_and_prints_name_what_the_user_wrote(capfd):
    @triton.jit(debug=True)
    def careless(out, offset):
        i = tl.arange(0, 4)
        tl.device_print("i", i)
        tl.device_assert(i < offset, "too near")
        tl.store(out + offset + i, i)

    out, first = torch.zeros(8, dtype=torch.int32, device="npu"), inspect.getsourcelines(careless.fn)[1]
    with pytest.raises(KernelError, match=f"test_machine.py:{first + 4}: in kernel careless: block 0: .*too near"):
        careless[(1,)](out, 2)
    assert "0, 1, 2, 3" in capfd.readouterr().out
    with pytest.raises(KernelError, match=f"test_machine.py:{first + 5}: in kernel careless: block 0: .*would write"):
        careless[(1,)](out, 2**29 + 2)
    with pytest.raises(KernelError, match="`out` cannot be accessed"):
        careless[(1,)](out.cpu(), 5)
    same(out, torch.zeros(8, dtype=torch.int32))


def test_the_autotuner_passes_over_a_tile_that_overflows():
    @triton.autotune([triton.Config({"BLOCK": size}) for size in (1 << 16, 1 << 10)], key=[])
    @triton.jit
    def double(x, out, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, mask=i < n) * 2, mask=i < n)

    x, out = normal(0, 3000), dev(torch.zeros(3000))
    double[lambda meta: (triton.cdiv(3000, meta["BLOCK"]),)](dev(x), out, 3000)
    same(out, x * 2)
    assert double.best_config.kwargs == {"BLOCK": 1 << 10}
    with pytest.raises(triton.OutOfResources, match="UB overflow"):
        double.fn[(1,)](dev(x), out, 3000, BLOCK=1 << 16)
