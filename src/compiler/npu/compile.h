// The NPU back end: Triton IR to the linalg that the vendor's compiler (AscendNPU-IR) takes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/chips.h"
#include "support/error.h"

namespace jumar::npu {

struct Options {
  const Chip& chip;
  bool folded = false;     // each block loops over a grid that three more i32 parameters give
  bool imitating = false;  // for a verdict only: Triton-Ascend's lowering, or no linalg if that takes no more than ours
};

struct Printed {
  std::string name;
  Location where;
  std::vector<std::string> parameters;  // "ptr", or a scalar type as MLIR spells it
  bool mixed = false;                   // it uses the cube unit too
  std::string jir, linalg;
  std::vector<std::string> warnings;
};

// Throws CompileError, with the user's file and line.
Printed compile(std::string_view ttir, const Options& options);

}  // namespace jumar::npu
