// On the 910B, the vendor's compiler starts a loop's sum of products in its first trip. So a loop that makes no trip
// gives whatever the cube's accumulator held before.

#include <unordered_set>

#include "compiler/npu/counting.h"
#include "compiler/npu/passes.h"
#include "ir/access.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

bool is_carried(const Value* value) {
  return value->def != nullptr ? value->def->kind() == OpClass::Control : value->argument_of->owner != nullptr;
}

// The products behind `sum` that add to what a loop or a branch carries.
void find_accumulating(const Value* sum, std::unordered_set<const Op*>& dots) {
  while (sum->is(Dot) && sum->operand(2)->is(Dot)) sum = sum->operand(2);
  if (sum->is(Dot) && is_carried(sum->operand(2))) dots.insert(sum->def);
  if (!sum->is(Loop) && !sum->is(If)) return;
  const auto index = std::ranges::find(sum->def->results, sum) - sum->def->results.begin();
  for (const Block* block : sum->def->blocks) find_accumulating(block->yielded()[index], dots);
}

void add_on_vector_core(Function& function, Block& body, const std::unordered_set<const Op*>& dots) {
  rewrite(function, body, [&](Builder& builder, Op& op) {
    if (!dots.contains(&op)) return false;
    const Type& type = op.result()->type;
    Value* product = builder.make(Dot, type, {op.operands[0], op.operands[1], builder.constant(type, 0)});
    op.result()->replacement = builder.binary(is_float(type.elem) ? FAdd : Add, op.operands[2], product);
    return true;
  });
}

bool is_loaded_in(const Block& body, const Value* tile) {
  while (tile->is(Transpose) || tile->is(Reshape) || tile->is(FCast)) tile = tile->operand(0);
  return tile->is(Load) && tile->block() == &body;
}

// Whether a trip in which every load gives zeros leaves memory and the sums as they were.
bool can_idle(const Block& body, const std::vector<size_t>& sums) {
  const auto is_harmless = [](const Op* op) { return op->blocks.empty() && op->kind() != OpClass::Effect; };
  return std::ranges::all_of(body.ops, is_harmless) && std::ranges::all_of(sums, [&](size_t index) {
           const Value* dot = body.yielded()[index];
           return dot->is(Dot) && dot->operand(2) == body.arguments[index] && is_loaded_in(body, dot->operand(0)) &&
                  is_loaded_in(body, dot->operand(1));
         });
}

void idle_unless(Builder& builder, Block& body, const Counting& range, Value* runs) {
  Value* end = builder.select(runs, range.end, builder.binary(Add, range.first, range.step));
  for (const Value* compare : range.compares) compare->def->operands[1] = end;
  rewrite(builder.function(), body, [&](Builder& inner, Op& op) {
    if (op.code != Load) return false;
    Access access = Access::of(op);
    Value* enabled = inner.broadcast(runs, access.data->type.shape);
    access.mask = access.mask != nullptr ? inner.binary(And, access.mask, enabled) : enabled;
    if (constant_bits(access.data) != 0) {
      access.data = inner.select(runs, access.data, inner.constant(access.data->type, 0));
    }
    access.write_to(op);
    return false;
  });
}

// One idle trip keeps a plain product on the cube. A sum that starts in this loop can be chosen after it instead.
// Any other leaves the cube after each product.
bool guard(Builder& builder, Op& op) {
  auto range = op.code == Loop ? Counting::of(op) : std::nullopt;
  if (!range) return false;
  Block& body = *op.blocks[0];
  std::vector<size_t> sums;
  std::unordered_set<const Op*> dots;
  for (size_t index = 0; index < op.results.size(); ++index) {
    std::unordered_set<const Op*> found;
    find_accumulating(body.yielded()[index], found);
    if (!found.empty()) sums.push_back(index);
    dots.merge(found);
  }
  if (sums.empty()) return false;
  for (Value** value : {&range->end, &range->step}) {
    if (const auto known = constant_bits(*value)) *value = builder.index(*known);
  }
  Value* down =
      range->upward ? builder.constant({Elem::I1}, 0) : builder.compare(Predicate::Lt, range->step, builder.index(0));
  Value* runs = builder.select(down, builder.compare(Predicate::Gt, range->first, range->end),
                               builder.compare(Predicate::Lt, range->first, range->end));
  if (constant_bits(runs) == 1) return false;
  const bool idles = can_idle(body, sums);
  const auto starts_here = [&](size_t index) {
    return body.yielded()[index]->is(Dot) && uniform_scalar(op.operands[index]) != nullptr;
  };
  if (idles) {
    idle_unless(builder, body, *range, runs);
  } else if (!std::ranges::all_of(sums, starts_here)) {
    add_on_vector_core(builder.function(), body, dots);
    return false;
  }
  builder.append(&op);
  for (size_t index = 1; index < op.results.size(); ++index) {
    if ((std::ranges::count(sums, index) != 0) == idles) continue;
    Value* old = op.results[index];
    op.results[index] = builder.function().add_result(&op, old->type);
    op.results.pop_back();
    old->replacement = builder.select(runs, op.results[index], op.operands[index]);
  }
  return true;
}

}  // namespace

void guard_accumulators(Function& function) { rewrite(function, function.body, guard); }

}  // namespace jumar::npu
