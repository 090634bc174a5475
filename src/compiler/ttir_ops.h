// The meaning of Triton's types and of its ops without regions.
#pragma once

#include "ir/builder.h"
#include "ir/generic.h"

namespace jumar::compiler {

ir::Type parse_type(std::string_view text);

// Builds the op and returns its results. Throws CompileError for one that is not supported.
ir::Values build_ttir_op(ir::Builder& builder, const generic::Op& op, const ir::Values& operands);

// The same for a call of `jumar.NAME.HASH`, which is how the front end spells the Ascend dialect.
ir::Values build_extension(ir::Builder& builder, const generic::Op& call, const ir::Values& operands);

}  // namespace jumar::compiler
