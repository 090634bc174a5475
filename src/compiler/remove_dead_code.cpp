// Marks what effects depend on, through branches and around loops, and drops the rest.
#include <algorithm>
#include <unordered_set>

#include "compiler/passes.h"

namespace jumar::compiler {
namespace {

using namespace ir;

bool carries_values(const Op& op) { return op.code == Opcode::If || op.code == Opcode::Loop; }

class Liveness {
 public:
  explicit Liveness(const Function& function) : values_(function.value_count()) {
    walk(function.body, [&](const Op& op) {
      // A loop stays even if it has no effect, since it may never end.
      if (op.code == Opcode::While || (op.blocks.empty() && has_effect(op))) keep(&op);
    });
    while (!work_.empty()) {
      const Value* value = work_.back();
      work_.pop_back();
      follow(value);
    }
  }

  void sweep(Block& block) const {
    std::erase_if(block.ops, [&](const Op* op) { return op->code != Opcode::Yield && !ops_.contains(op); });
    for (Op* op : block.ops) {
      for (Block* inner : op->blocks) sweep(*inner);
      if (carries_values(*op)) drop_dead_results(*op);
    }
  }

 private:
  void need(const Value* value) {
    if (value == nullptr || values_[value->id]) return;
    values_[value->id] = true;
    work_.push_back(value);
  }

  void keep(const Op* op) {
    for (; op != nullptr && ops_.insert(op).second; op = op->parent->owner) {
      if (op->code == Opcode::Loop) continue;
      for (const Value* operand : op->operands) need(operand);
      if (op->code == Opcode::If) continue;
      for (const Block* block : op->blocks) {
        for (const Value* value : block->yielded()) need(value);
      }
    }
  }

  void follow(const Value* value) {
    const Op* op = value->def != nullptr ? value->def : value->argument_of->owner;
    keep(op);
    if (op == nullptr || !carries_values(*op)) return;
    const Values& peers = value->def != nullptr ? op->results : value->argument_of->arguments;
    const size_t index = std::ranges::find(peers, value) - peers.begin();
    need(op->results[index]);
    if (op->code == Opcode::Loop) need(op->operands[index]);
    for (const Block* block : op->blocks) need(block->yielded()[index]);
  }

  void drop_dead_results(Op& op) const {
    for (auto index = std::ssize(op.results) - 1; index >= 0; --index) {
      if (values_[op.results[index]->id]) continue;
      const auto drop = [&](Values& values) { values.erase(values.begin() + index); };
      drop(op.results);
      for (const Block* block : op.blocks) drop(block->yielded());
      if (op.code == Opcode::Loop) {
        drop(op.operands);
        drop(op.blocks[0]->arguments);
      }
    }
  }

  std::vector<bool> values_;
  std::unordered_set<const Op*> ops_;
  std::vector<const Value*> work_;
};

}  // namespace

void remove_dead_code(Function& function) { Liveness(function).sweep(function.body); }

}  // namespace jumar::compiler
