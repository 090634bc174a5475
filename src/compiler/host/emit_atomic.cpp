// Atomics. A locked instruction costs the same on 16 bytes as on one element, so runs of elements share one.
#include "compiler/host/emitter.h"

namespace jumar::host {

using namespace ir;

namespace {

constexpr int kWidestBytes = 16;

struct Operation {
  std::string_view atomic, plain;  // the second is an instruction if it has three letters or fewer, else an intrinsic
};

const std::map<Rmw, Operation> kOnIntegers{
    {Rmw::And, {"and", "and"}},    {Rmw::Or, {"or", "or"}},       {Rmw::Xor, {"xor", "xor"}},
    {Rmw::Add, {"add", "add"}},    {Rmw::Max, {"max", "smax"}},   {Rmw::Min, {"min", "smin"}},
    {Rmw::MaxU, {"umax", "umax"}}, {Rmw::MinU, {"umin", "umin"}}, {Rmw::Exchange, {"xchg"}}};

bool is_on_floats(Rmw rmw, Elem elem) {
  return is_float(elem) && (rmw == Rmw::FAdd || rmw == Rmw::Max || rmw == Rmw::Min);
}

Val updated(Rmw rmw, Elem elem, const Val& old, const Val& operand) {
  LlvmBuilder& b = *old.builder;
  if (!is_on_floats(rmw, elem)) {
    const std::string_view name = kOnIntegers.at(rmw).plain;
    return name.size() <= 3 ? b.binary(name, old, operand) : b.intrinsic(name, {old, operand});
  }
  const Elem wide = std::max(elem, Elem::F32);
  const Val left = convert_float(old, elem, wide);
  const Val right = convert_float(operand, elem, wide);
  const Val next = rmw == Rmw::FAdd ? left + right : b.intrinsic(rmw == Rmw::Max ? "maxnum" : "minnum", {left, right});
  return convert_float(next, wide, elem);
}

// Returns the old value. `operand` is a scalar, or a vector of kWidestBytes.
Val update_by_swapping(Rmw rmw, Elem elem, const Val& pointer, const Val& operand) {
  LlvmBuilder& b = *pointer.builder;
  const Ty bits{integer_kind(bits_of(operand.type.kind) * operand.type.lanes)};
  const Vals last = b.loop({b.load(bits, pointer), b.flag(true)}, [&](const Vals& carried) {
    b.leave_unless(carried[1]);
    const Val next = updated(rmw, elem, b.bitcast(carried[0], operand.type), operand);
    const Val seen = b.compare_and_swap(pointer, carried[0], b.bitcast(next, bits));
    return Vals{seen, b.compare("ne", seen, carried[0])};
  });
  return b.bitcast(last[0], operand.type);
}

Val update(Rmw rmw, Elem elem, const Val& pointer, const Val& operand, const Val& expected) {
  LlvmBuilder& b = *pointer.builder;
  if (is_on_floats(rmw, elem)) return update_by_swapping(rmw, elem, pointer, operand);
  // A boolean in memory must stay 0 or 1.
  if (elem == Elem::I1 && rmw == Rmw::Add) rmw = Rmw::Or;
  const Ty bits{integer_kind(bits_of(operand.type.kind))};
  const Val old = rmw == Rmw::CompareAndSwap
                      ? b.compare_and_swap(pointer, b.bitcast(expected, bits), b.bitcast(operand, bits))
                      : b.atomic_update(kOnIntegers.at(rmw).atomic, pointer, b.bitcast(operand, bits));
  return b.bitcast(old, operand.type);
}

bool can_share_instructions(const Op& op) {
  const Type& type = op.result()->type;
  const int inner = innermost_axis(type.shape);
  const bool arithmetic =
      op.mode<Rmw>() < Rmw::Exchange && (is_on_floats(op.mode<Rmw>(), type.elem) || is_integer(type.elem));
  return arithmetic && type.elem != Elem::I1 && inner >= 0 &&
         type.shape[inner] * byte_size(type.elem) >= kWidestBytes && moves_runs(op);
}

}  // namespace

void Emitter::update_one(const Op& op, const Index& index) {
  const Access access = Access::of(op);
  const Elem elem = access.data->type.elem;
  const Val operand = to_memory(evaluate(access.data, index));
  const Val expected = access.expected != nullptr ? to_memory(evaluate(access.expected, index)) : Val{};
  const Lanes lane = locate(op, window_of(access), index);
  const Vals old = b_.branch(
      lane.guard.mask(), Odds::Even,
      [&] { return Vals{update(op.mode<Rmw>(), elem, lane.pointer, operand, expected)}; },
      [&] { return Vals{like(operand, 0)}; });
  write(op.result(), index, from_memory(old[0], register_kind(elem)));
}

void Emitter::update_several(const Op& op, const Index& index) {
  const Access access = Access::of(op);
  const Val operand = b_.splat(evaluate(access.data, index), index.lanes);
  const Lanes lanes = locate(op, window_of(access), index);
  const Val aligned = equal(b_.cast("ptrtoint", lanes.pointer, Kind::I64) & (kWidestBytes - 1), 0);
  const Val all_on = lanes.guard.rest ? lanes.guard.whole & b_.all(lanes.guard.rest) : lanes.guard.whole;
  const auto together = [&] {
    write(op.result(), index, update_by_swapping(op.mode<Rmw>(), access.data->type.elem, lanes.pointer, operand));
    return Vals{};
  };
  const auto one_by_one = [&] {
    const int inner = innermost_axis(access.data->type.shape);
    const Coordinate& along = index.axes[inner];
    return b_.count(along.at, at_most(along.at + index.lanes, along.loop.end), 1, {}, [&](const Val& at, const Vals&) {
      Index single{index.axes};
      single.axes[inner] = {at, 0, along.loop};
      update_one(op, single);
      return Vals{};
    });
  };
  b_.branch(lanes.spread ? b_.flag(false) : all_on & aligned, Odds::Even, together, one_by_one);
}

void Emitter::emit_atomic(const Op& op) {
  const Type& type = op.result()->type;
  const int lanes = can_share_instructions(op) ? kWidestBytes / static_cast<int>(byte_size(type.elem)) : 1;
  in_nest(op, [&] {
    for_each(type.shape, lanes,
             [&](const Index& index) { lanes > 1 ? update_several(op, index) : update_one(op, index); });
  });
}

}  // namespace jumar::host
