// Runs operators on npu tensors with torch's CPU kernels, without copying.
#pragma once

#include <torch/library.h>

namespace jumar::npu {

// Covers every operator that has no npu kernel yet.
void register_fallback(torch::Library& aten);

}  // namespace jumar::npu
