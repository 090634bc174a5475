// The operators that the fallback cannot serve, or that are too frequent to pay for it.
#pragma once

#include <torch/library.h>

namespace jumar::npu {

void register_kernels(torch::Library& aten);

}  // namespace jumar::npu
