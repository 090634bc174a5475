// Local simplifications. They leave uniform work on scalars and views directly on their source, which is the form
// that address analysis reads.
#include <algorithm>

#include "ir/builder.h"

namespace jumar::ir {
namespace {

using enum Opcode;

std::optional<bool> compare_constants(Predicate predicate, int64_t a, int64_t b) {
  switch (predicate) {
    case Predicate::Eq:
      return a == b;
    case Predicate::Ne:
      return a != b;
    case Predicate::Lt:
      return a < b;
    case Predicate::Le:
      return a <= b;
    case Predicate::Gt:
      return a > b;
    case Predicate::Ge:
      return a >= b;
    default:
      return std::nullopt;
  }
}

std::optional<uint64_t> evaluate(Opcode code, int bits, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  int64_t difference = 0;
  switch (code) {
    case Add:
      return x + y;
    case Sub:
      return x - y;
    case Mul:
      return x * y;
    case And:
      return x & y;
    case Or:
      return x | y;
    case Xor:
      return x ^ y;
    default:
      break;
  }
  if (bits == 1) return std::nullopt;  // as a signed number, a set bit is -1
  if (code == MinS) return std::min(a, b);
  if (code == MaxS) return std::max(a, b);
  if (code == DivS && b > 0) return a / b;
  if (code == RemS && b > 0) return a % b;
  if (code == Shl && b >= 0 && b < bits) return x << y;
  if (code == SubSaturated && bits == 64 && !__builtin_sub_overflow(a, b, &difference)) return difference;
  return std::nullopt;
}

Value* fold_integer_pair(Builder& builder, Opcode code, const Type& type, Value* left, Value* right) {
  const auto a = constant_bits(left);
  const auto b = constant_bits(right);
  const int bits = info(type.elem).bits;
  if (a && b) {
    if (const auto value = evaluate(code, bits, *a, *b)) return builder.constant(type, static_cast<int64_t>(*value));
  }
  const bool commutes = code == Add || code == Mul || code == And || code == Or || code == Xor;
  if (a && !b && commutes) return builder.binary(code, right, left);
  const bool zero_is_neutral = code == Add || code == Sub || code == SubSaturated || code == Or || code == Xor ||
                               code == Shl || code == ShrS || code == ShrU;
  if (b == 0 && zero_is_neutral) return left;
  if (b == 0 && (code == Mul || code == And)) return right;
  if (b == 1 && (code == Mul || code == DivS || code == DivU)) return left;
  if (b == wrap_to_bits(~uint64_t{0}, bits) && code == And) return left;
  if (left == right && (code == And || code == Or || code == MinS || code == MaxS)) return left;
  return nullptr;
}

Value* fold_integer_cast(Builder& builder, Opcode code, const Type& type, Value* input) {
  if (input->type == type) return input;
  const auto value = constant_bits(input);
  if (!value) return nullptr;
  const int bits = info(input->type.elem).bits;
  if (code == ExtendU) return builder.constant(type, *value & static_cast<int64_t>(~uint64_t{0} >> (64 - bits)));
  return builder.constant(type, code == ExtendS && bits == 1 ? -*value : *value);
}

// f(broadcast(x), broadcast(y)) is broadcast(f(x, y)), which is less work.
Value* sink_broadcasts(Builder& builder, Opcode code, const Type& type, const Values& operands,
                       const std::vector<int64_t>& attributes) {
  if (!type.is_tile() || code == Extern) return nullptr;
  Shape shape;
  for (const Value* operand : operands) {
    if (!operand->is(Broadcast) || operand->type.shape != type.shape) return nullptr;
    const Shape& source = operand->operand(0)->type.shape;
    if (shape.empty()) shape = source;
    for (size_t axis = 0; axis < std::min(shape.size(), source.size()); ++axis) {
      shape[axis] = std::max(shape[axis], source[axis]);
    }
  }
  if (shape == type.shape) return nullptr;
  Values sources;
  for (const Value* operand : operands) sources.push_back(builder.broadcast(operand->operand(0), shape));
  return builder.broadcast(builder.make(code, type.shaped(shape), sources, attributes), type.shape);
}

Value* fold_elementwise(Builder& builder, Opcode code, const Type& type, const Values& operands,
                        const std::vector<int64_t>& attributes) {
  Value* first = operands[0];
  if (code == Select) {
    if (const auto condition = constant_bits(first)) return operands[*condition != 0 ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  } else if (code == Compare) {
    const auto a = constant_bits(first);
    const auto b = constant_bits(operands[1]);
    if (a && b && first->type.elem != Elem::I1) {
      const auto holds = compare_constants(static_cast<Predicate>(attributes[0]), *a, *b);
      if (holds) return builder.constant(type, *holds ? 1 : 0);
    }
  } else if (code == ExtendS || code == ExtendU || code == Truncate) {
    if (Value* simpler = fold_integer_cast(builder, code, type, first)) return simpler;
  } else if (code == Bitcast || code == FCast) {
    if (first->type == type) return first;
  } else if (code == AddPtr) {
    if (constant_bits(operands[1]) == 0) return first;
  } else if (operands.size() == 2 && is_integer(type.elem) && first->type == type) {
    if (Value* simpler = fold_integer_pair(builder, code, type, first, operands[1])) return simpler;
  }
  return sink_broadcasts(builder, code, type, operands, attributes);
}

Value* fold_transpose(Builder& builder, const Type& type, Value* input, const std::vector<int64_t>& order) {
  std::vector<int64_t> long_axes = order;
  std::erase_if(long_axes, [&](int64_t axis) { return input->type.shape[axis] == 1; });
  if (std::ranges::is_sorted(long_axes)) return builder.reshape(input, type.shape);
  if (input->is(Broadcast)) return builder.broadcast(builder.transpose(input->operand(0), order), type.shape);
  if (!input->is(Transpose)) return nullptr;
  std::vector<int64_t> composed = order;
  for (int64_t& axis : composed) axis = input->def->attributes[axis];
  return builder.transpose(input->operand(0), composed);
}

// reshape(broadcast(x)) is broadcast(reshape(x)) where the reshape only adds or drops unit axes.
Value* sink_broadcast_below_reshape(Builder& builder, const Type& type, const Value* input) {
  const Shape& from = input->type.shape;
  if (without_unit_axes(from) != without_unit_axes(type.shape)) return nullptr;
  Shape shape = type.shape;
  size_t axis = 0;
  for (int64_t& extent : shape) {
    if (extent == 1) continue;
    while (from[axis] == 1) ++axis;
    extent = input->operand(0)->type.shape[axis++];
  }
  return builder.broadcast(builder.reshape(input->operand(0), shape), type.shape);
}

Value* fold_view(Builder& builder, Opcode code, const Type& type, Value* input,
                 const std::vector<int64_t>& attributes) {
  if ((code == Broadcast || code == Reshape) && input->type == type) return input;
  if (code == Broadcast) return input->is(Broadcast) ? builder.broadcast(input->operand(0), type.shape) : nullptr;
  if (Value* scalar = uniform_scalar(input)) return builder.broadcast(scalar, type.shape);
  if (code == Transpose) return fold_transpose(builder, type, input, attributes);
  if (code != Reshape) return nullptr;
  if (!type.is_tile()) {
    Values operands{input};
    operands.resize(1 + input->type.shape.size(), builder.index(0));
    return builder.make(Element, type, operands);
  }
  if (input->is(Reshape)) return builder.reshape(input->operand(0), type.shape);
  return input->is(Broadcast) ? sink_broadcast_below_reshape(builder, type, input) : nullptr;
}

}  // namespace

Value* fold(Builder& builder, Opcode code, const Type& type, const Values& operands,
            const std::vector<int64_t>& attributes) {
  if (info(code).kind == OpClass::Elementwise && !operands.empty()) {
    return fold_elementwise(builder, code, type, operands, attributes);
  }
  if (info(code).kind == OpClass::View) return fold_view(builder, code, type, operands[0], attributes);
  if (code == Iota && type.count() == 1) return builder.constant(type, 0);
  return code == Element ? uniform_scalar(operands[0]) : nullptr;
}

}  // namespace jumar::ir
