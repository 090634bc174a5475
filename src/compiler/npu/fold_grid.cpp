// A launch has at most 65,535 blocks. Block b of n runs the programs b, b + n, ..., numbered with x fastest.
#include <utility>

#include "compiler/npu/passes.h"
#include "ir/builder.h"

namespace jumar::npu {

using namespace ir;
using enum Opcode;

void fold_grid(Function& function) {
  std::vector<Op*> queries;
  walk(function.body, [&](Op& op) {
    if (op.code == ProgramId || op.code == NumPrograms) queries.push_back(&op);
    if (op.code == Call && op.text.find("barrier") != std::string::npos) {
      throw CompileError("a barrier joins all programs, so the grid cannot exceed 65,535", *op.where);
    }
  });
  std::vector<Op*> program = std::exchange(function.body.ops, {});
  program.pop_back();

  Builder outer(function, function.body, &function.where);
  const Type narrow{Elem::I32};
  const Type wide{Elem::I64};
  Values sizes;
  Value* total = outer.index(1);
  for (int axis = 0; axis < 3; ++axis) {
    sizes.push_back(function.add_argument(&function.body, narrow));
    total = outer.binary(Mul, total, outer.convert(sizes.back(), Elem::I64));
  }
  Value* first = outer.convert(outer.make(ProgramId, narrow, {}, {0}), Elem::I64);
  Value* blocks = outer.convert(outer.make(NumPrograms, narrow, {}, {0}), Elem::I64);
  Op* loop = outer.add(Loop, {first}, {wide}, {1});
  outer.add(Yield, {});

  Builder body = outer.open(loop);
  Value* number = function.add_argument(loop->blocks[0], wide);
  body.add(While, {body.compare(Predicate::Lt, number, total)});
  Values ids;
  Value* rest = number;
  for (Value* size : sizes) {
    ids.push_back(body.convert(body.binary(RemS, rest, body.convert(size, Elem::I64)), Elem::I32));
    rest = body.binary(DivS, rest, body.convert(size, Elem::I64));
  }
  for (Op* op : program) body.append(op);
  body.add(Yield, {body.binary(Add, number, blocks)});
  for (const Op* query : queries) {
    query->result()->replacement = (query->code == ProgramId ? ids : sizes).at(query->attributes[0]);
  }
}

}  // namespace jumar::npu
