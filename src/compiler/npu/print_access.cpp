// An access is a loop over the leading axes along which its offsets or its mask vary, around a copy of the box of the
// other axes. The copy runs only where the mask holds, so memory that is masked off is never touched.
#include <algorithm>
#include <map>
#include <utility>

#include "compiler/npu/passes.h"
#include "compiler/npu/printer.h"

namespace jumar::npu {

using namespace ir;
using enum Opcode;

namespace {

// Tells the vendor's compiler that a loop is one gather or scatter, which belongs on the vector core.
constexpr std::string_view kPiecewise = "{ExtractedLoadOrStore}";

const std::map<Rmw, Opcode> kUpdates{{Rmw::And, And},   {Rmw::Or, Or},     {Rmw::Xor, Xor},
                                     {Rmw::Add, Add},   {Rmw::Max, MaxS},  {Rmw::Min, MinS},
                                     {Rmw::MaxU, MaxU}, {Rmw::MinU, MinU}, {Rmw::FAdd, FAdd}};

// What the copy engine can do to global memory by itself; empty for the rest.
std::string_view native_atomic(const Op& op) {
  const Elem elem = Access::of(op).data->type.elem;
  const auto kind = op.mode<Rmw>();
  if (elem == Elem::I64 || elem == Elem::I1) return {};
  if (kind == Rmw::Add || kind == Rmw::FAdd) return "add";
  return kind == Rmw::Max ? "max" : kind == Rmw::Min ? "min" : "";
}

// Whether each copy starts on a block of 32 bytes in the tile. The vendor's atomic store does nothing otherwise.
bool starts_aligned(const Access& access, size_t depth) {
  const Type& type = access.data->type;
  const Shape strides = dense_strides(type.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const bool moves = type.shape[axis] > 1 && (axis < depth || constant_bits(access.axes[axis].begin) != 0);
    if (moves && strides[axis] * byte_size(type.elem) % 32 != 0) return false;
  }
  return true;
}

bool is_by_element(const Access& access, size_t depth) {
  const Shape& shape = access.data->type.shape;
  return shape.empty() || (depth > 0 && std::cmp_greater(depth, innermost_axis(shape)));
}

}  // namespace

size_t loop_depth(const Access& access) {
  const Shape& shape = access.data->type.shape;
  int depth = 0;
  const auto varies = [&](const Value* tile) {
    depth = std::max(depth, innermost_axis((tile->is(Broadcast) ? tile->operand(0) : tile)->type.shape) + 1);
  };
  if (access.mask != nullptr) varies(access.mask);
  for (const Access::Term& term : access.terms) varies(term.offsets);
  for (int axis = depth; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1 && constant_bits(access.axes[axis].stride).value_or(1) <= 0) depth = axis + 1;
  }
  return depth;
}

// The part of an access that one copy moves.
struct Printer::Run {
  Window window;  // in the tile
  Val memory;
};

Val Printer::memory(Value* base, const Val& offset, const Vals& sizes, const Vals& strides) {
  if (!base->is(Bitcast)) {
    Val start = base->is(AddPtr) ? out_.arith("addi", out_.to_index(of(base->operand(1))), offset) : offset;
    // A constant offset may not be negative, so it gets a zero added that is known only at run time.
    if (start.known.value_or(0) < 0)
      start = out_.arith("addi", start, out_.to_index(out_.arith("shrui", grid_[0], out_.constant(Elem::I32, 31))));
    return out_.view(of(base->is(AddPtr) ? base->operand(0) : base), start, sizes, strides);
  }
  const Ty type = Ty::of(base->type);
  const Val bytes = out_.from_index(out_.arith("muli", offset, out_.index(byte_size(type.elem))), Elem::I64);
  Val span = out_.index(0);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    span = out_.arith("addi", span, out_.arith("muli", sizes[axis], strides[axis]));
  }
  const Val address = out_.arith("addi", of(base->operand(0)), bytes);
  const Val pointer = out_.op(type, "hivm.hir.pointer_cast({}) [{}] : {}", address, span, type.text());
  out_.effect("annotation.mark {0} {{address_space = #hivm.address_space<gm>}} : {0:t}", pointer);
  return out_.view(pointer, out_.index(0), sizes, strides);
}

