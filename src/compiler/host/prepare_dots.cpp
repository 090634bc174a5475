#include "compiler/host/passes.h"
#include "ir/builder.h"

namespace jumar::host {

using namespace ir;

namespace {

// The narrowest type in which the target can multiply these operands.
Elem operand_type(const HostTarget& target, const Type& a, const Type& b, Elem sum) {
  const int64_t depth = a.shape.back();
  if (a.elem != b.elem || depth % 2 != 0) return sum;
  if (a.elem == Elem::BF16 && sum == Elem::F32 && target.bf16_dot) return Elem::BF16;
  if (a.elem == Elem::I8 && sum == Elem::I32 && target.int8_dot && depth % 4 == 0) return Elem::I8;
  const bool short_integers = a.elem == Elem::I8 || a.elem == Elem::I16;
  return short_integers && sum == Elem::I32 && target.isa != Isa::Portable ? Elem::I16 : sum;
}

Value* as_operand(Builder& builder, Value* tile, Elem elem) {
  if (is_float(tile->type.elem) == is_float(elem)) return builder.convert(tile, elem);
  if (!is_float(elem)) throw CompileError("a dot of floats into integers is not supported", *builder.where());
  return builder.make(tile->type.elem == Elem::I1 ? Opcode::UToF : Opcode::SToF, tile->type.with(elem), {tile});
}

}  // namespace

void prepare_dots(Function& function, const HostTarget& target) {
  rewrite(function, function.body, [&](Builder& builder, Op& op) {
    if (op.code != Opcode::Dot) return false;
    const Type& type = op.result()->type;
    const Elem least = is_float(type.elem) ? Elem::F32 : Elem::I32;
    const Elem sum = std::max(type.elem, least);
    Values operands{op.operands[0], op.operands[1], builder.convert(op.operands[2], sum)};
    const Elem elem = operand_type(target, operands[0]->type, operands[1]->type, sum);
    for (const size_t side : {0, 1}) operands[side] = as_operand(builder, operands[side], elem);
    op.result()->replacement = builder.convert(builder.make(Opcode::Dot, type.with(sum), operands), type.elem);
    return true;
  });
}

}  // namespace jumar::host
