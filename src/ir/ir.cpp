#include "ir/ir.h"

#include <algorithm>

namespace jumar::ir {

Op* Function::new_op(Opcode code, const Location* location) {
  Op& op = ops_.emplace_back();
  op.code = code;
  op.where = location != nullptr ? location : &where;
  return &op;
}

Block* Function::add_block(Op* owner) {
  Block& block = blocks_.emplace_back();
  block.owner = owner;
  return owner->blocks.emplace_back(&block);
}

Value* Function::add_result(Op* op, Type type) {
  values_.push_back({.type = std::move(type), .id = static_cast<int>(values_.size()), .def = op});
  return op->results.emplace_back(&values_.back());
}

Value* Function::add_argument(Block* block, Type type) {
  values_.push_back({.type = std::move(type), .id = static_cast<int>(values_.size()), .argument_of = block});
  return block->arguments.emplace_back(&values_.back());
}

const Location* Function::keep(Location location) {
  if (locations_.empty() || locations_.back().line != location.line || locations_.back().file != location.file) {
    locations_.push_back(std::move(location));
  }
  return &locations_.back();
}

Value* resolved(Value* value) {
  while (value != nullptr && value->replacement != nullptr) value = value->replacement;
  return value;
}

Value* uniform_scalar(Value* value) {
  if (!value->type.is_tile()) return value;
  return value->is(Opcode::Broadcast) && !value->operand(0)->type.is_tile() ? value->operand(0) : nullptr;
}

std::optional<int64_t> constant_bits(Value* value) {
  const Value* scalar = uniform_scalar(value);
  if (scalar == nullptr || !scalar->is(Opcode::Constant)) return std::nullopt;
  return scalar->def->attributes.front();
}

void walk(const Block& block, const std::function<void(Op&)>& visit) {
  for (Op* op : block.ops) {
    visit(*op);
    for (const Block* inner : op->blocks) walk(*inner, visit);
  }
}

bool has_effect(const Op& op) {
  if (op.kind() == OpClass::Effect || (op.code == Opcode::Load && op.mode<Order>() != Order::Plain)) return true;
  return std::ranges::any_of(op.blocks, [](const Block* block) {
    return std::ranges::any_of(block->ops, [](const Op* inner) { return has_effect(*inner); });
  });
}

}  // namespace jumar::ir
