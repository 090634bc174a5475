// The vendor's compiler gives a tile that a loop carries one buffer, for its first value, its next and its last. It
// overwrites that buffer while it is still needed if the next value is another variable's old one (`a, b = b, a` under
// a branch), if it is the same in every trip, or if it is inserted into the old one.
#include <algorithm>
#include <unordered_set>

#include "compiler/npu/passes.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

using ValueSet = std::unordered_set<const Value*>;

// The values whose storage `tile` may share.
void find_sources(const Value* tile, ValueSet& sources) {
  const Op* op = tile->def;
  if (!sources.insert(tile).second || op == nullptr) return;
  if (op->code == Reshape || op->code == Slice) find_sources(op->operands[0], sources);
  if (op->kind() != OpClass::Control) return;
  const auto index = std::ranges::find(op->results, tile) - op->results.begin();
  if (op->code == Loop) find_sources(op->operands[index], sources);
  for (const Block* block : op->blocks) find_sources(block->yielded()[index], sources);
}

// The values that cannot be lifted out of the loop.
ValueSet varying_in(const Block& body) {
  ValueSet varying(body.arguments.begin(), body.arguments.end());
  walk(body, [&](const Op& op) {
    const auto varies = [&](const Value* value) { return varying.contains(value); };
    if (op.kind() < OpClass::Read && std::ranges::none_of(op.operands, varies)) return;
    varying.insert(op.results.begin(), op.results.end());
    for (const Block* block : op.blocks) varying.insert(block->arguments.begin(), block->arguments.end());
  });
  return varying;
}

void copy_before_inserting(Function& function, Block& body) {
  ValueSet seen;
  ValueSet shared;
  walk(body, [&](const Op& op) {
    for (const Value* operand : op.operands) (seen.contains(operand) ? shared : seen).insert(operand);
  });
  rewrite(function, body, [&](Builder& builder, Op& op) {
    if (op.code == Insert && op.operands[0]->argument_of == &body && shared.contains(op.operands[0])) {
      op.operands[0] = builder.make(Copy, op.result()->type, {op.operands[0]});
    }
    return false;
  });
}

void copy_before_yielding(Function& function, Block& body) {
  const ValueSet varying = varying_in(body);
  std::vector<size_t> at_risk;
  for (size_t index = 0; index < body.arguments.size(); ++index) {
    if (!body.arguments[index]->type.is_tile()) continue;
    ValueSet sources;
    find_sources(body.yielded()[index], sources);
    sources.erase(body.arguments[index]);
    const auto is_foreign = [&](const Value* tile) { return tile->argument_of == &body || !varying.contains(tile); };
    if (std::ranges::any_of(sources, is_foreign)) at_risk.push_back(index);
  }
  // All are copied aside before any is copied into its variable.
  extend(function, body, [&](Builder& builder, Values& next) {
    for (const size_t index : at_risk) next[index] = builder.make(Copy, next[index]->type, {next[index]});
    for (const size_t index : at_risk) {
      next[index] = builder.make(Copy, next[index]->type, {next[index], body.arguments[index]});
    }
  });
}

}  // namespace

void separate_carried_tiles(Function& function) {
  walk(function.body, [&](Op& op) {
    if (op.code != Loop) return;
    copy_before_inserting(function, *op.blocks[0]);
    copy_before_yielding(function, *op.blocks[0]);
  });
}

}  // namespace jumar::npu
