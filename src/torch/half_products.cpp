#include "half_products.h"

#include <optional>

#include "boxed.h"

namespace jumar::npu {
namespace {

bool has_bfloat16_instructions() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512bf16") != 0;
#else
  return false;
#endif
}

// The half type that all operands share. With mixed types torch's kernel gives the error.
std::optional<at::ScalarType> shared_half_type(std::span<const c10::IValue> arguments,
                                               const std::vector<c10::Argument>& formals) {
  std::optional<at::ScalarType> shared;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].isTensor() || !arguments[i].toTensor().defined()) continue;
    const at::ScalarType type = arguments[i].toTensor().scalar_type();
    if (type == at::kFloat && is_one_of(formals[i].name(), {"logsumexp", "attn_mask"})) continue;
    if ((type != at::kHalf && type != at::kBFloat16) || shared.value_or(type) != type) return std::nullopt;
    shared = type;
  }
  return shared;
}

// One row times a transposed weight, as in decoding. torch has a vectorised kernel for it that accumulates in float32,
// and widening would triple the memory traffic.
bool is_row_times_weight(std::string_view name, std::span<const c10::IValue> arguments) {
  if (name != "mm" && name != "addmm") return false;
  const size_t first = name == "mm" ? 0 : 1;
  const at::Tensor& row = arguments[first].toTensor();
  const at::Tensor& weight = arguments[first + 1].toTensor();
  return row.dim() == 2 && weight.dim() == 2 && row.size(0) == 1 && row.stride(1) == 1 && weight.stride(0) == 1;
}

}  // namespace

bool is_product(const c10::OperatorHandle& op) {
  return op.operator_name().name.starts_with("aten::") && !op.operator_name().overload_name.starts_with("dtype") &&
         is_one_of(base_name(op), {"mm", "bmm", "addmm", "addmm_", "addbmm", "addbmm_", "baddbmm", "baddbmm_", "addmv",
                                   "addmv_", "_addmm_activation", "convolution", "_convolution", "convolution_backward",
                                   "_scaled_dot_product_flash_attention_for_cpu",
                                   "_scaled_dot_product_flash_attention_for_cpu_backward"});
}

bool run_in_float32(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const c10::FunctionSchema& schema = op.schema();
  const std::span<c10::IValue> arguments = top_of(stack, schema.arguments().size());
  const std::optional<at::ScalarType> type = shared_half_type(arguments, schema.arguments());
  if (!type || is_row_times_weight(base_name(op), arguments)) return false;
  if (type == at::kBFloat16 && has_bfloat16_instructions() &&
      is_one_of(base_name(op), {"mm", "addmm", "bmm", "baddbmm"})) {
    return false;
  }

  at::Tensor destination;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(schema.arguments()[i])) destination = arguments[i].toTensor();
    map_tensors(arguments[i], [](const at::Tensor& tensor) { return tensor.to(at::kFloat); });
  }
  op.redispatchBoxed(kCpuKeys, &stack);
  const std::span<c10::IValue> results = top_of(stack, schema.returns().size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (schema.returns()[i].name() == "logsumexp") continue;
    map_tensors(results[i], [&](const at::Tensor& wide) {
      if (!destination.defined()) return wide.to(*type);
      return destination.resize_(wide.sizes()).copy_(wide);
    });
  }
  return true;
}

}  // namespace jumar::npu
