#include "ir/builder.h"

#include <utility>

namespace jumar::ir {

Op* Builder::detached(Opcode code, Values operands) const {
  Op* op = function_->new_op(code, where_);
  op->operands = std::move(operands);
  return op;
}

Op* Builder::append(Op* op) {
  op->parent = block_;
  return block_->ops.emplace_back(op);
}

Op* Builder::add(Opcode code, Values operands, const std::vector<Type>& results, std::vector<int64_t> attributes) {
  Op* op = detached(code, std::move(operands));
  op->attributes = std::move(attributes);
  for (const Type& type : results) function_->add_result(op, type);
  return append(op);
}

Value* Builder::make(Opcode code, const Type& type, Values operands, std::vector<int64_t> attributes) {
  if (Value* simpler = fold(*this, code, type, operands, attributes)) return simpler;
  return add(code, std::move(operands), {type}, std::move(attributes))->result();
}

Value* Builder::constant(const Type& type, int64_t bits) {
  const int64_t wrapped = wrap_to_bits(bits, info(type.elem).bits);
  return broadcast(add(Opcode::Constant, {}, {type.scalar()}, {wrapped})->result(), type.shape);
}

Value* Builder::compare(Predicate predicate, Value* left, Value* right) {
  return make(Opcode::Compare, left->type.with(Elem::I1), {left, right}, {static_cast<int64_t>(predicate)});
}

Value* Builder::select(Value* condition, Value* if_true, Value* if_false) {
  return make(Opcode::Select, if_true->type, {broadcast(condition, if_true->type.shape), if_true, if_false});
}

Value* Builder::convert(Value* value, Elem elem) {
  const Elem from = value->type.elem;
  if (from == elem) return value;
  if (is_float(elem)) return make(Opcode::FCast, value->type.with(elem), {value}, {0});
  const Opcode widen = from == Elem::I1 ? Opcode::ExtendU : Opcode::ExtendS;
  return make(elem < from ? Opcode::Truncate : widen, value->type.with(elem), {value});
}

Value* Builder::broadcast(Value* value, const Shape& shape) {
  return make(Opcode::Broadcast, value->type.shaped(shape), {value});
}

Value* Builder::reshape(Value* value, const Shape& shape) {
  return make(Opcode::Reshape, value->type.shaped(shape), {value});
}

Value* Builder::transpose(Value* value, const std::vector<int64_t>& order) {
  Shape shape;
  for (const int64_t axis : order) shape.push_back(value->type.shape.at(axis));
  return make(Opcode::Transpose, value->type.shaped(shape), {value}, order);
}

void rewrite(Function& function, Block& block, const std::function<bool(Builder&, Op&)>& visit) {
  for (Op* op : std::exchange(block.ops, {})) {
    for (Value*& operand : op->operands) operand = resolved(operand);
    for (Block* inner : op->blocks) rewrite(function, *inner, visit);
    Builder builder(function, block, op->where);
    if (!visit(builder, *op)) builder.append(op);
  }
}

void extend(Function& function, Block& block, const std::function<void(Builder&, Values&)>& build) {
  Op* yield = block.ops.back();
  block.ops.pop_back();
  Builder builder(function, block, yield->where);
  build(builder, yield->operands);
  builder.append(yield);
}

}  // namespace jumar::ir
