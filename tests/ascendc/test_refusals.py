"""What the vendor's compiler rejects is a short error at the user's line. Its near neighbours build."""

import pytest
import torch

from jumar.errors import CompileError

from .snippets import load

START = """#include <algorithm>
#include <cmath>
#include "kernel_operator.h"
using namespace AscendC;
using Count = unsigned long;
float on_host(float x) { return x; }
constexpr float anywhere(float x) { return x; }
template <class T> __aicore__ float widen(T x) { return static_cast<float>(static_cast<int32_t>(x)); }
extern "C" __global__ __aicore__ void kernel(__gm__ float* y, uint32_t n, Count big, float f) {
  TPipe pipe; TBuf<> buffer; LocalTensor<float> u; LocalTensor<bfloat16_t> brain; LocalTensor<int32_t> whole;
"""
LINE = START.count("\n") + 1


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("Add(brain, brain, brain, 8)", "Add takes only half, float, int16_t, int32_t"),
        ("Exp(whole, whole, 8)", "Exp takes only half, float"),
        ("Cast(u.ReinterpretCast<int8_t>(), u, RoundMode::CAST_RINT, 8)", "no such pair of types"),
        ("AscendC::Subs(u, u, 1.0f, 8)", "use Adds with the negated scalar"),
        ("Sub(u, u, 1.0f, 8)", "for a scalar there are Adds"),
        ("ReduceSum(u, u, 8)", "a work tensor"),
        ("pipe.InitBuffer(buffer, 2, 64)", "a TBuf takes no buffer count"),
        ("DTYPE_X x = 0", "only for the inputs and outputs"),
        ("const float half = 0.5f", "`half` is a type"),
        ("*y = static_cast<float>(n)", "unsigned"),
        ("*y = (float)big", "unsigned"),
        ("*y = static_cast<half>(n)", "unsigned"),
        ("} TPipe everywhere; void other() {", "cannot be part of a global"),
        ("n = f; *y = widen(n)", "unsigned"),
        ("*y = f * 0.3", "double"),
        ("*y = expf(f)", "expf is in the C maths library"),
        ("*y = [&] { return std::tanh(f); }()", "tanhf is in the C maths library"),
        ("*y = on_host(f)", "on_host is a host function"),
        ("*y = *new float", "no heap"),
        ("kernel<<<1, nullptr(y)", "a launch is written"),
        ('#include "absent.h"\n', "absent.h"),
    ],
)
def test_is_refused(tmp_path, code, cause):
    with pytest.raises(CompileError, match=cause) as caught:
        load(tmp_path, f"{START}{code};\n}}\n")
    assert str(caught.value).startswith(f"{tmp_path}/kernel.cpp:{LINE}: ")
    assert len(str(caught.value)) < 600


def test_near_neighbours_build(tmp_path):
    code = """
      y[0] = widen(n) + static_cast<float>(static_cast<int64_t>(big)) + static_cast<float>(8U) + float(0.3);
      y[1] = n + 0.0f;
      y[1] = anywhere(
          n + 0.0f);
      y[1] = f / n + 0 * half(2U);
      y[2] = sqrt(f) + abs(-f) + std::min(f, 1.0f) + max(n, 3) * anywhere(f);
      DataCopyExtParams narrowed{1, n * sizeof(float), 0, 0, 0};
      y[3] = int(narrowed.blockLen);
    }
    double host_code_is_free(unsigned n) { return std::exp(n * 0.3); }
    """
    y = torch.zeros(4).npu()
    load(tmp_path, START + code).kernel[1](y, 2, 3, 4)
    assert y.tolist() == pytest.approx([13.3, 2, 19, 8])
