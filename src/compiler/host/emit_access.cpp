// Loads, stores and atomics.
#include <cstddef>

#include "compiler/host/emitter.h"

namespace jumar::host {

using namespace ir;

namespace {

// The first byte of a window's box, and the one after its last, as integers.
Range bytes_of(const Window& window, int64_t size) {
  const Val base = window.base.builder->cast("ptrtoint", window.base, Kind::I64);
  Range range{base, base + size};
  for (size_t axis = 0; axis < window.box.size(); ++axis) {
    const Val first = window.box[axis].begin * window.strides[axis];
    const Val last = (window.box[axis].end - 1) * window.strides[axis];
    const Val ascends = window.strides[axis] >= 0;
    range = {range.begin + select(ascends, first, last), range.end + select(ascends, last, first)};
  }
  return range;
}

Window without_unit_axes(const Window& window, const Shape& shape) {
  Window kept{window.base};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    kept.strides.push_back(window.strides[axis]);
    kept.box.push_back(window.box[axis]);
  }
  return kept;
}

// Whether both windows give each index the same address, and no two indices share one.
Val coincide(const Window& load, const Window& store, int64_t size) {
  LlvmBuilder& b = *load.base.builder;
  Val same = b.compare("eq", load.base, store.base);
  Val span = b.index(size);
  for (size_t axis = load.box.size(); axis-- > 0;) {
    const Val& stride = store.strides[axis];
    const Val steps =
        at_least(load.box[axis].end, store.box[axis].end) - at_most(load.box[axis].begin, store.box[axis].begin) - 1;
    const Val length = at_least(stride, b.index(0) - stride);
    same = same & equal(load.strides[axis], stride) & ((length >= span) | (steps <= 0));
    span = span + length * steps;
  }
  return same;
}

Val update_narrow_float(Rmw rmw, Elem elem, const Val& pointer, const Val& operand) {
  LlvmBuilder& b = *pointer.builder;
  const Val right = convert_float(operand, elem, Elem::F32);
  const Vals last = b.loop({b.load(operand.type, pointer), b.flag(true)}, [&](const Vals& carried) {
    b.leave_unless(carried[1]);
    const Val left = convert_float(carried[0], elem, Elem::F32);
    const Val next =
        rmw == Rmw::FAdd ? left + right : b.intrinsic(rmw == Rmw::Max ? "maxnum" : "minnum", {left, right});
    const Val seen = b.compare_and_swap(pointer, carried[0], convert_float(next, Elem::F32, elem));
    return Vals{seen, b.compare("ne", seen, carried[0])};
  });
  return last[0];
}

Val update(Rmw rmw, Elem elem, const Val& pointer, const Val& operand, const Val& expected) {
  static const std::map<Rmw, std::string_view> kOnIntegers{
      {Rmw::And, "and"}, {Rmw::Or, "or"},     {Rmw::Xor, "xor"},   {Rmw::Add, "add"},      {Rmw::Max, "max"},
      {Rmw::Min, "min"}, {Rmw::MaxU, "umax"}, {Rmw::MinU, "umin"}, {Rmw::Exchange, "xchg"}};
  static const std::map<Rmw, std::string_view> kOnFloats{{Rmw::FAdd, "fadd"}, {Rmw::Max, "fmax"}, {Rmw::Min, "fmin"}};
  LlvmBuilder& b = *pointer.builder;
  if (is_float(elem) && kOnFloats.contains(rmw)) {
    return is_narrow_float(elem) ? update_narrow_float(rmw, elem, pointer, operand)
                                 : b.atomic_update(kOnFloats.at(rmw), pointer, operand);
  }
  // A boolean in memory must stay 0 or 1.
  if (elem == Elem::I1 && rmw == Rmw::Add) rmw = Rmw::Or;
  const Ty bits{integer_kind(bits_of(operand.type.kind))};
  const Val old = rmw == Rmw::CompareAndSwap
                      ? b.compare_and_swap(pointer, b.bitcast(expected, bits), b.bitcast(operand, bits))
                      : b.atomic_update(kOnIntegers.at(rmw), pointer, b.bitcast(operand, bits));
  return b.bitcast(old, operand.type);
}

}  // namespace

Window Emitter::window_of(const Access& access) {
  Window window{b_.cast("inttoptr", scalar(access.base), Kind::Ptr)};
  for (const Access::Axis& axis : access.axes) {
    window.strides.push_back(scalar(axis.stride));
    window.box.push_back({scalar(axis.begin), scalar(axis.end)});
  }
  return window;
}

