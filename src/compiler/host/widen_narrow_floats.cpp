// float32 has more than twice the precision of these types, so for + - * / and sqrt rounding twice gives what rounding
// once would.
#include <algorithm>

#include "compiler/host/passes.h"
#include "ir/builder.h"

namespace jumar::host {

using namespace ir;

namespace {

bool is_narrow(const Value* value) { return is_narrow_float(value->type.elem); }

bool computes_on_values(const Op& op) {
  if (op.code == Opcode::Print || op.code == Opcode::Sort) return true;
  return op.kind() == OpClass::Elementwise && op.code != Opcode::Select && op.code != Opcode::Bitcast &&
         op.code != Opcode::FCast;
}

// Moves the op to float32, between casts.
void widen(Builder& builder, Op& op) {
  for (Value*& operand : op.operands) {
    if (is_narrow(operand)) operand = builder.convert(operand, Elem::F32);
  }
  builder.append(&op);
  if (op.results.empty() || !is_narrow(op.result())) return;
  Value* narrow = op.result();
  op.results.clear();
  narrow->replacement =
      builder.convert(builder.function().add_result(&op, narrow->type.with(Elem::F32)), narrow->type.elem);
}

// The order of a reduction is free, so one whose combiner is a single op rounds only at the end, as torch's does.
bool widen_plain_combiner(Builder& builder, Op& op) {
  if ((op.code != Opcode::Reduce && op.code != Opcode::Scan) || op.operands.size() != 1 || !is_narrow(op.result())) {
    return false;
  }
  const Block& combiner = *op.blocks[0];
  if (combiner.ops.size() != 2 || combiner.ops[0]->operands != combiner.arguments) return false;
  for (Value* value : {combiner.arguments[0], combiner.arguments[1], combiner.ops[0]->result()}) {
    value->type.elem = Elem::F32;
  }
  widen(builder, op);
  return true;
}

}  // namespace

void widen_narrow_floats(Function& function) {
  rewrite(function, function.body, widen_plain_combiner);
  rewrite(function, function.body, [](Builder& builder, Op& op) {
    if (!computes_on_values(op)) return false;
    if (std::ranges::none_of(op.operands, is_narrow) && std::ranges::none_of(op.results, is_narrow)) return false;
    widen(builder, op);
    return true;
  });
}

}  // namespace jumar::host
