"""Runs a few lines of Ascend C on tensors. All snippets of a test file share one build."""

from pathlib import Path
from typing import NamedTuple

import pytest
import torch

import jumar.ascendc
from jumar.ascendc.kernels import TORCH_NAMES

EXAMPLES = Path(__file__).parents[2] / "examples" / "ascendc"
UNTOUCHED = 7
_TYPES = {getattr(torch, name): type for type, name in TORCH_NAMES.items()}

HEAD = """#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace AscendC;
template <class T> __aicore__ GlobalTensor<T> Global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((__gm__ T*)address);
  return tensor;
}
template <class T, TPosition P = TPosition::VECCALC> __aicore__ LocalTensor<T> Spare(uint32_t count) {
  TBuf<P> buffer;
  GetTPipePtr()->InitBuffer(buffer, count * sizeof(T));
  return buffer.template Get<T>();
}
template <class T> __aicore__ LocalTensor<T> Loaded(GlobalTensor<T> from, uint32_t count) {
  auto tensor = Spare<T>(count);
  DataCopyPad(tensor, from, DataCopyExtParams{1, uint32_t(count * sizeof(T)), 0, 0, 0}, {});
  return tensor;
}
"""


class Case(NamedTuple):
    """`code` sees the inputs as a, b and c and the output as y: in UB, or with `in_ub=False` in global memory."""

    code: str
    inputs: list
    want: torch.Tensor
    tolerance: float = 0
    in_ub: bool = True
    blocks: int = 1

    def kernel(self, name):
        tensors = {**dict(zip("abc", self.inputs, strict=False)), "y": self.want}
        lines = [
            f'extern "C" __global__ __aicore__ void {name}({", ".join(f"GM_ADDR {it}Gm" for it in tensors)}) {{',
            "TPipe pipe;",
        ]
        for variable, tensor in tensors.items():
            view = f"Global<{_TYPES[tensor.dtype]}>({variable}Gm)"
            lines.append(f"auto {variable} = " + (f"Loaded({view}, {tensor.numel()});" if self.in_ub else f"{view};"))
        lines.append(self.code + ";")
        if self.in_ub:
            lines.append(f"DataCopyPad({view}, y, DataCopyExtParams{{1, {self.want.nbytes}, 0, 0, 0}});")
        return "\n".join([*lines, "}\n"])


def load(folder, text, name="kernel.cpp"):
    (folder / name).write_text(text)
    return jumar.ascendc.load(folder / name)


def check_all(cases):
    """Returns a fixture and a test, for a module to name `module` and `test_...`."""

    @pytest.fixture(scope="module")
    def module(tmp_path_factory):
        return load(
            tmp_path_factory.mktemp("snippets"), HEAD + "".join(case.kernel(name) for name, case in cases.items())
        )

    @pytest.mark.parametrize("name", cases)
    def test(module, name):
        case = cases[name]
        got = torch.full_like(case.want, UNTOUCHED).contiguous().npu()
        module[name][case.blocks](*(tensor.contiguous().npu() for tensor in case.inputs), got)
        torch.testing.assert_close(got.cpu(), case.want, rtol=case.tolerance, atol=case.tolerance, equal_nan=True)

    return module, test


def random(*shape, dtype=torch.float32, low=-4, high=4):
    seed = torch.Generator().manual_seed(hash((shape, low, high)) % 2**31)
    return (torch.rand(shape, generator=seed) * (high - low) + low).to(dtype)


def placed(size, index, values):
    """An output that holds `values` at `index`, and is untouched elsewhere."""
    result = torch.full((size,), UNTOUCHED, dtype=values.dtype)
    result[torch.as_tensor(index).flatten()] = values.flatten()
    return result


def walk(lanes, repeats, block_stride=1, repeat_stride=8, per_block=8):
    """The elements that an operand of a vector instruction touches, by repeat."""
    lanes = torch.as_tensor(lanes)
    return (
        torch.arange(repeats)[:, None] * repeat_stride + lanes // per_block * block_stride
    ) * per_block + lanes % per_block
