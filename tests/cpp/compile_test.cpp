#include "compiler/host/compile.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "ir/generic.h"

namespace jumar {
namespace {

// out[i] = exp(out[i]) over a tile of `size` elements.
std::string kernel_text(int64_t size, std::string_view function = "math.exp") {
  return fmt::format(R"mlir(#here = loc("dir with space/k\22.py":7:3)
"builtin.module"() ({{
  "tt.func"() <{{function_type = (!tt.ptr<f32>) -> (), sym_name = "k", sym_visibility = "public"}}> ({{
  ^bb0(%out: !tt.ptr<f32> loc("out"(#here))):  // a comment
    %i = "tt.make_range"() <{{end = {0} : i32, start = 0 : i32}}> : () -> tensor<{0}xi32> loc(#here)
    %b = "tt.splat"(%out) : (!tt.ptr<f32>) -> tensor<{0}x!tt.ptr<f32>>
    %p = "tt.addptr"(%b, %i) : (tensor<{0}x!tt.ptr<f32>>, tensor<{0}xi32>) -> tensor<{0}x!tt.ptr<f32>>
    %x = "tt.load"(%p) <{{isVolatile = false}}> : (tensor<{0}x!tt.ptr<f32>>) -> tensor<{0}xf32>
    %y = "{1}"(%x) : (tensor<{0}xf32>) -> tensor<{0}xf32> loc("y"(#later))
    "tt.store"(%p, %y) : (tensor<{0}x!tt.ptr<f32>>, tensor<{0}xf32>) -> ()
    "tt.return"() : () -> ()
  }}) : () -> () loc(#here)
}}) : () -> ()
#later = loc("k.py":9:1))mlir",
                     size, function);
}

std::string refusal(std::string_view text) {
  try {
    host::compile(text, {});
  } catch (const CompileError& error) {
    return error.what();
  }
  return "";
}

TEST(Compile, DescribesTheKernel) {
  const KernelInfo info = host::compile(kernel_text(48), {}).info;
  EXPECT_EQ(info.name, "k");
  EXPECT_EQ(info.where.file, "dir with space/k\".py");
  EXPECT_EQ(info.where.line, 7);
  EXPECT_EQ(info.parameters, std::vector{Elem::Ptr});
}

TEST(Compile, CodeDoesNotGrowWithTheTile) {
  const auto lines = [](int64_t size) {
    return std::ranges::count(host::compile(kernel_text(size), {}).llvm_ir, '\n');
  };
  EXPECT_GE(lines(1 << 10), lines(1 << 24));
}

TEST(Compile, RefusalsNameTheLineAndTheKernel) {
  EXPECT_EQ(refusal(kernel_text(8, "math.gamma")), "k.py:9: in kernel k: the operation math.gamma is not supported");
  EXPECT_NE(refusal(kernel_text((1 << 24) + 1)).find("the limit is 1 to 16777216"), std::string::npos);
}

TEST(Compile, RefusesEveryTruncationOfTheText) {
  const std::string text = kernel_text(8);
  for (size_t length = 0; length < text.rfind("-> ()"); ++length) {
    EXPECT_NE(refusal(std::string_view(text).substr(0, length)), "") << length;
  }
}

TEST(Compile, RefusesNestingPastItsLimit) {
  std::string text;
  for (int depth = 0; depth < 10 * generic::kMaxNesting; ++depth) text += "\"a\"() ({";
  EXPECT_NE(refusal(text).find("nested more than"), std::string::npos);
}

// JUMAR_DUMP makes such a folder of the Python tests' kernels, which puts real input under the sanitizers.
TEST(Compile, TakesEveryKernelOfACorpus) {
  const char* folder = std::getenv("JUMAR_TEST_CORPUS");
  if (folder == nullptr) GTEST_SKIP() << "JUMAR_TEST_CORPUS is not set";
  const std::array<HostTarget, 3> targets{{{Isa::Portable}, {Isa::Avx2}, {Isa::Avx512, true, true}}};
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".ttir") continue;
    std::stringstream text;
    text << std::ifstream(entry.path()).rdbuf();
    EXPECT_NO_THROW(host::compile(text.str(), targets[count++ % targets.size()])) << entry.path();
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace jumar
