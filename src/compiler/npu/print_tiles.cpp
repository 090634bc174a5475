// Ops that move, pick and multiply whole tiles.
#include <algorithm>

#include "compiler/npu/printer.h"

namespace jumar::npu {

using namespace ir;
using enum Opcode;

namespace {

bool is_last_axis(const Op& op) { return op.attributes[0] == op.result()->type.rank() - 1; }
bool is_half_or_float(Elem elem) { return elem == Elem::F16 || elem == Elem::F32; }

}  // namespace

Val Printer::unpacked(const Val& value) {
  return value.type.elem == Elem::I1 ? out_.cast("extui", value, Elem::I8) : value;
}

Val Printer::packed(const Val& value, Elem elem) {
  if (elem != Elem::I1) return value;
  const Val zero = out_.constant(Elem::I8, 0);
  return out_.compare("ne", value, value.type.kind == Ty::Tensor ? out_.fill(zero, value.type.shape) : zero);
}

Printer::Reader Printer::reader(Value* tile) {
  if (tile->is(Broadcast)) tile = tile->operand(0);
  const Elem elem = tile->type.elem;
  if (!tile->type.is_tile()) return [scalar = of(tile)](const Vals& /*at*/) { return scalar; };
  if (tile->is(Iota)) return [this, elem](const Vals& at) { return out_.from_index(at[0], elem); };
  return [this, elem, source = unpacked(of(tile))](Vals at) {
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (source.type.shape[axis] == 1) at[axis] = out_.index(0);
    }
    return packed(out_.extract(source, at), elem);
  };
}

Vals Printer::tabulate(const Values& tiles, const std::function<Vals(const Vals&)>& elements) {
  const Shape& shape = tiles[0]->type.shape;
  if (shape.empty()) return elements({});
  Vals made;
  for (const Value* tile : tiles) made.push_back(out_.empty(std::max(tile->type.elem, Elem::I8), shape));
  made = out_.nest(out_.indices(Shape(shape.size(), 0)), out_.indices(shape), made, [&](const Vals& at, Vals carried) {
    const Vals values = elements(at);
    for (size_t index = 0; index < carried.size(); ++index) {
      carried[index] = out_.insert(unpacked(values[index]), carried[index], at);
    }
    return carried;
  });
  for (size_t index = 0; index < made.size(); ++index) made[index] = packed(made[index], tiles[index]->type.elem);
  return made;
}

Val Printer::clamped_index(const Val& integer, int64_t last) {
  if (integer.known) return out_.index(std::clamp<int64_t>(*integer.known, 0, last));
  if (last == 0) return out_.index(0);
  return out_.arith("minsi", out_.arith("maxsi", out_.to_index(integer), out_.index(0)), out_.index(last));
}

Val Printer::tile_op(const Op& op) {
  const Type& type = op.result()->type;
  switch (op.code) {
    case Iota: {
      const Val room = out_.empty(type.elem, type.shape);
      const std::string head = MlirBuilder::format(
          R"(linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}} outs({:v}))",
          room);
      const Vals results = out_.open({room.type}, head);
      out_.label({out_.fresh(Ty::of(type.scalar()))});
      out_.yield({out_.from_index(out_.op({Ty::Index}, "linalg.index 0 : index"), type.elem)}, "linalg.yield");
      out_.close("-> " + room.type.text());
      return results[0];
    }
    case Broadcast: {
      const Val& source = of(op.operands[0]);
      if (source.type.kind == Ty::Tensor && op.operands[0]->type.count() > 1) return out_.broadcast(source, type.shape);
      const Val scalar = reader(op.operands[0])(out_.indices(Shape(source.type.shape.size(), 0)));
      return scalar.known ? out_.fill(scalar, type.shape) : packed(out_.fill(unpacked(scalar), type.shape), type.elem);
    }

    case Reshape:
      if (without_unit_axes(type.shape) == without_unit_axes(op.operands[0]->type.shape)) {
        return out_.reshape(of(op.operands[0]), type.shape);
      }
      return packed(out_.reshape(unpacked(of(op.operands[0])), type.shape), type.elem);
    case Element: {
      Vals at;
      for (const int64_t extent : op.operands[0]->type.shape) {
        at.push_back(clamped_index(of(op.operands[1 + at.size()]), extent - 1));
      }
      return reader(op.operands[0])(at);
    }
    case Flip:
    case Gather:
      return gathered(op);
    case Histogram:
      return histogram(op);
    case Sort:
      return sorted(op);
    case Dot:
      return dot(op);
    default:
      return packed(moved(op, unpacked(of(op.operands[0]))), type.elem);
  }
}

