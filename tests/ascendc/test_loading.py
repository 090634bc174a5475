"""Sources as people save them, the cache, and arguments from Python."""

import ctypes

import numpy as np
import pytest
import torch

import jumar
from jumar.ascendc import compiler
from jumar.errors import CompileError, KernelError

from .snippets import load

# In GBK, the comment's last character ends with the byte of a backslash.
HEADER = "// 缓冲区 乗\n#define VALUE 5\n"
SOURCE = """#include "kernel_operator.h"
#include "sub folder/头.h"
// 乗
extern "C" __global__ __aicore__ void kernel(__gm__ int32_t* y) {
  if (*y == VALUE) AscendC::Trap();
  *y = VALUE;
}
"""


def run(module):
    y = torch.zeros(1, dtype=torch.int32).npu()
    module.kernel[1](y)
    return y


def save(folder, encoding="utf-8", newline="\n", header=HEADER):
    (folder / "sub folder").mkdir(parents=True, exist_ok=True)
    (folder / "sub folder" / "头.h").write_text(header, encoding, newline=newline)
    (folder / "k.cpp").write_text(SOURCE, encoding, newline=newline)
    return folder / "k.cpp"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("gbk", "\r\n"), ("utf-16", "\n")])
def test_saved_in_any_way(tmp_path, encoding, newline):
    path = save(tmp_path / "my 'own' \"项目\" $x", encoding, newline)
    module = jumar.ascendc.load(path)
    y = run(module)
    assert y.item() == 5
    with pytest.raises(KernelError) as caught:
        module.kernel[1](y)
    assert str(caught.value).startswith(f"{path}:5: ")


def test_the_cache_follows_headers_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "cache"))
    path = save(tmp_path)
    entry = jumar.ascendc.build.build([path], jumar.ascendc.build.Options([]))
    entry.write_bytes(entry.read_bytes()[:5000])
    assert run(jumar.ascendc.load(path)).item() == 5
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "run", None)
        assert run(jumar.ascendc.load(path)).item() == 5
    assert run(jumar.ascendc.load(save(tmp_path, header="#define VALUE GIVEN\n"), defines={"GIVEN": 6})).item() == 6


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"\x7fELF\0\0", "not a text file")])
def test_what_is_no_source(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "k.cpp").write_bytes(content)
    with pytest.raises(CompileError, match=cause):
        jumar.ascendc.load(tmp_path / "k.cpp")


class Pair(ctypes.Structure):
    _fields_ = (("first", ctypes.c_int32), ("second", ctypes.c_float))


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    source = """#include "kernel_operator.h"
    struct Pair { int32_t first; float second; };
    #define DEFINE(name, value) __global__ __aicore__ void name(__gm__ float* y) { *y = value; }
    namespace inner { DEFINE(from_macro, 4) }
    template <class T> __global__ __aicore__ void sized(__gm__ float* y) { *y = int(sizeof(T)); }
    __global__ __vector__ void takes(__gm__ float* y, uint8_t small, int64_t large, half h, bool flag,
                                     Pair pair, GM_ADDR tiling) {
      GET_TILING_DATA_WITH_STRUCT(Pair, data, tiling);
      y[0] = int(small), y[1] = large, y[2] = h, y[3] = int(flag), y[4] = pair.second, y[5] = data.first;
    }
    """
    return load(tmp_path_factory.mktemp("arguments"), source)


def test_scalars_convert(module):
    y = torch.zeros(6).npu()
    module.takes[(1,)](y, np.int64(200), -(2**40), 3, True, Pair(1, 2.5), bytes(Pair(9, 0)))
    assert y.tolist() == [200, -(2**40), 3, 1, 2.5, 9]


def test_macros_namespaces_and_templates(module):
    y = torch.zeros(2).npu()
    module.from_macro[1](y)
    module["sized<half>"][1](y[1:])
    assert y.tolist() == [4, 2]
    with pytest.raises(AttributeError, match="it has from_macro, takes"):
        module.sized  # noqa: B018


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (0, torch.zeros(6), "`y` is a CPU tensor"),
        (0, np.zeros(6), "`y` is a ndarray"),
        (0, "int32", "a pointer to float"),
        (1, 256, "`small` is 256, which does not fit uint8_t"),
        (2, 0.5, "`large` is 0.5, and must be a whole number"),
        (5, b"abc", "`pair` has 3 bytes"),
        (7, 0, "it takes 7 arguments"),
    ],
)
def test_bad_arguments(module, place, value, cause):
    arguments = [torch.zeros(6).npu(), 1, 1, 1, 1, Pair(), Pair()]
    arguments[place : place + 1] = [torch.zeros(6).int().npu() if isinstance(value, str) else value]
    with pytest.raises(KernelError, match=cause):
        module.takes[1](*arguments)


@pytest.mark.parametrize("blocks", [0, 65536, (2, 2), 1.5])
def test_bad_block_counts(module, blocks):
    with pytest.raises(KernelError, match="blocks"):
        module.from_macro[blocks](torch.zeros(1).npu())


def test_a_source_that_is_built_per_kind_of_core(tmp_path):
    source = """#include "kernel_operator.h"
    __global__ __aicore__ void kernel(__gm__ int32_t* y) {
      KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    #ifdef __DAV_C220_CUBE__
      y[0] = 1;
    #endif
      if constexpr (g_coreType == AscendC::AIV) {
        AscendC::LocalTensor<int32_t> u(AscendC::TPosition::VECCALC, 0, 8);
        Duplicate<int32_t>(u, 2, 8);  // found by its arguments' namespace, as Clang does
        y[1 + AscendC::GetBlockIdx()] = u(0);
      }
    }
    """
    y = torch.zeros(4).int().npu()
    load(tmp_path, source).kernel[1](y)
    assert y.tolist() == [1, 2, 2, 0]


def test_a_strided_tensor_gives_a_warning(module):
    with pytest.warns(UserWarning, match="not contiguous"):
        module.from_macro[1](torch.zeros(4, 4).npu().T)
