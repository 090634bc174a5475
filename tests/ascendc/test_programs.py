"""Programs with a `main`, under `jumar run` and in a CMake project."""

import shutil
import subprocess

import pytest
from cli.commands import environment, jumar, output, write

from .snippets import EXAMPLES

FILES = {
    "kernel.asc": """#include "kernel_operator.h"
namespace demo {
template <class T, int kAdded> __global__ __aicore__ void bump(__gm__ T* y) { y[AscendC::GetBlockIdx()] += kAdded; }
}
struct Step { int size; };
extern "C" __global__ __aicore__ void scale(GM_ADDR y, float factor, Step step) {
  AscendC::GlobalTensor<int32_t> values;
  values.SetGlobalBuffer((__gm__ int32_t*)y);
  values.SetValue(step.size, int32_t(values.GetValue(step.size) * factor));
}
void bump_all(int* y, void* stream) {
  if (y != nullptr) demo::bump<int, ADDED><<<(1 << 3) >> 1,
                                             nullptr, stream>>>(y);
}
""",
    "main.cpp": """#include <cstdio>
#include <cstdlib>
#include "aclrtlaunch_scale.h"
#include "tikicpulib.h"
struct Step { int size; };
void bump_all(int* y, void* stream);
extern "C" void scale(uint8_t* y, float factor, Step step);
int main(int count, char** words) {
  int* y = nullptr;
  int host[4] = {1, 2, 3, 4};
  aclrtMalloc((void**)&y, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(y, sizeof host, host, sizeof host, ACL_MEMCPY_HOST_TO_DEVICE);
  bump_all(y, nullptr);
  Step step{std::atoi(words[1])};
  ACLRT_LAUNCH_KERNEL(scale)(1, nullptr, y, 2, &step);
  ICPU_RUN_KF(scale, 1, (uint8_t*)y, 3.0f, Step{0});
  aclrtMemcpy(host, sizeof host, y, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST);
  std::printf("%d %d %d %d", host[0], host[1], host[2], host[3]);
  return count - 2;
}
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.22)
project(demo CXX)
find_package(Jumar REQUIRED)
add_library(kernels STATIC kernel.asc)
target_compile_definitions(kernels PRIVATE ADDED=10)
jumar_add_ascendc(kernels)
add_executable(demo main.cpp)
target_link_libraries(demo PRIVATE kernels)
jumar_add_ascendc(demo)
""",
}


def test_the_example():
    assert output(jumar("run", EXAMPLES / "program.asc")) == "100003 of 100003 sums are right"


def test_three_ways_to_launch(tmp_path):
    def run(*arguments):
        return jumar("run", "-D", "ADDED=10", "main.cpp", "kernel.asc", *arguments, cwd=write(tmp_path, FILES))

    assert output(run("2")) == "33 12 26 14"
    assert run("--", "2", "a.cpp", "b").returncode == 2
    failed = run("100000000")
    assert failed.returncode == 1
    assert failed.stderr.startswith(f"jumar: {tmp_path}/kernel.asc:9: in kernel scale: block 0: a wild address")


def test_a_compile_error_is_no_traceback(tmp_path):
    failed = jumar("run", "kernel.asc", cwd=write(tmp_path, FILES))
    assert failed.returncode == 1
    assert failed.stderr.startswith(f"{tmp_path}/kernel.asc:13: 'ADDED' was not declared")


@pytest.mark.skipif(shutil.which("cmake") is None, reason="needs CMake")
def test_the_cmake_package(tmp_path):
    project = write(tmp_path / "my project", FILES)
    for command in (
        ["cmake", "-B", "build", f"-DJumar_DIR={output(jumar('cmake-dir'))}"],
        ["cmake", "--build", "build"],
        ["build/demo", "1"],
    ):
        printed = output(
            subprocess.run(command, cwd=project, env=environment(), capture_output=True, text=True, check=False)
        )
    assert printed == "33 24 13 14"