// Also adds the op's site, and notes what a fault handler needs to find it.
Lanes Emitter::locate(const Op& op, Window window, const Index& index) {
  const Access access = Access::of(op);
  Val spread;
  for (const Access::Term& term : access.terms) {
    const Val bytes = b_.resize(evaluate(term.offsets, index), Kind::I64) * term.scale;
    if (bytes.is_vector()) {
      spread = spread ? spread + bytes : bytes;
    } else {
      window.base = b_.offset(window.base, bytes);
    }
  }
  Lanes lanes = lanes_at(window, index);
  lanes.spread = spread;
  if (access.mask != nullptr) {
    const Val rest = evaluate(access.mask, index);
    if (rest.is_vector()) {
      lanes.guard.rest = rest;
    } else {
      lanes.guard = {lanes.guard.whole & rest, [rest, box = lanes.guard.box] { return box() & rest; }};
    }
  }
  const char* verb = op.code == Opcode::Load ? "load" : (op.code == Opcode::Store ? "store" : "atomic");
  const Val site = add_site(op, verb, nest_.id);
  b_.store_early(b_.integer({Kind::I32}, nest_.id), frame_field(offsetof(Frame, nest)));
  b_.store_early(row_of(window, index), b_.offset(rows_, b_.resize(site, Kind::I64) * sizeof(uint64_t)));
  return lanes;
}

// Lanes that are not adjacent may be far from their row's start, so the latest site is named outright.
void Emitter::mark_gather(const Lanes& lanes, const std::function<void()>& access) {
  const bool scattered = lanes.spread || !lanes.step.known || std::abs(*lanes.step.known) > 16;
  const Val field = frame_field(offsetof(Frame, site));
  if (scattered) b_.store(b_.integer({Kind::I32}, std::ssize(info_.sites) - 1), field);
  access();
  if (scattered) b_.store(b_.integer({Kind::I32}, -1), field);
}

Val Emitter::compute_load(const Op& op, const Index& index) {
  const Access access = Access::of(op);
  const Val other = evaluate(access.data, index);
  const Lanes lanes = locate(op, window_of(access), index);
  Val value;
  mark_gather(lanes, [&] { value = load_lanes(lanes, other); });
  return value;
}

// Triton reads a whole tile before it writes one. Doing both a vector at a time gives the same result only if the
// store leaves alone what the load has yet to read.
Val Emitter::is_safe_to_fuse(const Access& load, const Access& store) {
  const Window from = window_of(load);
  const Window to = window_of(store);
  const int64_t size = byte_size(store.data->type.elem);
  const Range read = bytes_of(from, byte_size(load.data->type.elem));
  const Range written = bytes_of(to, size);
  const Val apart = (read.end <= written.begin) | (written.end <= read.begin);
  if (byte_size(load.data->type.elem) != size) return apart;
  return apart |
         coincide(without_unit_axes(from, load.data->type.shape), without_unit_axes(to, store.data->type.shape), size);
}

// If a fused load overlaps the store, the nest writes to scratch instead, and a second one copies that out.
void Emitter::emit_store(const Op& op) {
  const Access access = Access::of(op);
  const Type& type = access.data->type;
  const Window target = window_of(access);
  Val direct = b_.flag(true);
  for (const Op* load : plan_.at(op).loads) direct = direct & is_safe_to_fuse(Access::of(*load), access);
  const bool may_detour = direct.known != 1;
  const int64_t detour_offset = may_detour ? layout_.allocate(type.bytes()) : 0;
  const Window detour = dense_window(scratch_at(detour_offset), type);
  Window window = target;
  window.base = select(direct, target.base, detour.base);
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    window.strides[axis] = select(direct, target.strides[axis], detour.strides[axis]);
  }
  const auto store = [&](const Window& to, const Index& index, const Val& value) {
    const Lanes lanes = locate(op, to, index);
    mark_gather(lanes, [&] { store_lanes(lanes, value); });
  };
  in_nest(op, [&] {
    for_each(type.shape, target.box, lanes_for(op, type.shape),
             [&](const Index& index) { store(window, index, evaluate(access.data, index)); });
  });
  if (!may_detour) return;
  b_.when(invert(direct), Odds::Unlikely, [&] {
    in_nest(op, [&] {
      for_each(type.shape, target.box, lanes_for(op, type.shape, 1),
               [&](const Index& index) { store(target, index, read(detour.base, type, index)); });
    });
  });
  layout_.release(detour_offset);
}

void Emitter::emit_atomic(const Op& op) {
  const Access access = Access::of(op);
  const Type& type = access.data->type;
  in_nest(op, [&] {
    for_each(type.shape, 1, [&](const Index& index) {
      const Val operand = to_memory(evaluate(access.data, index));
      const Val expected = access.expected != nullptr ? to_memory(evaluate(access.expected, index)) : Val{};
      const Lanes lane = locate(op, window_of(access), index);
      const Vals old = b_.branch(
          lane.guard.mask(), Odds::Even,
          [&] { return Vals{update(op.mode<Rmw>(), type.elem, lane.pointer, operand, expected)}; },
          [&] { return Vals{like(operand, 0)}; });
      write(op.result(), index, from_memory(old[0], register_kind(type.elem)));
    });
  });
}

}  // namespace jumar::host
