// torch.autocast("npu"): the operators and precisions of CUDA's autocast.
#pragma once

namespace jumar::npu {

void register_autocast();

}  // namespace jumar::npu
