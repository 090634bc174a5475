// The vendor's compiler has no pointers, only memrefs, and orders accesses by the memref that they come from. So each
// pointer becomes a count of bytes from its root. One that has no single root becomes an address.
#include <algorithm>
#include <bit>
#include <unordered_map>
#include <unordered_set>

#include "compiler/npu/passes.h"
#include "ir/access.h"
#include "ir/builder.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

// `bytes` is a multiple of `size`, a power of two.
Value* divided(Builder& builder, Value* bytes, int64_t size, int depth = 0) {
  constexpr int kMaxDepth = 8;
  if (size == 1) return bytes;
  const std::function<bool(Value*, int)> evident = [&](Value* value, int level) {
    if (const auto known = constant_bits(value)) return *known % size == 0;
    if (level > kMaxDepth) return false;
    if (value->is(Mul)) return evident(value->operand(0), level + 1) || evident(value->operand(1), level + 1);
    return value->is(Add) && evident(value->operand(0), level + 1) && evident(value->operand(1), level + 1);
  };
  if (!evident(bytes, depth)) {
    return builder.binary(ShrS, bytes, builder.constant(bytes->type, std::countr_zero(static_cast<uint64_t>(size))));
  }
  if (const auto known = constant_bits(bytes)) return builder.constant(bytes->type, *known / size);
  Values parts = bytes->def->operands;
  for (Value*& part : parts) {
    if (!evident(part, depth + 1)) continue;
    part = divided(builder, part, size, depth + 1);
    if (bytes->is(Mul)) break;
  }
  return builder.binary(bytes->def->code, parts[0], parts[1]);
}

bool is_visible(const Value* root, const Block* block) {
  while (block != nullptr && block != root->block()) block = block->owner != nullptr ? block->owner->parent : nullptr;
  return block != nullptr;
}

// The values that operand `index` of the op passes into.
Values destinations(const Op& op, size_t index) {
  const Op* owner = op.code == Yield ? op.parent->owner : &op;
  if (owner->code == Loop) return {owner->results[index], owner->blocks[0]->arguments[index]};
  if (op.code == Yield) return owner->code == If ? Values{owner->results[index]} : Values{};
  const bool passes = op.kind() >= OpClass::Elementwise && op.kind() <= OpClass::Tile && op.blocks.empty();
  return passes ? op.results : Values{};
}

class Lowering {
 public:
  explicit Lowering(Function& function) : function_(function) {}

  void run() {
    find_roots();
    for (auto& [value, pointer] : pointers_) {
      if (pointer.root != value) value->type = value->type.with(Elem::I64);
    }
    rewrite(function_, function_.body, [&](Builder& builder, Op& op) {
      lower(builder, op);
      return false;
    });
    for (Value* parameter : function_.body.arguments) {
      if (parameter->type.elem == Elem::Ptr && !typed_.contains(parameter)) parameter->type.pointee = Elem::I8;
    }
  }

 private:
  struct Pointer {
    Value* root;  // null for an address
    Elem pointee;
  };

  bool meet(Value* value, Value* root) {
    if (value->type.elem != Elem::Ptr) return false;
    if (root != nullptr && !is_visible(root, value->block())) root = nullptr;
    const auto [entry, added] = pointers_.try_emplace(value, Pointer{root, value->type.pointee});
    if (added || entry->second.root == root || entry->second.root == nullptr) return added;
    entry->second.root = nullptr;
    return true;
  }

  void find_roots() {
    for (Value* parameter : function_.body.arguments) meet(parameter, parameter);
    for (bool changed = true; changed;) {
      changed = false;
      walk(function_.body, [&](const Op& op) {
        for (size_t index = 0; index < op.operands.size(); ++index) {
          const auto found = pointers_.find(op.operands[index]);
          if (found == pointers_.end()) continue;
          Value* root = found->second.root;
          for (Value* next : destinations(op, index)) changed |= meet(next, root);
        }
        if (op.kind() == OpClass::Control) return;
        for (Value* result : op.results) {
          if (!pointers_.contains(result)) changed |= meet(result, op.code == Call ? result : nullptr);
        }
        for (const Block* block : op.blocks) {
          for (Value* argument : block->arguments) changed |= meet(argument, nullptr);
        }
      });
    }
  }

  Value* offset(Builder& builder, Value* pointer) const {
    return pointers_.at(pointer).root == pointer ? builder.index(0) : pointer;
  }

  static Value* address(Builder& builder, Value* root, Value* bytes) {
    if (root == nullptr) return bytes;
    return builder.binary(Add, bytes, builder.broadcast(builder.make(Bitcast, {Elem::I64}, {root}), bytes->type.shape));
  }

  // A parameter is a bare address, so it takes the type that it is first accessed with.
  Value* base(Builder& builder, Value* root, Value* bytes, Elem elem) {
    if (root != nullptr && root->def == nullptr && typed_.insert(root).second) root->type.pointee = elem;
    if (root != nullptr && root->type.pointee == elem) {
      return builder.binary(AddPtr, root, divided(builder, bytes, byte_size(elem)));
    }
    return builder.make(Bitcast, {Elem::Ptr, {}, elem}, {address(builder, root, bytes)});
  }

  void lower_access(Builder& builder, Op& op) {
    Access access = Access::of(op);
    for (Value** value : {&access.data, &access.expected}) {
      if (pointers_.contains(*value)) *value = address(builder, pointers_.at(*value).root, offset(builder, *value));
    }
    const Elem elem = std::max(access.data->type.elem, Elem::I8);
    const int64_t size = byte_size(elem);
    Value* root = pointers_.at(access.base).root;
    for (Access::Term& term : access.terms) {
      // A tile of pointers that is not affine is added to a null base.
      if (pointers_.contains(term.offsets)) root = pointers_.at(term.offsets).root;
      if (term.scale % size == 0) {
        term.scale /= size;
      } else {
        Value* wide = builder.convert(term.offsets, Elem::I64);
        term = {divided(builder, builder.binary(Mul, wide, builder.constant(wide->type, term.scale)), size), 1};
      }
    }
    for (Access::Axis& axis : access.axes) axis.stride = divided(builder, axis.stride, size);
    access.base = base(builder, root, offset(builder, access.base), elem);
    access.write_to(op);
  }

  void lower(Builder& builder, Op& op) {
    if (is_access(op)) return lower_access(builder, op);
    for (size_t index = 0; index < op.operands.size(); ++index) {
      Value*& operand = op.operands[index];
      const auto found = pointers_.find(operand);
      if (found == pointers_.end()) continue;
      const auto [root, pointee] = found->second;
      const Values next = destinations(op, index);
      const bool keeps_root = !next.empty() && pointers_.contains(next[0]) && pointers_.at(next[0]).root != nullptr;
      operand = offset(builder, operand);
      if (op.code == Call) {
        operand = base(builder, root, operand, pointee);
      } else if (!keeps_root) {
        operand = address(builder, root, operand);
      }
    }
    if (op.code != AddPtr) return;
    Value* count = builder.convert(op.operands[1], Elem::I64);
    op.code = Add;
    op.operands[1] =
        builder.binary(Mul, count, builder.constant(count->type, byte_size(pointers_.at(op.result()).pointee)));
  }

  Function& function_;
  std::unordered_map<Value*, Pointer> pointers_;
  std::unordered_set<const Value*> typed_;
};

}  // namespace

void lower_pointers(Function& function) { Lowering(function).run(); }

}  // namespace jumar::npu
