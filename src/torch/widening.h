// Calls that run in a wider element type than their tensors have, and round or wrap at the end.
//
// Without the matching instructions, torch multiplies float16 and bfloat16 matrices tens of times more slowly than
// float32 ones; the cube unit too accumulates in float32 and rounds once. A few CPU kernels keep long sums in 16 bits,
// which accelerators do not. And the vendor's torch_npu takes some element types that the CPU kernels refuse.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <span>
#include <string_view>

namespace jumar::npu {

// The type to compute in, given the type that all the tensors share; nothing if they stay as they are.
using Widening = std::optional<at::ScalarType> (*)(at::ScalarType type, std::string_view name,
                                                   std::span<const c10::IValue> arguments);

// Null for an operator that is never widened.
Widening widening_of(const c10::OperatorHandle& op);

// Runs the CPU kernel in the wider type. Returns false, and leaves the stack alone, if this call needs none.
bool run_widened(Widening widening, const c10::OperatorHandle& op, torch::jit::Stack& stack);

// The value that filling with `value` stores. Where the CPU kernels raise on overflow, the vendor's wrap an integer and
// make a float infinite.
c10::Scalar fit_to(at::ScalarType type, const c10::Scalar& value);

}  // namespace jumar::npu
