#pragma once

#include "ir/ir.h"

namespace jumar::ir {

// Appends ops to a block. make() and the helpers built on it fold what they can, so they may return an older value.
class Builder {
 public:
  Builder(Function& function, Block& block, const Location* where = nullptr)
      : function_(&function), block_(&block), where_(where) {}

  [[nodiscard]] Function& function() const { return *function_; }
  [[nodiscard]] const Location* where() const { return where_; }
  void set_location(const Location* where) { where_ = where; }
  // A builder for a new block of `owner`.
  [[nodiscard]] Builder open(Op* owner) const { return {*function_, *function_->add_block(owner), where_}; }

  // An op that is in no block yet, so that its own blocks can be built first.
  [[nodiscard]] Op* detached(Opcode code, Values operands = {}) const;
  Op* append(Op* op);
  Op* add(Opcode code, Values operands, const std::vector<Type>& results = {}, std::vector<int64_t> attributes = {});
  Value* make(Opcode code, const Type& type, Values operands, std::vector<int64_t> attributes = {});

  Value* constant(const Type& type, int64_t bits);
  Value* index(int64_t value) { return constant({Elem::I64}, value); }
  Value* binary(Opcode code, Value* left, Value* right) { return make(code, left->type, {left, right}); }
  Value* compare(Predicate predicate, Value* left, Value* right);
  Value* select(Value* condition, Value* if_true, Value* if_false);
  // Between integer types as signed numbers (i1 as 0 or 1), or between float types to nearest.
  Value* convert(Value* value, Elem elem);
  Value* broadcast(Value* value, const Shape& shape);
  Value* reshape(Value* value, const Shape& shape);
  Value* transpose(Value* value, const std::vector<int64_t>& order);

 private:
  Function* function_;
  Block* block_;
  const Location* where_;
};

// A simpler value equal to the pure op described, built with `builder`; null if there is none.
Value* fold(Builder& builder, Opcode code, const Type& type, const Values& operands,
            const std::vector<int64_t>& attributes);

// Visits each op in order, after its blocks, with operands resolved. What `visit` builds goes before the op. It
// returns true to drop the op, having set the `replacement` of each result.
void rewrite(Function& function, Block& block, const std::function<bool(Builder&, Op&)>& visit);

// Builds more ops at the end of a finished block, before its Yield.
void extend(Function& function, Block& block, const std::function<void(Builder&, Values& yielded)>& build);

}  // namespace jumar::ir
