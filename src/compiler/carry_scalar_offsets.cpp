// `pointers += step` in a loop hides the tile's strides behind a block argument. This pass rewrites such a value as
// its starting tile plus a carried scalar. Inner ops go first, so the sums pass outward through nested control flow.
#include <array>
#include <utility>

#include "compiler/passes.h"
#include "ir/builder.h"

namespace jumar::compiler {
namespace {

using namespace ir;

bool holds_addresses(const Type& type) {
  return type.is_tile() && (type.elem == Elem::Ptr || type.elem == Elem::I32 || type.elem == Elem::I64);
}

Type sum_type(const Type& tile) { return {tile.elem == Elem::Ptr ? Elem::I64 : tile.elem}; }

// A tile, as a root to which scalars were added or from which they were taken.
struct Chain {
  Value* root = nullptr;
  std::vector<std::pair<Opcode, Value*>> steps;

  explicit Chain(Value* tile) : root(resolved(tile)) {
    while (root->is(Opcode::AddPtr) || root->is(Opcode::Add) || root->is(Opcode::Sub)) {
      Value* left = resolved(root->operand(0));
      Value* right = resolved(root->operand(1));
      if (root->is(Opcode::Add) && uniform_scalar(right) == nullptr) std::swap(left, right);
      if (uniform_scalar(right) == nullptr) break;
      steps.emplace_back(root->is(Opcode::Sub) ? Opcode::Sub : Opcode::Add, uniform_scalar(right));
      root = left;
    }
  }

  Value* add_to(Builder& builder, Value* sum) const {
    for (const auto& [code, step] : steps) sum = builder.binary(code, sum, builder.convert(step, sum->type.elem));
    return sum;
  }
};

Value* shifted(Builder& builder, Value* tile, Value* sum) {
  const Opcode code = tile->type.elem == Elem::Ptr ? Opcode::AddPtr : Opcode::Add;
  return builder.binary(code, tile, builder.broadcast(sum, tile->type.shape));
}

// The results to rebuild after the op: each is its root plus a new scalar result.
struct Rebuilt {
  Value *old, *root, *sum;
};

void split_loop(Builder& before, Op& loop, size_t index, std::vector<Rebuilt>& rebuilt) {
  Function& function = before.function();
  Block& body = *loop.blocks[0];
  const Chain chain(body.yielded()[index]);
  if (chain.root != body.arguments[index]) return;
  Value* start = loop.operands[index];
  const Type type = sum_type(start->type);
  loop.operands.push_back(before.constant(type, 0));
  Value* sum = function.add_argument(&body, type);
  extend(function, body, [&](Builder& end, Values& yielded) { yielded.push_back(chain.add_to(end, sum)); });
  const std::vector<Op*> rest = std::exchange(body.ops, {});
  Builder top(function, body, loop.where);
  body.arguments[index]->replacement = shifted(top, start, sum);
  for (Op* op : rest) top.append(op);
  rebuilt.push_back({loop.results[index], start, function.add_result(&loop, type)});
}

void split_branch(Function& function, Op& branch, size_t index, std::vector<Rebuilt>& rebuilt) {
  const std::array chains{Chain(branch.blocks[0]->yielded()[index]), Chain(branch.blocks[1]->yielded()[index])};
  if (chains[0].root != chains[1].root) return;
  const Type type = sum_type(chains[0].root->type);
  for (const size_t arm : {0, 1}) {
    extend(function, *branch.blocks[arm],
           [&](Builder& end, Values& yielded) { yielded.push_back(chains[arm].add_to(end, end.constant(type, 0))); });
  }
  rebuilt.push_back({branch.results[index], chains[0].root, function.add_result(&branch, type)});
}

bool split_carried_tiles(Builder& builder, Op& op) {
  if (op.code != Opcode::Loop && op.code != Opcode::If) return false;
  std::vector<Rebuilt> rebuilt;
  for (size_t index = 0, count = op.results.size(); index < count; ++index) {
    if (!holds_addresses(op.results[index]->type)) continue;
    if (op.code == Opcode::Loop) {
      split_loop(builder, op, index, rebuilt);
    } else {
      split_branch(builder.function(), op, index, rebuilt);
    }
  }
  builder.append(&op);
  for (const Rebuilt& result : rebuilt) result.old->replacement = shifted(builder, result.root, result.sum);
  return true;
}

}  // namespace

void carry_scalar_offsets(Function& function) { rewrite(function, function.body, split_carried_tiles); }

}  // namespace jumar::compiler
