#include <algorithm>

#include "compiler/passes.h"
#include "ir/builder.h"

namespace jumar::compiler {
namespace {

using namespace ir;

Value* before_widening(Value* value) {
  while (value->is(Opcode::ExtendS) || value->is(Opcode::ExtendU) || value->is(Opcode::FCast)) {
    value = value->operand(0);
  }
  return value;
}

bool is_strict_order(const Op& op) {
  constexpr int64_t kOrderedGreater = 2;
  constexpr int64_t kOrderedLess = 4;
  if (op.code == Opcode::FCompare) return op.attributes[0] == kOrderedGreater || op.attributes[0] == kOrderedLess;
  if (op.code != Opcode::Compare) return false;
  const auto predicate = op.mode<Predicate>();
  return predicate == Predicate::Lt || predicate == Predicate::Gt || predicate == Predicate::LtU ||
         predicate == Predicate::GtU;
}

// Whether the combiner of (a, i, b, j) ranks a and b, and gives one of the two pairs whole.
bool picks_an_extremum(const Block& combiner) {
  const Values& in = combiner.arguments;
  const Value* value = combiner.yielded()[0];
  const Value* index = combiner.yielded()[1];
  if (!value->is(Opcode::Select) || !index->is(Opcode::Select)) return false;
  const auto picks = [&](size_t first, size_t second) {
    return value->def->operands == Values{value->operand(0), in[first], in[second]} &&
           index->def->operands == Values{value->operand(0), in[first + 1], in[second + 1]};
  };
  const auto ranks = [&](const Op* op) {
    if (!is_strict_order(*op)) return false;
    const Value* left = before_widening(op->operands[0]);
    const Value* right = before_widening(op->operands[1]);
    return (left == in[0] && right == in[2]) || (left == in[2] && right == in[0]);
  };
  return (picks(0, 2) || picks(2, 0)) && std::ranges::any_of(combiner.ops, ranks);
}

// Whether each element is its own position along the axis that has this extent and this dense stride.
bool counts_along(Value* tile, int64_t extent, int64_t stride) {
  tile = before_widening(tile);
  if (extent == 1 && constant_bits(tile) == 0) return true;
  if (tile->is(Opcode::Iota)) return tile->type.count() == extent && (stride == 1 || extent == 1);
  if (tile->is(Opcode::Reshape)) return counts_along(tile->operand(0), extent, stride);
  if (!tile->is(Opcode::Broadcast) || !tile->operand(0)->type.is_tile()) return false;
  const Shape& source = tile->operand(0)->type.shape;
  const Shape strides = dense_strides(tile->type.shape);
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (strides[axis] == stride && source[axis] == extent) {
      return counts_along(tile->operand(0), extent, dense_strides(source)[axis]);
    }
  }
  return false;
}

Value* positions(Builder& builder, const Type& type, int64_t axis) {
  Shape line(type.shape.size(), 1);
  line[axis] = type.shape[axis];
  Value* counted = builder.convert(builder.make(Opcode::Iota, {Elem::I32, {line[axis]}}, {}), type.elem);
  return builder.broadcast(builder.reshape(counted, line), type.shape);
}

}  // namespace

std::vector<std::string> index_by_position(Function& function) {
  std::vector<std::string> warnings;
  rewrite(function, function.body, [&](Builder& builder, Op& op) {
    if (op.code != Opcode::Reduce || op.operands.size() != 2 || !picks_an_extremum(*op.blocks[0])) return false;
    Value*& indices = op.operands[1];
    const Type type = indices->type;
    const int64_t axis = op.attributes[0];
    if (type.elem != Elem::I32 && type.elem != Elem::I64) return false;
    if (counts_along(indices, type.shape[axis], dense_strides(type.shape)[axis])) return false;
    indices = positions(builder, type, axis);
    warnings.push_back(describe(op.where != nullptr ? *op.where : function.where, function.name,
                                "this tl.reduce gives the extremum's position along the axis and ignores the indices "
                                "passed to it, as Triton-Ascend does; look the index up from the position"));
    return false;
  });
  return warnings;
}

}  // namespace jumar::compiler
