// Without the matching instructions, torch multiplies float16 and bfloat16 matrices tens of times more slowly than
// float32 ones. The cube unit accumulates in float32 and rounds once, so widening also gives the chip's arithmetic.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace jumar::npu {

bool is_product(const c10::OperatorHandle& op);

// Runs a product of CPU tensors in float32 and rounds its results, if that is faster. Otherwise returns false and
// leaves the stack alone.
bool run_in_float32(const c10::OperatorHandle& op, torch::jit::Stack& stack);

}  // namespace jumar::npu
