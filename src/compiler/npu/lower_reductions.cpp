// The vendor's compiler takes any combiner for the one op that it ends with, and not every build of its library has
// the routine that its own argmax calls. So only plain combiners are left to it.
#include <algorithm>
#include <cmath>

#include <unordered_map>

#include "compiler/npu/passes.h"
#include "ir/builder.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

// The outcomes of a comparison, as bits.
constexpr int kLess = 1;
constexpr int kEqual = 2;
constexpr int kGreater = 4;

// For which of them each predicate holds.
constexpr std::array kIntegerOutcomes{2, 5, 1, 3, 4, 6, 1, 3, 4, 6};
constexpr std::array kFloatOutcomes{0, 2, 4, 6, 1, 3, 5, 7, 2, 4, 6, 1, 3, 5, 0, 7};

Value* before_widening(Value* value) {
  while (value->is(ExtendS) || value->is(FCast)) value = value->operand(0);
  return value;
}

// Which pair a combiner of (a, i, b, j) gives, 0 or 1, when a compares so with b and i with j. Empty if it does
// anything else than compare those and choose.
std::optional<int> chosen_pair(const Block& combiner, int values, int indices) {
  const Values& in = combiner.arguments;
  std::unordered_map<const Value*, bool> flags;
  for (const Op* op : combiner.ops) {
    const Values& operands = op->operands;
    if (op->code == Compare || op->code == FCompare) {
      if (op->code == Compare && op->mode<Predicate>() >= Predicate::LtU) return std::nullopt;
      const int holds =
          op->code == Compare ? kIntegerOutcomes.at(op->attributes[0]) : kFloatOutcomes.at(op->attributes[0]);
      const Values pair{before_widening(operands[0]), before_widening(operands[1])};
      for (const size_t side : {0, 1}) {
        const int outcome = side == 0 ? values : indices;
        if (pair == Values{in[side], in[side + 2]}) flags[op->result()] = (holds & outcome) != 0;
        if (pair == Values{in[side + 2], in[side]}) flags[op->result()] = (holds & (kGreater / outcome)) != 0;
      }
    } else if ((op->code == And || op->code == Or) && flags.contains(operands[0]) && flags.contains(operands[1])) {
      const bool left = flags[operands[0]];
      const bool right = flags[operands[1]];
      flags[op->result()] = op->code == And ? left && right : left || right;
    }
  }
  Values picked = combiner.yielded();
  for (Value*& value : picked) {
    while (value->is(Select) && flags.contains(value->operand(0)))
      value = value->operand(flags[value->operand(0)] ? 1 : 2);
  }
  if (picked == Values{in[0], in[1]}) return 0;
  return picked == Values{in[2], in[3]} ? std::optional(1) : std::nullopt;
}

Value* combine(Builder& builder, Opcode code, Opcode combiner, Value* tile, int64_t axis) {
  Type type = tile->type;
  if (code == Reduce) type.shape.erase(type.shape.begin() + axis);
  Op* op = builder.add(code, {tile}, {type}, {axis, 1});
  Builder inner = builder.open(op);
  Value* left = builder.function().add_argument(op->blocks[0], type.scalar());
  Value* right = builder.function().add_argument(op->blocks[0], type.scalar());
  inner.add(Yield, {inner.binary(combiner, left, right)});
  return op->result();
}

