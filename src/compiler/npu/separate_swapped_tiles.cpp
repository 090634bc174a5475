// The vendor's compiler updates the tiles that a loop carries in place, one after another. It misses that one of them
// may be about to take another's old value, as in `a, b = b, a` under a branch.
#include <algorithm>
#include <unordered_set>

#include "compiler/npu/passes.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

// The values whose storage `tile` may share.
void find_sources(const Value* tile, std::unordered_set<const Value*>& sources) {
  const Op* op = tile->def;
  if (!sources.insert(tile).second || op == nullptr) return;
  if (op->code == Reshape || op->code == Slice) find_sources(op->operands[0], sources);
  if (op->kind() != OpClass::Control) return;
  const auto index = std::ranges::find(op->results, tile) - op->results.begin();
  if (op->code == Loop) find_sources(op->operands[index], sources);
  for (const Block* block : op->blocks) find_sources(block->yielded()[index], sources);
}

void separate(Function& function, Block& body) {
  std::vector<size_t> swapped;
  for (size_t index = 0; index < body.arguments.size(); ++index) {
    if (!body.arguments[index]->type.is_tile()) continue;
    std::unordered_set<const Value*> sources;
    find_sources(body.yielded()[index], sources);
    sources.erase(body.arguments[index]);
    if (std::ranges::any_of(body.arguments, [&](const Value* other) { return sources.contains(other); })) {
      swapped.push_back(index);
    }
  }
  // All are copied aside before any is copied back.
  extend(function, body, [&](Builder& builder, Values& yielded) {
    for (int round = 0; round < 2; ++round) {
      for (const size_t index : swapped) yielded[index] = builder.make(Copy, yielded[index]->type, {yielded[index]});
    }
  });
}

}  // namespace

void separate_swapped_tiles(Function& function) {
  walk(function.body, [&](Op& op) {
    if (op.code == Loop) separate(function, *op.blocks[0]);
  });
}

}  // namespace jumar::npu
