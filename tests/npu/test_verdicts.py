"""What the vendor's compiler accepts, and how the rest is reported."""

import subprocess

import pytest
import triton
import triton.language as tl
import triton_dist.language as dl
from triton_dist.language.extra import libshmem_device

from jumar import chips, npu
from jumar.errors import SetupError
from jumar.npu import vendor

from . import kernels
from .kernels import A5, B2, add, adding, line_of, product, ttir

ONE_OF_EACH_KIND = {(name[:10], chip.is_950 or chip.cube_cores): name for name, chip in chips.CHIPS.items()}.values()


@pytest.mark.parametrize("soc", ONE_OF_EACH_KIND)
def test_each_kind_of_chip_takes_a_kernel(soc):
    compiled = npu.compile(adding(1024), soc)
    assert 8192 <= compiled.usage.ub <= 12288 and compiled.usage[1:] == (0, 0)
    assert (compiled.name, compiled.mix_mode, compiled.parameters) == ("add", "aiv", ("ptr",) * 3)
    assert f'"VECTOR_CORE_COUNT", {chips.CHIPS[soc].vector_cores} ' in compiled.hivm
    assert f'"{kernels.__file__}":{line_of(add, "a + b")}:' in compiled.hivm


@pytest.mark.parametrize("is_950", [False, True])
def test_the_vendor_knows_every_name(is_950):
    family = [chip for chip in chips.CHIPS.values() if chip.is_950 == is_950]
    listing = subprocess.run([vendor.program(family[0]), "--help"], capture_output=True, text=True).stdout.split()
    assert [chip.name for chip in family if f"={chip.name}" not in listing] == []


def test_a_product_uses_the_cubes_memories():
    compiled = npu.compile(ttir(product, "*fp16 *fp16 *fp32", M=64, K=32), B2)
    assert compiled.mix_mode == "mix" and compiled.usage == (0, 2 * 64 * 32 * 2, 64 * 64 * 4)


@pytest.mark.parametrize(("soc", "limit"), [(B2, 196608), (A5, 253952)])
def test_an_overflow_names_bytes_tiles_and_lines(soc, limit):
    with pytest.raises(npu.Overflow) as caught:
        npu.compile(adding(65536), soc)
    error = caught.value
    assert (error.space, error.required, error.limit) == ("UB", 524288, limit)
    assert [tile[::2] for tile in error.tiles] == [(262144, kernels.__file__)] * 2
    assert [tile.line for tile in error.tiles] == [line_of(add, "a = "), line_of(add, "b = ")]
    for part in ("524,288 bytes", f"{soc} has {limit:,}", "Jumar's lowering", f"kernels.py:{error.tiles[1].line}"):
        assert part in str(error)


@pytest.mark.parametrize(("m", "k", "space", "required"), [(256, 16, "L0C", 262144), (128, 2048, "L1", 1048576)])
def test_the_cubes_memories_overflow_too(m, k, space, required):
    with pytest.raises(npu.Overflow) as caught:
        npu.compile(ttir(product, "*fp16 *fp16 *fp32", M=m, K=k), B2)
    assert (caught.value.space, caught.value.required) == (space, required)
    assert sum(tile.bytes for tile in caught.value.tiles) == required


@pytest.mark.parametrize(("dtype", "soc", "word"), [("fp64", B2, "fp64"), ("fp64", A5, "fp64"), ("fp8e5", B2, "fp8")])
def test_a_type_that_the_chip_lacks_is_refused_up_front(dtype, soc, word, monkeypatch):
    monkeypatch.delattr(vendor, "run")
    with pytest.raises(npu.Refused, match=rf"kernels.py:{line_of(add, 'a = ')}: .* has no {word}.*bf16 and fp32"):
        npu.compile(adding(64, dtype), soc)


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910A", "Ascend950"])
def test_another_chip_is_refused_with_the_choices(soc):
    with pytest.raises(SetupError, match=f"'{soc}'.*{B2}.*Ascend910_9382.*{A5}"):
        npu.compile(adding(64), soc)


@triton.jit
def exchange(x, flag):
    peer = (dl.rank() + 1) % dl.num_ranks()
    i = tl.arange(0, 64)
    tl.store(dl.symm_at(x, peer) + 64 + i, tl.load(x + i))
    dl.notify(flag, peer)
    dl.wait(flag, 1, "gpu", "acquire")
    libshmem_device.barrier_all()


def test_distributed_operations_become_the_vendors_calls_on_a_910b_only():
    source = ttir(exchange, "*fp32 *i64")
    hivm = npu.compile(source, B2).hivm
    for name in ("_my_pe", "_n_pes", "_ptr_float", "_int64_p", "_wait_int64", "x_barrier_all_vec"):
        assert f"aclshmem{name}}}" in hivm
    with pytest.raises(npu.Refused, match="no distributed operations for Ascend950"):
        npu.compile(source, A5)


def test_a_large_grid_is_folded_onto_the_cores():
    grid = (300, 300, 2)
    assert npu.must_fold(grid) and not npu.must_fold((65535, 1, 1))
    assert npu.compile(adding(64), "Ascend910B4", folded=True).geometry(grid) == (40, (*grid, 40, 1, 1))
    assert npu.compile(adding(64), B2).geometry((3, 4, 5)) == (60, (3, 4, 5))


@triton.jit
def clear_some(x, N: tl.constexpr):
    i = tl.arange(0, N)
    v = tl.load(x + i)
    tl.store(x + N + i, v, v > 0)


def test_a_kernel_that_fits_only_as_jumar_lowers_it_has_a_warning():
    assert npu.compile(ttir(clear_some, "*fp32", N=8192), B2).warnings == ()
    (warning,) = npu.compile(ttir(clear_some, "*fp32", N=18432), B2).warnings
    assert "expect a UB overflow with Triton-Ascend" in warning and "196,608" in warning


@triton.jit
def reshaped_load(x, out, n, stride, R: tl.constexpr, C: tl.constexpr):
    for first in range(0, n, R):
        rows, columns = first + tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
        tile = tl.load(x + rows * stride + columns, mask=(rows < n) & (columns < C), other=0.0)
        even, odd = tl.split(tile.reshape(R, C // 2, 2))
        tl.store(out + rows * stride + 2 * tl.arange(0, C // 2)[None, :], even * odd, mask=rows < n)


@triton.jit
def shared_load(x, w, out, sums, n, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.arange(0, R), tl.arange(0, C)
    acc, total = tl.zeros((R, C), tl.float32), tl.zeros((R,), tl.float32)
    for k in range(0, n, C):
        tile = tl.load(x + r[:, None] * n + k + c[None, :], mask=k + c[None, :] < n, other=0.0)
        total += tl.sum(tile * tile, 1)
        acc += tl.dot(tile, tl.load(w + (k + c[:, None]) * C + c[None, :], mask=k + c[:, None] < n, other=0.0))
    tl.store(out + r[:, None] * C + c[None, :], acc * total[:, None])


@pytest.mark.parametrize(
    ("kernel", "types"), [(reshaped_load, "*fp32 *fp32 i32 i32"), (shared_load, "*fp32 " * 4 + "i32")]
)
def test_code_that_has_lost_a_load_is_refused(kernel, types):
    with pytest.raises(npu.Refused, match=r"test_verdicts.py:\d+: .* has lost the load"):
        npu.compile(ttir(kernel, types, R=16, C=16), B2)
