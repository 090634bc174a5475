// Triton-Ascend needs more on-chip memory than we do for two things. This pass spends it too, so that the vendor's
// compiler can judge whether the kernel would fit there. Its result touches masked-off memory, and must never run.
#include <utility>

#include "compiler/affine.h"
#include "compiler/npu/passes.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

// A choice by a box is a slice of one tile put into the other. The bounds become more operands of the Select.
bool choose_by_slices(Builder& builder, Op& op) {
  const Type& type = op.result()->type;
  if (!type.is_tile() || !is_float(type.elem) || uniform_scalar(op.operands[0]) != nullptr) return false;
  const compiler::Box box = compiler::AffineAnalysis(builder).box(op.operands[0], type.shape);
  if (box.rest != nullptr) return false;
  op.operands.insert(op.operands.end(), box.end.begin(), box.end.end());
  return true;
}

// Under a mask that is no box, it reads the whole tile and selects; and stores by reading, selecting and writing.
bool access_whole_tile(Builder& builder, Op& op) {
  Access access = Access::of(op);
  if (access.mask == nullptr || access.axes.empty()) return false;
  Value* mask = std::exchange(access.mask, nullptr);
  Value* data = std::exchange(access.data, builder.constant(access.data->type, 0));
  Op* load = builder.add(Load, {}, {data->type}, {0});
  access.write_to(*load);
  if (op.code == Load) {
    op.result()->replacement = builder.select(mask, load->result(), data);
  } else {
    access.data = builder.select(mask, data, load->result());
    access.write_to(op);
  }
  return true;
}

}  // namespace

bool imitate_triton_ascend(Function& function, const Chip& chip) {
  bool differs = false;
  rewrite(function, function.body, [&](Builder& builder, Op& op) {
    if (op.code == Load || op.code == Store) differs |= access_whole_tile(builder, op);
    // On the 910B, our select takes no less than its slices.
    if (op.code == Select && chip.is_950) differs |= choose_by_slices(builder, op);
    return op.code == Load && op.result()->replacement != nullptr;
  });
  return differs;
}

}  // namespace jumar::npu