Window Printer::box(const Access& access) {
  Window window;
  for (const Access::Axis& axis : access.axes) {
    window.offsets.push_back(out_.to_index(of(axis.begin)));
    window.sizes.push_back(out_.arith("subi", out_.to_index(of(axis.end)), window.offsets.back()));
  }
  return window;
}

Vals Printer::each_run(const Access& access, size_t depth, const Vals& initial, const RunBody& body) {
  const Shape& shape = access.data->type.shape;
  const bool by_element = depth == shape.size();
  const Window whole = box(access);
  const Reader mask = access.mask != nullptr ? reader(access.mask) : nullptr;
  std::vector<Reader> terms;
  for (const Access::Term& term : access.terms) terms.push_back(reader(term.offsets));
  Vals strides;
  Vals ends;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides.push_back(out_.to_index(of(access.axes[axis].stride)));
    if (axis < depth) ends.push_back(out_.to_index(of(access.axes[axis].end)));
  }
  // An axis of one element may have any stride. It gets that of dense storage, which the vendor's compiler can merge.
  Vals steps = strides;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (axis >= depth && shape[axis] > 1) continue;
    const bool last = axis + 1 == shape.size();
    steps[axis] =
        last ? out_.index(1) : out_.arith("muli", steps[axis + 1], out_.index(axis + 1 < depth ? 1 : shape[axis + 1]));
  }
  const auto visit = [&](const Vals& counters, const Vals& carried) {
    Run run{whole};
    std::ranges::copy(counters, run.window.offsets.begin());
    std::fill_n(run.window.sizes.begin(), depth, out_.index(1));
    const Vals& at = run.window.offsets;
    return out_.when(mask ? mask(at) : out_.constant(Elem::I1, 1), carried, [&] {
      Val offset = out_.index(0);
      const auto advance = [&](const Val& count, const Val& step) {
        offset = out_.arith("addi", offset, out_.arith("muli", count, step));
      };
      for (size_t axis = 0; axis < at.size(); ++axis) advance(at[axis], strides[axis]);
      for (size_t term = 0; term < terms.size(); ++term) {
        const Val count = terms[term](at);
        advance(out_.to_index(unpacked(count)), out_.index(access.terms[term].scale));
      }
      const Vals one{out_.index(1)};
      run.memory = memory(access.base, offset, by_element ? one : run.window.sizes, by_element ? one : steps);
      return body(run, carried);
    });
  };
  const Vals begins(whole.offsets.begin(), whole.offsets.begin() + static_cast<int64_t>(depth));
  return out_.nest(begins, ends, initial, visit, kPiecewise);
}

// Reads one element past the scalar unit's cache, which sees no other core's writes.
Val Printer::fetch(const Val& memory) {
  const Val buffer = out_.allocate(memory.type.elem, {1});
  out_.copy(memory, buffer);
  return out_.extract(out_.to_tensor(buffer), {out_.index(0)});
}

// A scalar goes through the copy engine too: the scalar unit would write back a whole cache line.
void Printer::write(const Val& tile, const Val& memory, std::string_view atomic_kind) {
  if (tile.type.kind == Ty::Scalar) {
    write(out_.insert(tile, out_.empty(tile.type.elem, {1}), {out_.index(0)}), memory, atomic_kind);
  } else if (atomic_kind.empty()) {
    out_.effect("bufferization.materialize_in_destination {0} in writable {1} : ({0:t}, {1:t}) -> ()", tile, memory);
  } else {
    out_.effect("hivm.hir.store ins({:v}) outs({:v}) atomic = <{}>", tile, memory, atomic_kind);
  }
}

Val Printer::load(const Op& op) {
  const Access access = Access::of(op);
  const Type& type = op.result()->type;
  const size_t depth = loop_depth(access);
  if (!is_by_element(access, depth)) return packed(load_rows(access, depth), type.elem);
  const Val other = unpacked(of(uniform_scalar(access.data)));
  const auto read = [&](const Run& run, const Vals& carried) {
    const Val value = op.mode<Order>() == Order::Plain
                          ? out_.op(other.type, "memref.load {0}[{1}] : {0:t}", run.memory, out_.index(0))
                          : fetch(run.memory);
    return Vals{type.is_tile() ? out_.insert(value, carried[0], run.window.offsets) : value};
  };
  Val initial = other;
  if (type.is_tile()) {
    const bool all_read = access.mask == nullptr && std::ranges::equal(access.axes, type.shape, is_whole);
    initial = all_read ? out_.empty(other.type.elem, type.shape) : out_.fill(other, type.shape);
  }
  return packed(each_run(access, type.shape.size(), {initial}, read)[0], type.elem);
}

