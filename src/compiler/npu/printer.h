// Prints a function as linalg on tensors. Each print_*.cpp has one family of ops.
//
// What the vector unit has no right instruction for is printed as a loop on the scalar unit, which is slow and exact.
#pragma once

#include <unordered_map>

#include "compiler/npu/mlir_builder.h"
#include "ir/access.h"
#include "support/chips.h"

namespace jumar::npu {

// The op of the arith dialect that an op of two operands is.
std::string_view arith_name(ir::Opcode code);

class Printer {
 public:
  Printer(const ir::Function& function, const Chip& chip);

  std::string run();
  [[nodiscard]] bool mixed() const { return mixed_; }

 private:
  // Gives the element of a tile at some indices.
  using Reader = std::function<Val(const Vals& at)>;

  // print_control.cpp
  [[nodiscard]] const Val& of(const ir::Value* value) const { return values_.at(value); }
  [[nodiscard]] Vals of(const ir::Values& values) const;
  void bind(const ir::Values& values, const Vals& printed);
  void print(const ir::Op& op);
  Vals results(const ir::Op& op);
  Vals inlined(const ir::Block& block, const Vals& arguments);
  Vals branch(const ir::Op& op);
  std::optional<Vals> counted_loop(const ir::Op& op);
  Vals while_loop(const ir::Op& op);

  // print_elementwise.cpp
  Val elementwise(const ir::Op& op);
  Val apply(const ir::Op& op, const Vals& in);
  Val high_product(const Val& left, const Val& right);
  [[nodiscard]] bool needs_scalar_unit(const ir::Op& op) const;

  // print_tiles.cpp. Flags are packed as bits, so they are moved and indexed as bytes.
  Val unpacked(const Val& value);
  Val packed(const Val& value, Elem elem);
  Reader reader(ir::Value* tile);
  Vals tabulate(const ir::Values& tiles, const std::function<Vals(const Vals& at)>& elements);
  Val clamped_index(const Val& integer, int64_t last);
  Val tile_op(const ir::Op& op);
  Val moved(const ir::Op& op, const Val& tile);
  Val gathered(const ir::Op& op);
  Val histogram(const ir::Op& op);
  Val sorted(const ir::Op& op);
  Val dot(const ir::Op& op);

  // print_combine.cpp
  Vals reduce(const ir::Op& op);
  Vals scan(const ir::Op& op);
  Vals combine_in_turn(const ir::Op& op);
  Vals map(const ir::Op& op);

  // print_access.cpp
  struct Run;
  using RunBody = std::function<Vals(const Run& run, const Vals& carried)>;
  Val memory(ir::Value* base, const Val& offset, const Vals& sizes, const Vals& strides);
  Window box(const ir::Access& access);
  Vals each_run(const ir::Access& access, size_t depth, const Vals& initial, const RunBody& body);
  Val fetch(const Val& memory);
  void write(const Val& tile, const Val& memory, std::string_view atomic_kind = {});
  Val load(const ir::Op& op);
  Val load_rows(const ir::Access& access, size_t depth);
  void store(const ir::Op& op, std::string_view atomic_kind = {});
  Vals atomic(const ir::Op& op);
  static bool needs_lock(const ir::Op& op);

  // print_calls.cpp
  void drain_pipes();
  Vals call(const ir::Op& op);
  Val meet_cores();
  void report(const ir::Op& op);

  const ir::Function& function_;
  const Chip& chip_;
  MlirBuilder out_;
  std::unordered_map<const ir::Value*, Val> values_;
  Vals grid_;  // its three sizes, then the program's three ids
  bool mixed_ = false;
};

}  // namespace jumar::npu
