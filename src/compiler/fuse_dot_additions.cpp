#include <unordered_map>

#include "compiler/passes.h"
#include "ir/builder.h"

namespace jumar::compiler {

using namespace ir;

void fuse_dot_additions(Function& function) {
  std::unordered_map<const Value*, int> uses;
  walk(function.body, [&](const Op& op) {
    for (const Value* operand : op.operands) ++uses[operand];
  });
  rewrite(function, function.body, [&](Builder& builder, Op& op) {
    if (op.code != Opcode::FAdd && op.code != Opcode::Add) return false;
    for (const size_t side : {0, 1}) {
      const Value* dot = op.operands[side];
      if (!dot->is(Opcode::Dot) || uses[dot] != 1 || dot->block() != op.parent) continue;
      if (constant_bits(dot->operand(2)) != 0 || is_narrow_float(dot->type.elem)) continue;
      op.result()->replacement =
          builder.make(Opcode::Dot, dot->type, {dot->operand(0), dot->operand(1), op.operands[1 - side]});
      return true;
    }
    return false;
  });
}

}  // namespace jumar::compiler