Val Printer::load_rows(const Access& access, size_t depth) {
  const Shape& shape = access.data->type.shape;
  const Val other = unpacked(of(uniform_scalar(access.data)));
  const Val buffer = out_.allocate(other.type.elem, shape);
  Val partial = out_.constant(Elem::I1, access.mask != nullptr ? 1 : 0);
  const Window whole = box(access);
  for (size_t axis = 0; axis < shape.size() && partial.known != 1; ++axis) {
    if (is_whole(access.axes[axis], shape[axis])) continue;
    const Val cut = out_.compare("slt", whole.sizes[axis], out_.index(shape[axis]));
    partial = partial.known ? cut : out_.arith("ori", partial, cut);
  }
  const auto pad = [&] {
    out_.effect("linalg.fill ins({:v}) outs({:v})", other, buffer);
    return Vals{};
  };
  out_.when(partial, {}, pad, "{hivm.unlikely_condition}");
  each_run(access, depth, {}, [&](const Run& run, const Vals& none) {
    out_.copy(run.memory, out_.subview(buffer, run.window));
    return none;
  });
  return out_.to_tensor(buffer);
}

void Printer::store(const Op& op, std::string_view atomic_kind) {
  const Access access = Access::of(op);
  const size_t depth = loop_depth(access);
  const bool by_element = is_by_element(access, depth) || (!atomic_kind.empty() && !starts_aligned(access, depth));
  const Reader elements = by_element ? reader(access.data) : nullptr;
  const Val tile = by_element ? Val{} : unpacked(of(access.data));
  each_run(access, by_element ? access.axes.size() : depth, {}, [&](const Run& run, const Vals& none) {
    write(by_element ? unpacked(elements(run.window.offsets)) : out_.slice(tile, run.window), run.memory, atomic_kind);
    return none;
  });
}

bool Printer::needs_lock(const Op& op) {
  return op.code == Atomic && (!op.results.empty() || native_atomic(op).empty());
}

// Under the lock, element by element, since two may share an address.
Vals Printer::atomic(const Op& op) {
  const std::string_view native = native_atomic(op);
  if (!needs_lock(op)) {
    store(op, native);
    return {};
  }
  const Access access = Access::of(op);
  const Type& type = access.data->type;
  if (type.elem == Elem::I1) throw CompileError("the NPU has no atomics on bool", *op.where);
  const auto kind = op.mode<Rmw>();
  const Reader data = reader(access.data);
  const Reader expected = kind == Rmw::CompareAndSwap ? reader(access.expected) : nullptr;
  const auto bits = [&](const Val& value) {
    if (!is_float(type.elem)) return value;
    return out_.cast("bitcast", value,
                     type.elem == Elem::F32      ? Elem::I32
                     : byte_size(type.elem) == 2 ? Elem::I16
                                                 : Elem::I8);
  };
  const auto update = [&](const Run& run, const Vals& carried) {
    const Vals& at = run.window.offsets;
    const Val old = fetch(run.memory);
    const Val given = data(at);
    out_.when(expected ? out_.compare("eq", bits(old), bits(expected(at))) : out_.constant(Elem::I1, 1), {}, [&] {
      const bool computed = native.empty() && kUpdates.contains(kind);
      write(computed ? out_.arith(arith_name(kUpdates.at(kind)), old, given) : given, run.memory, native);
      return Vals{};
    });
    drain_pipes();
    if (carried.empty()) return carried;
    return Vals{type.is_tile() ? out_.insert(old, carried[0], at) : old};
  };
  const Val zero = out_.constant(type.elem, 0);
  const Vals initial = op.results.empty() ? Vals{} : Vals{type.is_tile() ? out_.fill(zero, type.shape) : zero};
  return each_run(access, type.shape.size(), initial, update);
}

}  // namespace jumar::npu
