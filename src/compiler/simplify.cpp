#include <map>
#include <tuple>
#include <utility>

#include "compiler/passes.h"
#include "ir/builder.h"

namespace jumar::compiler {
namespace {

using namespace ir;

bool is_plain_function(const Op& op) { return op.kind() <= OpClass::Tile && op.blocks.empty(); }

// Drops the carried values that the loop never changes.
void forward_invariants(const Op& loop) {
  const Block& body = *loop.blocks[0];
  for (size_t index = 0; index < loop.operands.size(); ++index) {
    const Value* next = body.yielded()[index];
    if (next != body.arguments[index] && next != loop.operands[index]) continue;
    body.arguments[index]->replacement = loop.results[index]->replacement = loop.operands[index];
  }
}

bool simplify_branch(Builder& builder, const Op& branch) {
  const auto known = constant_bits(branch.operands[0]);
  const Block& taken = *branch.blocks[known == 0 ? 1 : 0];
  for (size_t index = 0; index < branch.results.size(); ++index) {
    Value* value = taken.yielded()[index];
    if (known || value == branch.blocks[1]->yielded()[index]) branch.results[index]->replacement = value;
  }
  if (!known) return false;
  for (size_t index = 0; index + 1 < taken.ops.size(); ++index) builder.append(taken.ops[index]);
  return true;
}

bool fold_op(Builder& builder, Op& op) {
  if (op.code == Opcode::If) return simplify_branch(builder, op);
  if (op.code == Opcode::Assert) return constant_bits(op.operands[0]) == 1;
  if (op.code == Opcode::Loop) forward_invariants(op);
  if (!is_plain_function(op)) return false;
  op.result()->replacement = fold(builder, op.code, op.result()->type, op.operands, op.attributes);
  return op.result()->replacement != nullptr;
}

class Merger {
 public:
  void run(Block& block) {
    std::vector<Seen::iterator> added;
    for (Op* op : std::exchange(block.ops, {})) {
      for (Value*& operand : op->operands) operand = resolved(operand);
      for (Block* inner : op->blocks) run(*inner);
      if (is_plain_function(*op) || op->code == Opcode::Assert) {
        const Type type = op->results.empty() ? Type{} : op->result()->type;
        Key key{op->code, op->operands, op->attributes, type.elem, type.pointee, type.shape, op->text};
        const auto [entry, fresh] = seen_.try_emplace(std::move(key), op);
        if (!fresh) {
          if (!op->results.empty()) op->result()->replacement = entry->second->result();
          continue;
        }
        added.push_back(entry);
      }
      block.ops.push_back(op);
    }
    for (const auto& entry : added) seen_.erase(entry);
  }

 private:
  using Key = std::tuple<Opcode, Values, std::vector<int64_t>, Elem, Elem, Shape, std::string>;
  using Seen = std::map<Key, const Op*>;
  Seen seen_;
};

}  // namespace

void simplify(Function& function) {
  rewrite(function, function.body, fold_op);
  Merger().run(function.body);
  remove_dead_code(function);
}

}  // namespace jumar::compiler
