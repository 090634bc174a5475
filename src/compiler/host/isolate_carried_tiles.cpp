#include <algorithm>

#include "compiler/host/passes.h"
#include "ir/builder.h"

namespace jumar::host {

using namespace ir;

namespace {

// These results have storage anyway, so they can be put in place without a copy.
bool can_be_placed(const Value* tile, const Op& yield) {
  const bool stored =
      tile->is(Opcode::Dot) || tile->is(Opcode::Insert) || tile->is(Opcode::Loop) || tile->is(Opcode::If);
  return stored && tile->block() == yield.parent && std::ranges::count(yield.operands, tile) == 1;
}

bool isolate(Builder& builder, Op& op) {
  const Op* owner = op.parent->owner;
  const bool leaves = op.code == Opcode::Yield && owner != nullptr && owner->kind() == OpClass::Control;
  if (!leaves && op.code != Opcode::Loop) return false;
  Values operands = op.operands;
  for (Value*& tile : operands) {
    if (tile->type.is_tile() && !(leaves && can_be_placed(tile, op))) {
      tile = builder.add(Opcode::Copy, {tile}, {tile->type})->result();
    }
  }
  op.operands = operands;
  return false;
}

}  // namespace

void isolate_carried_tiles(Function& function) { rewrite(function, function.body, isolate); }

}  // namespace jumar::host
