// Reductions and scans. Combiners are taken to be associative. Elements keep their order unless the combiner is known
// to commute as well.
#include <algorithm>
#include <limits>
#include <set>

#include "compiler/host/emitter.h"

namespace jumar::host {

using namespace ir;

namespace {

// The value that leaves another unchanged, if the combiner is one familiar op.
Val neutral_element(LlvmBuilder& b, const Block& combiner, int lanes) {
  if (combiner.ops.size() != 2 || combiner.arguments.size() != 2 || combiner.ops[0]->operands != combiner.arguments ||
      combiner.yielded() != combiner.ops[0]->results) {
    return {};
  }
  using Limits = std::numeric_limits<double>;
  static const std::map<Opcode, double> kReals{
      {Opcode::FAdd, -0.0},
      {Opcode::FMul, 1.0},
      {Opcode::MaxNum, Limits::quiet_NaN()},
      {Opcode::MinNum, Limits::quiet_NaN()},
      {Opcode::Maximum, -Limits::infinity()},
      {Opcode::Minimum, Limits::infinity()},
  };
  const Ty type{register_kind(combiner.arguments[0]->type.elem), lanes};
  const auto largest = static_cast<int64_t>((uint64_t{1} << (bits_of(type.kind) - 1)) - 1);
  const std::map<Opcode, int64_t> integers{{Opcode::Add, 0},   {Opcode::Or, 0},         {Opcode::Xor, 0},
                                           {Opcode::MaxU, 0},  {Opcode::Mul, 1},        {Opcode::And, -1},
                                           {Opcode::MinU, -1}, {Opcode::MinS, largest}, {Opcode::MaxS, ~largest}};
  const Opcode code = combiner.ops[0]->code;
  if (kReals.contains(code)) return b.real(type, kReals.at(code));
  return integers.contains(code) ? b.integer(type, integers.at(code)) : Val{};
}

// Each result is one commuting op on the two arguments that belong to it.
bool commutes(const Block& combiner) {
  using enum Opcode;
  static const std::set kCommuting{Add,  Mul,  And,  Or,     Xor,    MinS,    MaxS,   MinU,
                                   MaxU, FAdd, FMul, MinNum, MaxNum, Minimum, Maximum};
  const Values& results = combiner.yielded();
  for (size_t k = 0; k < results.size(); ++k) {
    const Op* op = results[k]->def;
    const Values own{combiner.arguments[k], combiner.arguments[results.size() + k]};
    if (op == nullptr || !kCommuting.contains(op->code) || !std::ranges::is_permutation(op->operands, own))
      return false;
  }
  return true;
}

Vals mapped(const Vals& values, const std::function<Val(const Val&)>& function) {
  Vals results;
  for (const Val& value : values) results.push_back(function(value));
  return results;
}

Vals blended(const Val& mask, const Vals& if_true, const Vals& if_false) {
  Vals results;
  for (size_t k = 0; k < if_true.size(); ++k) results.push_back(select(mask, if_true[k], if_false[k]));
  return results;
}

Vals zeros_like(LlvmBuilder& b, const Values& tiles, int lanes) {
  Vals zeros;
  for (const Value* tile : tiles) zeros.push_back(b.splat(emit_constant(b, tile->type.elem, 0), lanes));
  return zeros;
}

Index without_axis(Index index, int64_t axis) {
  index.axes.erase(index.axes.begin() + axis);
  return index;
}

}  // namespace

Vals Emitter::combine(const Op& op, const Vals& earlier, const Vals& later, int lanes) {
  Vals arguments = earlier;
  arguments.insert(arguments.end(), later.begin(), later.end());
  return apply(*op.blocks[0], arguments, lanes);
}

Vals Emitter::combine_unless(const Val& first, const Op& op, const std::function<Vals()>& earlier, const Vals& later,
                             int lanes) {
  return b_.branch(
      first, Odds::Even, [&] { return mapped(later, [&](const Val& value) { return b_.splat(value, lanes); }); },
      [&] { return combine(op, earlier(), later, lanes); });
}

// Each lane accumulates its own share of a row, and the lanes are combined at the row's end.
void Emitter::reduce_rows(const Op& op) {
  const Shape& shape = op.operands[0]->type.shape;
  const auto axis = static_cast<int>(op.attributes[0]);
  const std::vector<Range> box = whole_box(b_, shape);
  int lanes = is_straight_line(*op.blocks[0]) ? lanes_for(op, shape, op.operands.size() == 1 ? 4 : 2) : 1;
  const Val neutral = neutral_element(b_, *op.blocks[0], lanes);
  if (!neutral && lanes > shape[axis]) lanes /= 2;  // the first vector must be full
  for_each_row(b_, box, axis, [&](const Index& row) {
    const Vals initial = neutral ? Vals{neutral} : zeros_like(b_, op.operands, lanes);
    Vals sums = along_row(shape, row, lanes, initial, [&](const Index& index, const Vals& carried) {
      prefetch(shape, index);
      const Vals values = evaluate(op.operands, index);
      const Val first = neutral ? b_.flag(false) : equal(index.axes[axis].at, 0);
      const Vals next = combine_unless(first, op, [&] { return carried; }, values, lanes);
      return blended(guard_of(b_, box, index).box(), next, carried);
    });
    for (int half = lanes / 2; half > 0; half /= 2) {
      sums = combine(op, mapped(sums, [&](const Val& sum) { return lanes_of(sum, 0, half); }),
                     mapped(sums, [&](const Val& sum) { return lanes_of(sum, half, half); }), half);
    }
    for (size_t k = 0; k < sums.size(); ++k) write(op.results[k], without_axis(row, axis), sums[k]);
  });
}

// Neighbours are combined until each vector is one element, which then joins the row's result.
void Emitter::reduce_rows_in_order(const Op& op) {
  const Shape& shape = op.operands[0]->type.shape;
  const auto axis = static_cast<int>(op.attributes[0]);
  int lanes = is_straight_line(*op.blocks[0]) ? lanes_for(op, shape, 4) : 1;
  while (shape[axis] % lanes != 0) lanes /= 2;
  for_each_row(b_, whole_box(b_, shape), axis, [&](const Index& row) {
    const auto step = [&](const Index& index, const Vals& carried) {
      prefetch(shape, index);
      Vals values = mapped(evaluate(op.operands, index), [&](const Val& value) { return b_.splat(value, lanes); });
      for (int half = lanes / 2; half > 0; half /= 2) {
        values = combine(op, mapped(values, [&](const Val& value) { return lanes_of(value, 0, half, 2); }),
                         mapped(values, [&](const Val& value) { return lanes_of(value, 1, half, 2); }), half);
      }
      return combine_unless(equal(index.axes[axis].at, 0), op, [&] { return carried; }, values, 1);
    };
    const Vals results = for_each_vector(b_, row, axis, lanes, zeros_like(b_, op.operands, 1), step);
    for (size_t k = 0; k < results.size(); ++k) write(op.results[k], without_axis(row, axis), results[k]);
  });
}

// Each vector is scanned in log2(lanes) steps, then combined with the last element before it.
void Emitter::scan_rows(const Op& op) {
  const Shape& shape = op.operands[0]->type.shape;
  const auto axis = static_cast<int>(op.attributes[0]);
  const int lanes = is_straight_line(*op.blocks[0]) ? lanes_for(op, shape, 1) : 1;
  for_each_row(b_, whole_box(b_, shape), axis, [&](const Index& row) {
    for_each_vector(
        b_, row, axis, lanes, zeros_like(b_, op.operands, lanes), [&](const Index& index, const Vals& carried) {
          prefetch(shape, index);
          Vals values = mapped(evaluate(op.operands, index), [&](const Val& value) { return b_.splat(value, lanes); });
          for (int distance = 1; distance < lanes; distance *= 2) {
            const Vals behind = mapped(values, [&](const Val& value) {
              return b_.shuffle(value, value, lanes, [&](int k) { return (k - distance + lanes) % lanes; });
            });
            const Val reached = b_.sequence({Kind::I1, lanes}, [&](int k) { return k >= distance ? 1 : 0; });
            values = blended(reached, combine(op, behind, values, lanes), values);
          }
          values = combine_unless(equal(index.axes[axis].at, 0), op, [&] { return carried; }, values, lanes);
          for (size_t k = 0; k < values.size(); ++k) write(op.results[k], index, values[k]);
          return mapped(values, [&](const Val& value) { return lanes_of(value, lanes - 1, lanes, 0); });
        });
  });
}

// Along an outer axis, the result's own storage holds what has been combined so far.
void Emitter::combine_across_rows(const Op& op) {
  const Shape& shape = op.operands[0]->type.shape;
  const int64_t axis = op.attributes[0];
  const int lanes = is_straight_line(*op.blocks[0]) ? lanes_for(op, shape, op.operands.size() == 1 ? 4 : 1) : 1;
  for (const Value* result : op.results) storage(result);
  for_each(shape, lanes, [&](const Index& index) {
    const Index target = op.code == Opcode::Reduce ? without_axis(index, axis) : index;
    Index before = target;
    if (op.code == Opcode::Scan) before.axes[axis] = {index.axes[axis].at - 1};
    const auto earlier = [&] {
      Vals values;
      for (const Value* result : op.results) values.push_back(read(storage(result), result->type, before));
      return values;
    };
    const Vals next = combine_unless(equal(index.axes[axis].at, 0), op, earlier, evaluate(op.operands, index), lanes);
    for (size_t k = 0; k < next.size(); ++k) write(op.results[k], target, next[k]);
  });
}

void Emitter::emit_combining(const Op& op) {
  const int inner = innermost_axis(op.operands[0]->type.shape);
  in_nest(op, [&] {
    if (inner >= 0 && inner != op.attributes[0]) {
      combine_across_rows(op);
    } else if (op.code == Opcode::Scan) {
      scan_rows(op);
    } else if (op.attributes[1] != 0 || commutes(*op.blocks[0])) {
      reduce_rows(op);
    } else {
      reduce_rows_in_order(op);
    }
  });
}

}  // namespace jumar::host
