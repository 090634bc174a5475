#include "compiler/affine.h"
#include "compiler/passes.h"

namespace jumar::compiler {
namespace {

using namespace ir;

// What is found about a tile holds for the rest of its block.
struct BlockAnalysis {
  explicit BlockAnalysis(const Builder& at_end) : builder(at_end) {}
  Builder builder;
  AffineAnalysis analysis{builder};
};

void analyse(Builder& builder, AffineAnalysis& analysis, Op& op) {
  Access access = Access::of(op);
  const Shape shape = access.base->type.shape;
  if (shape.empty()) return;
  const Affine address = analysis.affine(access.base);
  Box box = analysis.box(access.mask, shape);
  for (Value* exact : box.exact) {
    Value* harmless = builder.select(box.enabled, exact, builder.constant(exact->type, 1));
    builder.add(Opcode::Assert, {harmless}, {}, {1})->text =
        "a 32-bit index in this mask overflows inside the tile; use tl.int64";
  }
  box.end[0] = builder.select(box.enabled, box.end[0], builder.index(0));
  access.base = analysis.base_for(address, box.begin);
  access.terms = address.terms;
  access.mask = box.rest;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Value* end = box.end[axis];
    Value* begin =
        constant_bits(box.begin[axis]) == 0 ? box.begin[axis] : builder.binary(Opcode::MinS, box.begin[axis], end);
    access.axes.push_back({address.strides[axis], begin, end});
  }
  access.write_to(op);
}

}  // namespace

void analyse_addresses(Function& function) {
  std::unordered_map<const Block*, BlockAnalysis> blocks;
  rewrite(function, function.body, [&](Builder& builder, Op& op) {
    if (!is_access(op)) return false;
    BlockAnalysis& block = blocks.try_emplace(op.parent, builder).first->second;
    block.builder.set_location(op.where);
    analyse(builder, block.analysis, op);
    return false;
  });
}

}  // namespace jumar::compiler
