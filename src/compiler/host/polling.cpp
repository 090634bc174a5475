#include "compiler/host/polling.h"

#include <algorithm>
#include <unordered_set>

namespace jumar::host {

using namespace ir;

namespace {

bool is_inside(const Value* value, const Op& loop) {
  const Block* block = value->block();
  while (block->owner != nullptr && block->owner != &loop) block = block->owner->parent;
  return block->owner == &loop;
}

// Calls `visit` on each value of the loop that `start` is computed from, in this iteration or an earlier one.
void trace(const Value* start, const Op& loop, const std::function<void(const Value*)>& visit) {
  std::unordered_set<const Value*> seen;
  for (std::vector<const Value*> work{start}; !work.empty();) {
    const Value* value = work.back();
    work.pop_back();
    if (value == nullptr || !is_inside(value, loop) || !seen.insert(value).second) continue;
    visit(value);
    const Op* op = value->def != nullptr ? value->def : value->argument_of->owner;
    if (op == &loop) {
      const Values& arguments = value->argument_of->arguments;
      work.push_back(value->argument_of->yielded()[std::ranges::find(arguments, value) - arguments.begin()]);
      continue;
    }
    work.insert(work.end(), op->operands.begin(), op->operands.end());
    for (const Block* block : op->blocks) work.insert(work.end(), block->yielded().begin(), block->yielded().end());
  }
}

bool listens(const Op& op, const Op& loop) {
  if (op.code == Opcode::Atomic || op.code == Opcode::Call) return true;
  if (op.code != Opcode::Load) return false;
  // A plain load counts if it reads the same place each time.
  bool moves = false;
  for (const Value* operand : op.operands) {
    trace(operand, loop, [&](const Value* value) { moves = moves || value->argument_of == loop.blocks[0]; });
  }
  return has_effect(op) || !moves;
}

const Op* read_behind(const Value* start, const Op& loop) {
  const Op* read = nullptr;
  trace(start, loop, [&](const Value* value) {
    if (read == nullptr && value->def != nullptr && listens(*value->def, loop)) read = value->def;
  });
  return read;
}

}  // namespace

std::optional<Polling> find_polling(const Op& loop) {
  if (loop.attributes[0] != 0) return std::nullopt;
  const Value* condition = (*std::ranges::find(loop.blocks[0]->ops, Opcode::While, &Op::code))->operands[0];
  const Op* read = read_behind(condition, loop);
  if (read == nullptr) return std::nullopt;
  Polling polling{read};
  trace(condition, loop, [&](const Value* value) {
    if (value->argument_of == loop.blocks[0] && !value->type.is_tile()) polling.state.push_back(value);
  });
  if (condition->is(Opcode::Compare) || condition->is(Opcode::FCompare)) {
    const size_t side = read_behind(condition->operand(0), loop) != nullptr ? 0 : 1;
    polling.seen = condition->operand(side);
    polling.wanted = condition->operand(1 - side);
  } else if (read->parent == loop.blocks[0] && !read->result()->type.is_tile()) {
    polling.seen = read->result();
  }
  return polling;
}

}  // namespace jumar::host
