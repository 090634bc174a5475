#include "widening.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "boxed.h"

namespace jumar::npu {
namespace {

using Arguments = std::span<const c10::IValue>;
using MaybeType = std::optional<at::ScalarType>;

bool has_bfloat16_instructions() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512bf16") != 0;
#else
  return false;
#endif
}

// A few rows times a weight stored row by row, as in decoding. torch does that with vectorised dot products that
// accumulate in float32, and widening the weight would cost more than they do.
bool is_few_dot_products(std::string_view name, Arguments arguments) {
  constexpr int64_t kFewRows = 4;
  if (name.starts_with("addmv")) return arguments[1].toTensor().is_contiguous();
  if (name != "mm" && name != "addmm") return false;
  const size_t first = name == "mm" ? 0 : 1;
  const at::Tensor& rows = arguments[first].toTensor();
  const at::Tensor& weight = arguments[first + 1].toTensor();
  return rows.dim() == 2 && weight.dim() == 2 && rows.size(0) <= kFewRows && rows.is_contiguous() &&
         weight.stride(0) == 1;
}

MaybeType widen_product(at::ScalarType type, std::string_view name, Arguments arguments) {
  const bool slow = type == at::kHalf || (type == at::kBFloat16 && !has_bfloat16_instructions());
  return slow && !is_few_dot_products(name, arguments) ? MaybeType(at::kFloat) : std::nullopt;
}

MaybeType half_as_float(at::ScalarType type, std::string_view /*name*/, Arguments /*arguments*/) {
  return type == at::kHalf || type == at::kBFloat16 ? MaybeType(at::kFloat) : std::nullopt;
}

MaybeType integer_as_float(at::ScalarType type, std::string_view /*name*/, Arguments /*arguments*/) {
  return c10::isIntegralType(type, /*includeBool=*/true) ? MaybeType(at::kFloat) : std::nullopt;
}

MaybeType bool_as_integer(at::ScalarType type, std::string_view name, Arguments arguments) {
  const bool unbounded = name == "random_" && arguments[arguments.size() - 2].isNone();
  return type == at::kBool && !unbounded ? MaybeType(at::kLong) : std::nullopt;
}

// Attention keeps these in float32 whatever the type of its operands.
bool stays_float32(const c10::Argument& argument) { return is_one_of(argument.name(), {"logsumexp", "attn_mask"}); }

bool holds_indices(const c10::Argument& argument, const c10::IValue& value) {
  return is_one_of(argument.name(), {"target", "targets", "indices"}) && !value.toTensor().is_floating_point();
}

// With mixed types, torch's kernel promotes them or gives the error.
MaybeType shared_type(Arguments arguments, const std::vector<c10::Argument>& formals) {
  MaybeType shared;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].isTensor() || !arguments[i].toTensor().defined()) continue;
    const at::ScalarType type = arguments[i].toTensor().scalar_type();
    if ((type == at::kFloat && stays_float32(formals[i])) || holds_indices(formals[i], arguments[i])) continue;
    if (shared.value_or(type) != type) return std::nullopt;
    shared = type;
  }
  return shared;
}

c10::Scalar fit_to_integer(at::ScalarType type, const c10::Scalar& value) {
  const int spare_bits = 64 - 8 * static_cast<int>(c10::elementSize(type));
  const bool is_signed = c10::isSignedType(type);
  if (value.isFloatingPoint()) {
    const double number = value.toDouble();
    const auto highest = static_cast<int64_t>(UINT64_MAX >> (spare_bits + int{is_signed}));
    if (std::isnan(number)) return int64_t{0};
    if (number >= static_cast<double>(highest)) return highest;
    return is_signed && number < -static_cast<double>(highest) - 1 ? c10::Scalar(-highest - 1) : value;
  }
  if (spare_bits == 0) return value;
  const uint64_t shifted = static_cast<uint64_t>(value.toLong()) << spare_bits;
  return is_signed ? static_cast<int64_t>(shifted) >> spare_bits : static_cast<int64_t>(shifted >> spare_bits);
}

}  // namespace

Widening widening_of(const c10::OperatorHandle& op) {
  const std::string_view name = base_name(op);
  const std::string_view overload = op.operator_name().overload_name;
  if (!op.operator_name().name.starts_with("aten::") || overload.starts_with("dtype")) return nullptr;
  if (name.starts_with("_scaled_dot_product_flash_attention_for_cpu") ||
      is_one_of(name, {"mm", "bmm", "addmm", "addmm_", "addbmm", "addbmm_", "baddbmm", "baddbmm_", "addmv", "addmv_",
                       "_addmm_activation", "convolution", "_convolution", "convolution_backward"})) {
    return widen_product;
  }
  // The CPU kernels of these keep a long sum in 16 bits, or take no 16-bit floats at all.
  if (is_one_of(name, {"nll_loss_forward", "nll_loss2d_forward", "multi_margin_loss", "multi_margin_loss_backward",
                       "multilabel_margin_loss_forward", "multilabel_margin_loss_backward", "embedding_dense_backward",
                       "native_layer_norm_backward", "avg_pool3d", "avg_pool3d_backward", "_cdist_forward",
                       "_cdist_backward"})) {
    return half_as_float;
  }
  if (is_one_of(name, {"normal_", "uniform_"})) return integer_as_float;
  if (is_one_of(name, {"floor_divide", "floor_divide_", "sub", "sub_", "abs"}) ||
      (name == "random_" && !overload.empty())) {
    return bool_as_integer;
  }
  return nullptr;
}

bool run_widened(Widening widening, const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const c10::FunctionSchema& schema = op.schema();
  const std::span<c10::IValue> arguments = top_of(stack, schema.arguments().size());
  const MaybeType narrow = shared_type(arguments, schema.arguments());
  if (!narrow) return false;
  const MaybeType wide = widening(*narrow, base_name(op), arguments);
  if (!wide) return false;

  std::vector<at::Tensor> destinations;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(schema.arguments()[i])) destinations.push_back(arguments[i].toTensor());
    if (arguments[i].isTensor() && holds_indices(schema.arguments()[i], arguments[i])) continue;
    map_tensors(arguments[i], [type = *wide](const at::Tensor& tensor) { return tensor.to(type); });
  }
  // torch 2.11 drops the arguments before it copies a tuple of references to them into the results.
  const std::vector<c10::IValue> kept_alive(arguments.begin(), arguments.end());
  op.redispatchBoxed(kCpuKeys, &stack);
  const std::span<c10::IValue> results = top_of(stack, schema.returns().size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (stays_float32(schema.returns()[i])) continue;
    map_tensors(results[i], [&, type = *narrow](const at::Tensor& result) {
      return i < destinations.size() ? destinations[i].resize_(result.sizes()).copy_(result) : result.to(type);
    });
  }
  return true;
}

c10::Scalar fit_to(at::ScalarType type, const c10::Scalar& value) {
  if (value.isComplex() || value.isBoolean() || value.type() == at::kUInt64) return value;
  switch (type) {
    case at::kHalf:
      return float{c10::Half(static_cast<float>(value.toDouble()))};
    case at::kBFloat16:
      return float{c10::BFloat16(static_cast<float>(value.toDouble()))};
    case at::kFloat:
      return value.isFloatingPoint() ? c10::Scalar(static_cast<float>(value.toDouble())) : value;
    default:
      return type != at::kUInt64 && c10::isIntegralType(type, /*includeBool=*/false) ? fit_to_integer(type, value)
                                                                                     : value;
  }
}

}  // namespace jumar::npu
