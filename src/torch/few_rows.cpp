#include "few_rows.h"

#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "boxed.h"

namespace jumar::npu {
namespace {

constexpr int64_t kMostRows = 4;
// Fewer weights than this are not worth waking a thread for.
constexpr int64_t kWeightsPerThread = 32768;

using Floats = float __attribute__((vector_size(32)));
constexpr int64_t kLanes = sizeof(Floats) / sizeof(float);

#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
float dot_product(const float* left, const float* right, int64_t count) {
  std::array<Floats, 4> sums{};
  int64_t at = 0;
  while (at + std::ssize(sums) * kLanes <= count) {
#pragma GCC unroll 4
    for (Floats& sum : sums) {
      Floats a;
      Floats b;
      std::memcpy(&a, left + at, sizeof a);
      std::memcpy(&b, right + at, sizeof b);
      sum += a * b;
      at += kLanes;
    }
  }
  const Floats lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  float total = 0;
  for (int64_t lane = 0; lane < kLanes; ++lane) total += lanes[lane];
  for (; at < count; ++at) total += left[at] * right[at];
  return total;
}

bool is_plain_float(const at::Tensor& tensor, int64_t rank) {
  return tensor.scalar_type() == at::kFloat && tensor.dim() == rank && !tensor.is_neg();
}

bool is_one(const c10::IValue& factor) { return !factor.toScalar().isComplex() && factor.toScalar().toDouble() == 1; }

at::Tensor multiply(const at::Tensor& rows, const at::Tensor& weight, const float* bias) {
  const int64_t count = rows.size(0);
  const int64_t depth = rows.size(1);
  const int64_t width = weight.size(1);
  const int64_t pitch = weight.stride(1);
  const at::Tensor result = at::detail::empty_cpu({count, width}, at::kFloat);
  const auto* left = rows.const_data_ptr<float>();
  const auto* right = weight.const_data_ptr<float>();
  auto* out = result.mutable_data_ptr<float>();
  // at::parallel_for is serial in a library built without OpenMP; an iterator's loop runs inside torch, on its pool.
  at::Tensor first_row = result.select(0, 0);
  at::TensorIterator columns = at::TensorIterator::nullary_op(first_row);
  columns.for_each(
      [&](char** data, const int64_t* /*strides*/, int64_t size) {
        const int64_t first = reinterpret_cast<float*>(data[0]) - out;
        for (int64_t column = first; column < first + size; ++column) {
          for (int64_t row = 0; row < count; ++row) {
            const float sum = dot_product(left + row * depth, right + column * pitch, depth);
            out[row * width + column] = bias != nullptr ? sum + bias[column] : sum;
          }
        }
      },
      kWeightsPerThread / depth + 1);
  return result;
}

}  // namespace

bool is_matrix_product(const c10::OperatorHandle& op) {
  return is_one_of(op.operator_name().name, {"aten::mm", "aten::addmm"}) && op.operator_name().overload_name.empty();
}

bool run_few_rows(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const std::span<c10::IValue> arguments = top_of(stack, op.schema().arguments().size());
  const bool adds = arguments.size() > 2;
  const at::Tensor& rows = arguments[adds ? 1 : 0].toTensor();
  const at::Tensor& weight = arguments[adds ? 2 : 1].toTensor();
  if (!is_plain_float(rows, 2) || !is_plain_float(weight, 2) || rows.size(1) != weight.size(0)) return false;
  if (rows.size(0) < 1 || rows.size(0) > kMostRows || !rows.is_contiguous()) return false;
  if (weight.stride(0) != 1 || weight.numel() < 2 * kWeightsPerThread) return false;
  const float* bias = nullptr;
  if (adds) {
    const at::Tensor& term = arguments[0].toTensor();
    if (!is_plain_float(term, 1) || term.size(0) != weight.size(1) || !term.is_contiguous()) return false;
    if (!is_one(arguments[3]) || !is_one(arguments[4])) return false;
    bias = term.const_data_ptr<float>();
  }
  at::Tensor result = multiply(rows, weight, bias);
  torch::jit::drop(stack, arguments.size());
  stack.emplace_back(std::move(result));
  return true;
}

}  // namespace jumar::npu