Val Printer::moved(const Op& op, const Val& tile) {
  const Shape& shape = op.result()->type.shape;
  if (op.code == Copy) {
    return op.operands.size() > 1 ? out_.duplicate(tile, unpacked(of(op.operands[1]))) : out_.duplicate(tile);
  }
  if (op.code == Transpose) {
    const Val room = out_.empty(tile.type.elem, shape);
    return out_.op(room.type, "linalg.transpose ins({:v}) outs({:v}) permutation = [{}]", tile, room,
                   listed(op.attributes));
  }
  if (op.code == Join) {
    Shape half = shape;
    half.back() = 1;
    Val pairs = out_.empty(tile.type.elem, shape);
    for (const int64_t side : {0, 1}) {
      Window window{out_.indices(Shape(shape.size(), 0)), out_.indices(half)};
      window.offsets.back() = out_.index(side);
      const Val part = side == 0 ? tile : unpacked(of(op.operands[1]));
      pairs = part.type.kind == Ty::Tensor ? out_.insert_slice(out_.reshape(part, half), pairs, window)
                                           : out_.insert(part, pairs, window.offsets);
    }
    return pairs;
  }
  const bool inserts = op.code == Insert;
  Window window{{}, out_.indices(inserts ? op.operands[1]->type.shape : shape), op.attributes};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    window.offsets.push_back(out_.to_index(of(op.operands[axis + (inserts ? 2 : 1)])));
  }
  return inserts ? out_.insert_slice(unpacked(of(op.operands[1])), tile, window) : out_.slice(tile, window);
}

Val Printer::gathered(const Op& op) {
  const int64_t axis = op.attributes[0];
  const Type& type = op.result()->type;
  const int64_t last = op.operands[0]->type.shape[axis] - 1;
  if (op.code == Gather && is_last_axis(op) && is_half_or_float(type.elem) && op.operands[1]->type.elem == Elem::I32) {
    const Vals arguments{of(op.operands[0]), of(op.operands[1]), out_.constant(Elem::I32, axis)};
    return out_.call("triton_gather", arguments, {Ty::of(type)})[0];
  }
  const Reader source = reader(op.operands[0]);
  const Reader indices = op.code == Gather ? reader(op.operands[1]) : nullptr;
  return tabulate(op.results, [&](Vals at) {
    at[axis] = indices ? clamped_index(indices(at), last) : out_.arith("subi", out_.index(last), at[axis]);
    return Vals{source(at)};
  })[0];
}

Val Printer::histogram(const Op& op) {
  const Type& type = op.result()->type;
  const Shape& shape = op.operands[0]->type.shape;
  const Reader values = reader(op.operands[0]);
  const Val zeros = out_.fill(out_.constant(type.elem, 0), type.shape);
  const auto count = [&](const Vals& at, const Vals& bins) {
    const Val value = values(at);
    const Val bin = clamped_index(value, type.count() - 1);
    const Val inside = out_.cast("extui", out_.compare("eq", bin, out_.to_index(value)), type.elem);
    return Vals{out_.insert(out_.arith("addi", out_.extract(bins[0], {bin}), inside), bins[0], {bin})};
  };
  return out_.nest(out_.indices(Shape(shape.size(), 0)), out_.indices(shape), {zeros}, count)[0];
}

// The vector unit sorts floats along the last axis. Otherwise each element goes where those before it end.
Val Printer::sorted(const Op& op) {
  const Type& type = op.result()->type;
  const int64_t axis = op.attributes[0];
  const bool descending = op.attributes[1] != 0;
  if (is_float(type.elem)) {
    if (!is_last_axis(op)) throw CompileError("the NPU sorts floats only along the last axis", *op.where);
    const bool widened = !is_half_or_float(type.elem);
    const Val tile = widened ? out_.cast("extf", of(op.operands[0]), Elem::F32) : of(op.operands[0]);
    const Vals arguments{tile, out_.constant(Elem::I64, axis), out_.constant(Elem::I1, op.attributes[1])};
    const Val result = out_.call("triton_sort", arguments, {tile.type})[0];
    return widened ? out_.cast("truncf", result, type.elem) : result;
  }
  const std::string precedes = std::string(op.attributes[2] != 0 ? "u" : "s") + (descending ? "gt" : "lt");
  const Val tile = unpacked(of(op.operands[0]));
  const auto place = [&](Vals at, const Vals& result) {
    const Val value = out_.extract(tile, at);
    const Val position = at[axis];
    const auto count = [&](const Vals& other, const Vals& rank) {
      at[axis] = other[0];
      const Val peer = out_.extract(tile, at);
      const Val tie = out_.arith("andi", out_.compare("eq", peer, value), out_.compare("slt", other[0], position));
      const Val before = out_.arith("ori", out_.compare(precedes, peer, value), tie);
      return Vals{out_.arith("addi", rank[0], out_.select(before, out_.index(1), out_.index(0)))};
    };
    at[axis] = out_.nest({out_.index(0)}, {out_.index(type.shape[axis])}, {out_.index(0)}, count)[0];
    return Vals{out_.insert(value, result[0], at)};
  };
  const Vals room{out_.empty(tile.type.elem, type.shape)};
  return packed(out_.nest(out_.indices(Shape(type.rank(), 0)), out_.indices(type.shape), room, place)[0], type.elem);
}

Val Printer::dot(const Op& op) {
  const Vals in = of(op.operands);
  if (in[0].type.shape.size() > 3) throw CompileError("the NPU has no tl.dot of more than three axes", *op.where);
  return out_.op(in[2].type, R"(linalg.{0}matmul {{input_precision = "ieee"}} ins({1:v}) outs({2:v}) -> {2:t})",
                 in[0].type.shape.size() == 3 ? "batch_" : "", Vals{in[0], in[1]}, in[2]);
}

}  // namespace jumar::npu
