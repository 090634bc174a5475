// Ops with a block that works on elements.
#include "compiler/npu/passes.h"
#include "compiler/npu/printer.h"

namespace jumar::npu {

using namespace ir;
using enum Opcode;

Vals Printer::reduce(const Op& op) {
  const Op* combiner = plain_combiner(op);
  const Type& type = op.results[0]->type;
  if (combiner == nullptr || type.elem == Elem::I1 || combiner->code == MinU || combiner->code == MaxU) {
    return combine_in_turn(op);
  }
  const Val start = out_.fill(out_.constant(type.elem, identity(combiner->code, type.elem).value_or(0)), type.shape);
  const Val left = out_.fresh(Ty::of(type.scalar()));
  const Val right = out_.fresh(left.type);
  Vals results =
      out_.open({start.type}, MlirBuilder::format("linalg.reduce ins({:v}) outs({:v}) dimensions = [{}] ({:v}, {:v})",
                                                  of(op.operands[0]), start, op.attributes[0], left, right));
  out_.yield({out_.arith(arith_name(combiner->code), left, right)}, "linalg.yield");
  out_.close();
  if (type.is_tile()) return results;
  const Val total = out_.extract(results[0], {});
  if (combiner->code != MinNum && combiner->code != MaxNum) return {total};
  // The vector unit lets a NaN win. Starting over in that rare case takes no memory.
  return out_.when(out_.compare("une", total, total), {total}, [&] { return combine_in_turn(op); });
}

Vals Printer::scan(const Op& op) {
  const Op* combiner = plain_combiner(op);
  const Type& type = op.results[0]->type;
  if (combiner == nullptr || (combiner->code != FAdd && combiner->code != FMul && combiner->code != Add)) {
    return combine_in_turn(op);
  }
  const Vals arguments{of(op.operands[0]), out_.constant(Elem::I32, op.attributes[0]), out_.constant(Elem::I1, 0)};
  return out_.call(combiner->code == FMul ? "triton_cumprod" : "triton_cumsum", arguments, {Ty::of(type)});
}

// Walks each line along the axis. A scan stores every partial result, and a reduction the last.
Vals Printer::combine_in_turn(const Op& op) {
  const int64_t axis = op.attributes[0];
  const Shape& shape = op.operands[0]->type.shape;
  const auto count = std::ssize(op.operands);
  std::vector<Reader> readers;
  for (Value* tile : op.operands) readers.push_back(reader(tile));
  const auto elements = [&](const Vals& at) {
    Vals values;
    for (const Reader& read : readers) values.push_back(read(at));
    return values;
  };
  // Gives the line's total, followed by `tiles` with the partial results in them.
  const auto walk_line = [&](Vals at, const Vals& tiles) {
    const auto recorded = [&](Vals totals, const Vals& into) {
      for (size_t index = 0; index < into.size(); ++index) {
        totals.push_back(out_.insert(unpacked(totals[index]), into[index], at));
      }
      return totals;
    };
    const auto step = [&](const Vals& position, const Vals& carried) {
      at[axis] = position[0];
      Vals pair = elements(at);
      pair.insert(pair.begin(), carried.begin(), carried.begin() + count);
      return recorded(inlined(*op.blocks[0], pair), {carried.begin() + count, carried.end()});
    };
    const Vals first = recorded(elements(at), tiles);
    return shape[axis] == 1 ? first : out_.nest({out_.index(1)}, {out_.index(shape[axis])}, first, step);
  };
  if (op.code == Reduce) {
    return tabulate(op.results, [&](Vals at) {
      at.insert(at.begin() + axis, out_.index(0));
      return walk_line(at, {});
    });
  }
  Shape lines = shape;
  lines[axis] = 1;
  Vals tiles;
  for (const Value* result : op.results) tiles.push_back(out_.empty(std::max(result->type.elem, Elem::I8), shape));
  tiles = out_.nest(out_.indices(Shape(shape.size(), 0)), out_.indices(lines), tiles,
                    [&](const Vals& at, const Vals& into) {
                      const Vals walked = walk_line(at, into);
                      return Vals(walked.begin() + count, walked.end());
                    });
  for (size_t index = 0; index < tiles.size(); ++index)
    tiles[index] = packed(tiles[index], op.results[index]->type.elem);
  return tiles;
}

Vals Printer::map(const Op& op) {
  if (op.blocks[0]->arguments.size() != op.operands.size()) {
    throw CompileError("the NPU has no tl.map_elementwise with pack above 1", *op.where);
  }
  std::vector<Reader> readers;
  for (Value* tile : op.operands) readers.push_back(reader(tile));
  return tabulate(op.results, [&](const Vals& at) {
    Vals elements;
    for (const Reader& read : readers) elements.push_back(read(at));
    return inlined(*op.blocks[0], elements);
  });
}

}  // namespace jumar::npu
