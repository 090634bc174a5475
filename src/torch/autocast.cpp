#include "autocast.h"

#include "boxed.h"
#include "device.h"

// Declared here because <ATen/autocast_mode.h> includes every operator, which would double the time of the first
// import.
namespace at::autocast {
TORCH_API ScalarType get_autocast_dtype(DeviceType device_type);
TORCH_API Tensor cached_cast(ScalarType to_type, const Tensor& arg, DeviceType device_type);
}  // namespace at::autocast

namespace jumar::npu {
namespace {

constexpr auto kAutocastKey = c10::DispatchKey::AutocastPrivateUse1;

enum class Precision : uint8_t { kLow, kFloat32, kWidest };

template <Precision kPrecision>
void cast_and_call(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard below(kAutocastKey);
  const std::span<c10::IValue> arguments = top_of(*stack, op.schema().arguments().size());
  const auto each_tensor = [&](c10::function_ref<at::Tensor(at::Tensor)> change) {
    for (c10::IValue& argument : arguments) map_tensors(argument, change);
  };
  at::ScalarType type = kPrecision == Precision::kFloat32 ? at::kFloat : at::autocast::get_autocast_dtype(kNpu);
  if (kPrecision == Precision::kWidest) {
    each_tensor([&](at::Tensor tensor) {
      if (tensor.is_privateuseone() && tensor.scalar_type() == at::kFloat) type = at::kFloat;
      return tensor;
    });
  }
  each_tensor([&](const at::Tensor& tensor) { return at::autocast::cached_cast(type, tensor, kNpu); });
  op.callBoxed(stack);
}

torch::CppFunction autocast_kernel(std::string_view name) {
  using Kernel = torch::CppFunction;
  if (name.find("conv") != std::string_view::npos || name.ends_with("_cell") ||
      name.find("scaled_dot_product") != std::string_view::npos ||
      is_one_of(name, {"prelu", "addmm", "addmv", "addr", "matmul", "einsum", "mm", "mv", "linalg_vecdot", "linear",
                       "addbmm", "baddbmm", "bmm", "chain_matmul", "linalg_multi_dot"})) {
    return Kernel::makeFromBoxedFunction<cast_and_call<Precision::kLow>>();
  }
  if (is_one_of(name, {"addcdiv", "addcmul", "atan2", "bilinear", "cross", "dot", "vdot", "grid_sampler", "index_put",
                       "tensordot", "scatter_add"})) {
    return Kernel::makeFromBoxedFunction<cast_and_call<Precision::kWidest>>();
  }
  return Kernel::makeFromBoxedFunction<cast_and_call<Precision::kFloat32>>();
}

}  // namespace

void register_autocast() {
  implementations("_", kAutocastKey).fallback(torch::CppFunction::makeFallthrough());
  torch::Library& aten = implementations("aten", kAutocastKey);
  for (const c10::OperatorHandle& op : aten_operators_with(c10::DispatchKey::AutocastCUDA)) {
    implement(aten, op, autocast_kernel(base_name(op)));
  }
}

}  // namespace jumar::npu
