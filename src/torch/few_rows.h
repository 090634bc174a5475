// A few float32 rows times a large weight that is stored row by row, as in decoding a token.
//
// The time goes to reading the weight. On AMD processors torch's BLAS does that on one thread, at half the speed of
// two.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace jumar::npu {

bool is_matrix_product(const c10::OperatorHandle& op);

// Runs such an mm or addmm on all of torch's threads. Returns false, and leaves the stack alone, for any other.
bool run_few_rows(const c10::OperatorHandle& op, torch::jit::Stack& stack);

}  // namespace jumar::npu
