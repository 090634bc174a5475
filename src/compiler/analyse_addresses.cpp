#include "compiler/affine.h"
#include "compiler/passes.h"

namespace jumar::compiler {
namespace {

using namespace ir;

bool analyse(Builder& builder, Op& op) {
  if (!is_access(op)) return false;
  Access access = Access::of(op);
  const Shape shape = access.base->type.shape;
  if (shape.empty()) return false;
  AffineAnalysis analysis(builder);
  const Affine address = analysis.affine(access.base);
  Box box = analysis.box(access.mask, shape);
  for (Value* exact : box.exact) {
    builder.add(Opcode::Assert, {exact})->text = "a 32-bit index in this mask overflows inside the tile; use tl.int64";
  }
  box.end[0] = builder.select(box.enabled, box.end[0], builder.index(0));
  access.base = address.base;
  access.terms = address.terms;
  access.mask = box.rest;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Value* end = box.end[axis];
    Value* begin =
        constant_bits(box.begin[axis]) == 0 ? box.begin[axis] : builder.binary(Opcode::MinS, box.begin[axis], end);
    access.axes.push_back({address.strides[axis], begin, end});
  }
  access.write_to(op);
  return false;
}

}  // namespace

void analyse_addresses(Function& function) { rewrite(function, function.body, analyse); }

}  // namespace jumar::compiler
