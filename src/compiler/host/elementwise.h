// Code for element-wise ops, on scalars and vectors alike.
#pragma once

#include "compiler/host/llvm_builder.h"
#include "ir/ir.h"

namespace jumar::host {

Val emit_constant(LlvmBuilder& builder, Elem elem, int64_t bits);

// The op applied to the given values of its operands.
Val emit_elementwise(const ir::Op& op, const Vals& operands);

// Between any two float types. 8-bit types saturate.
Val convert_float(const Val& value, Elem from, Elem to, bool toward_zero = false);

// The C library's function of that name ("exp", "tanh"), inlined if it is common and on float32; else an empty Val.
Val inline_math(std::string_view name, const Vals& operands);

// Calls a scalar function once for each lane.
Val call_per_lane(std::string_view symbol, Kind result, const Vals& operands);

}  // namespace jumar::host
