"""Ascend C's scalar speed, build time and load time: jumar run benchmarks/ascendc_overheads.py"""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from yardstick import best_seconds

import jumar.ascendc

EXAMPLES = Path(__file__).parents[1] / "examples" / "ascendc"
LENGTH = 1 << 20

KERNEL = """#include "kernel_operator.h"
class Scale {
 public:
  __aicore__ void Init(GM_ADDR x, GM_ADDR y, int64_t length) {
    x_.SetGlobalBuffer((__gm__ float*)x);
    y_.SetGlobalBuffer((__gm__ float*)y);
    length_ = length;
  }
  __aicore__ void Process() {
    for (int64_t k = 0; k < length_; ++k) y_.SetValue(k, x_.GetValue(k) * 2.0f + 1.0f);
  }

 private:
  AscendC::TPipe pipe_;
  AscendC::GlobalTensor<float> x_, y_;
  int64_t length_;
};
extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, int64_t length) {
  Scale op;
  op.Init(x, y, length);
  op.Process();
}
"""
PLAIN = 'extern "C" void scale(const float* x, float* y, long n) { for (long k = 0; k < n; ++k) y[k] = x[k] * 2 + 1; }'


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def scalar_ratio(folder):
    (folder / "kernel.cpp").write_text(KERNEL)
    subprocess.run(
        ["g++", "-O2", "-shared", "-fPIC", "-xc++", "-", "-o", folder / "plain.so"], input=PLAIN.encode(), check=True
    )
    kernel, plain = jumar.ascendc.load(folder / "kernel.cpp").scale[1], ctypes.CDLL(str(folder / "plain.so")).scale
    x, y = torch.randn(LENGTH).npu(), torch.empty(LENGTH).npu()
    kernel(x, y, LENGTH)
    torch.testing.assert_close(y, x * 2 + 1)
    raw = ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), ctypes.c_long(LENGTH)
    best = best_seconds({"kernel": lambda: kernel(x, y, LENGTH), "plain": lambda: plain(*raw)})
    return best["kernel"] / best["plain"]


if __name__ == "__main__":
    torch.ones(1).npu()
    with tempfile.TemporaryDirectory() as name:
        os.environ["JUMAR_CACHE_DIR"] = name
        sources = sorted(EXAMPLES.glob("*.cpp"))
        build, load = ([seconds(jumar.ascendc.load, path) for path in sources] for _ in range(2))
        figures = [
            ("scalar loop, times plain C++", scalar_ratio(Path(name)), 3),
            ("median build, s", statistics.median(build), 1.5),
            ("slowest cached load, ms", max(load) * 1e3, 50),
        ]
    for label, figure, bar in figures:
        print(f"{label:32}{figure:7.2f}  (bar {bar})")
    sys.exit(any(figure > bar for _, figure, bar in figures))
