// Triton's own verifier is off, as it refuses tiles that are not powers of two. Code generation trusts what is
// checked here.
#include <fmt/format.h>

#include <algorithm>

#include "ir/ir.h"

namespace jumar::ir {
namespace {

bool same_types(const Values& left, const Values& right) {
  return std::ranges::equal(left, right, [](const Value* a, const Value* b) { return a->type == b->type; });
}

bool all_shaped(const Values& values, const Shape& shape) {
  return std::ranges::all_of(values, [&](const Value* value) { return value->type.shape == shape; });
}

bool fits_inside(const Shape& part, const Shape& whole) {
  return std::ranges::equal(part, whole, [](int64_t a, int64_t b) { return a <= b; });
}

bool dot_fits(const Op& op) {
  Shape a = op.operands[0]->type.shape;
  Shape b = op.operands[1]->type.shape;
  const Shape& result = op.result()->type.shape;
  const size_t rank = a.size();
  if (rank < 2 || b.size() != rank || a.back() != b[rank - 2]) return false;
  b[rank - 2] = a[rank - 2];
  a.back() = b.back();
  return a == result && b == result && op.operands[2]->type == op.result()->type;
}

bool shapes_agree(const Op& op) {
  if (op.kind() == OpClass::Elementwise) return all_shaped(op.operands, op.result()->type.shape);
  const auto input = [&](size_t index = 0) -> const Type& { return op.operands[index]->type; };
  const auto axis_exists = [&] { return op.attributes[0] >= 0 && op.attributes[0] < input().rank(); };
  switch (op.code) {
    case Opcode::Broadcast:
      return !input().is_tile() || std::ranges::equal(input().shape, op.result()->type.shape,
                                                      [](int64_t from, int64_t to) { return from == to || from == 1; });
    case Opcode::Reshape:
      return input().count() == op.result()->type.count();
    case Opcode::Slice:
      return op.operands.size() == input().shape.size() + 1 && op.attributes.size() == input().shape.size() &&
             fits_inside(op.result()->type.shape, input().shape);
    case Opcode::Insert:
      return op.operands.size() == input().shape.size() + 2 && op.attributes.size() == input().shape.size() &&
             fits_inside(input(1).shape, input().shape) && input(1).elem == input().elem;
    case Opcode::Element:
      return op.operands.size() == input().shape.size() + 1;
    case Opcode::Flip:
    case Opcode::Sort:
      return axis_exists();
    case Opcode::Gather:
      return axis_exists() && input().rank() == input(1).rank();
    case Opcode::Reduce:
    case Opcode::Scan:
      return axis_exists() && all_shaped(op.operands, input().shape);
    case Opcode::Call:
      return all_shaped(op.operands, {}) && all_shaped(op.results, {});
    case Opcode::Dot:
      return dot_fits(op);
    case Opcode::If:
      return same_types(op.results, op.blocks[0]->yielded()) && same_types(op.results, op.blocks[1]->yielded());
    case Opcode::Loop:
      return same_types(op.results, op.operands) && same_types(op.results, op.blocks[0]->arguments) &&
             same_types(op.results, op.blocks[0]->yielded());
    default:
      return true;
  }
}

[[noreturn]] void refuse(const Op& op, std::string_view fault) {
  std::string types;
  for (const Value* operand : op.operands) {
    if (operand != nullptr) types += (types.empty() ? "" : ", ") + to_string(operand->type);
  }
  const std::string result = op.results.empty() ? "" : " -> " + to_string(op.result()->type);
  throw CompileError(fmt::format("{}({}){} {}", info(op.code).name, types, result, fault), *op.where);
}

void verify_block(const Block& block, std::vector<bool>& visible) {
  for (const Value* argument : block.arguments) visible[argument->id] = true;
  for (const Op* op : block.ops) {
    for (const Value* operand : op->operands) {
      if (operand != nullptr && !visible[operand->id]) refuse(*op, "uses a value that is not defined there");
    }
    for (const Block* inner : op->blocks) verify_block(*inner, visible);
    if (!shapes_agree(*op)) refuse(*op, "has shapes or types that do not fit together");
    for (const Value* result : op->results) visible[result->id] = true;
  }
  for (const Value* argument : block.arguments) visible[argument->id] = false;
  for (const Op* op : block.ops) {
    for (const Value* result : op->results) visible[result->id] = false;
  }
}

}  // namespace

void verify(const Function& function) {
  std::vector<bool> visible(function.value_count());
  verify_block(function.body, visible);
}

}  // namespace jumar::ir