// The indices are positions, after index_by_position. They are compared as float32, which holds them exactly.
bool split_extremum(Builder& builder, const Op& op) {
  const Block& combiner = *op.blocks[0];
  const Elem index_type = op.operands[1]->type.elem;
  const auto greater = chosen_pair(combiner, kGreater, kLess);
  const auto less = chosen_pair(combiner, kLess, kLess);
  const auto tie = chosen_pair(combiner, kEqual, kLess);
  if (!greater || !less || !tie || greater == less || (index_type != Elem::I32 && index_type != Elem::I64))
    return false;
  Value* tile = op.operands[0];
  const bool real = is_float(tile->type.elem);
  if (tile->type.elem == Elem::I1) return false;
  tile = builder.convert(tile, real ? Elem::F32 : std::max(tile->type.elem, Elem::I32));
  const int64_t axis = op.attributes[0];
  const Shape& shape = tile->type.shape;
  Value* best = combine(builder, Reduce, greater == 0 ? (real ? MaxNum : MaxS) : (real ? MinNum : MinS), tile, axis);

  Shape kept = shape;
  kept[axis] = 1;
  Value* spread = builder.broadcast(best->type.is_tile() ? builder.reshape(best, kept) : best, shape);
  Value* found = builder.make(real ? FCompare : Compare, tile->type.with(Elem::I1), {tile, spread}, {real ? 1 : 0});
  const Type places = tile->type.with(Elem::F32);
  const auto elsewhere =
      static_cast<int64_t>(encode_float(Elem::F32, tie == 0 ? static_cast<double>(shape[axis] - 1) : 0));
  Value* candidates =
      builder.select(found, builder.make(SToF, places, {op.operands[1]}), builder.constant(places, elsewhere));
  Value* place = combine(builder, Reduce, tie == 0 ? Minimum : Maximum, candidates, axis);
  op.results[0]->replacement = builder.convert(best, op.results[0]->type.elem);
  op.results[1]->replacement = builder.make(FToS, op.results[1]->type, {place});
  return true;
}

bool widen(Builder& builder, const Op& op, Opcode combiner) {
  Value* tile = op.operands[0];
  const Elem elem = tile->type.elem;
  if (elem >= Elem::I32 && !is_narrow_float(elem)) return false;
  const bool is_unsigned = combiner == MinU || combiner == MaxU;
  if (elem == Elem::I1 && (combiner == MinS || combiner == MaxS)) return false;
  if (is_unsigned || (elem == Elem::I1 && (combiner == And || combiner == Or))) {
    tile = builder.make(ExtendU, tile->type.with(Elem::I32), {tile});
    combiner = combiner == MinU || combiner == And ? MinS : MaxS;
  }
  tile = builder.convert(tile, is_float(elem) ? Elem::F32 : Elem::I32);
  op.result()->replacement = builder.convert(combine(builder, op.code, combiner, tile, op.attributes[0]), elem);
  return true;
}

}  // namespace

const Op* plain_combiner(const Op& op) {
  const Block& combiner = *op.blocks[0];
  if (op.operands.size() != 1 || combiner.ops.size() != 2) return nullptr;
  const Op* only = combiner.ops[0];
  const Values swapped{combiner.arguments[1], combiner.arguments[0]};
  const bool plain = only->operands == combiner.arguments || only->operands == swapped;
  return plain && identity(only->code, Elem::I32) && combiner.yielded() == only->results ? only : nullptr;
}

std::optional<int64_t> identity(Opcode code, Elem elem) {
  const auto real = [&](double value) { return is_float(elem) ? static_cast<int64_t>(encode_float(elem, value)) : 0; };
  const int64_t greatest = elem == Elem::I64 ? INT64_MAX : INT32_MAX;
  switch (code) {
    case Add:
    case FAdd:
    case Or:
    case Xor:
    case MaxU:
      return 0;
    case Mul:
      return 1;
    case And:
    case MinU:
      return -1;
    case MinS:
      return greatest;
    case MaxS:
      return -greatest - 1;
    case FMul:
      return real(1);
    case Minimum:
    case MinNum:
      return real(HUGE_VAL);
    case Maximum:
    case MaxNum:
      return real(-HUGE_VAL);
    default:
      return std::nullopt;
  }
}

void lower_reductions(Function& function) {
  rewrite(function, function.body, [](Builder& builder, Op& op) {
    if (op.code != Reduce && op.code != Scan) return false;
    if (const Op* combiner = plain_combiner(op)) return widen(builder, op, combiner->code);
    return op.code == Reduce && op.operands.size() == 2 && split_extremum(builder, op);
  });
  // The vector unit lets a NaN win. An element-wise op can drop it first.
  rewrite(function, function.body, [](Builder& builder, Op& op) {
    const Op* combiner = op.code == Reduce && op.result()->type.is_tile() ? plain_combiner(op) : nullptr;
    if (combiner == nullptr || (combiner->code != MinNum && combiner->code != MaxNum)) return false;
    Value*& tile = op.operands[0];
    Value* is_number = builder.make(FCompare, tile->type.with(Elem::I1), {tile, tile}, {1});
    tile =
        builder.select(is_number, tile, builder.constant(tile->type, identity(combiner->code, Elem::F32).value_or(0)));
    return false;
  });
}

}  // namespace jumar::npu
