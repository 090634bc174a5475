// The one place that writes LLVM IR text.
//
// The builder folds constants, merges equal instructions and lifts each pure one out of the loops that it does not
// depend on. LLVM's optimiser would find little more, so it is not run, which is most of why compiling is quick.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "support/elem.h"
#include "support/isa.h"

namespace jumar::host {

enum class Kind : uint8_t { I1, I8, I16, I32, I64, I128, F16, F32, F64, Ptr, Void };

// How an element is held in a register: narrow floats as their bits, and pointers as i64.
Kind register_kind(Elem elem);
Kind integer_kind(int bits);
int bits_of(Kind kind);

struct Ty {
  Kind kind = Kind::Void;
  int lanes = 1;  // 1 is a scalar

  [[nodiscard]] bool is_float() const { return kind >= Kind::F16 && kind <= Kind::F64; }
  [[nodiscard]] Ty with(Kind other) const { return {other, lanes}; }
  bool operator==(const Ty&) const = default;
};

class LlvmBuilder;

// An LLVM value. Where an operation mixes scalars and vectors, the scalars stand for all lanes.
struct Val {
  LlvmBuilder* builder = nullptr;
  std::string text;
  Ty type;
  int depth = 0;                 // of the scope that defines it
  std::optional<int64_t> known;  // an integer constant, equal in all lanes

  explicit operator bool() const { return builder != nullptr; }
  [[nodiscard]] bool is_vector() const { return type.lanes > 1; }
};

using Vals = std::vector<Val>;

enum class Odds : uint8_t { Even, Likely, Unlikely };

class LlvmBuilder {
 public:
  explicit LlvmBuilder(const HostTarget& target);

  [[nodiscard]] const HostTarget& target() const { return target_; }
  // The function `name`, with the parameters asked for so far, as a whole module.
  [[nodiscard]] std::string finish(std::string_view name) const;
  // The functions outside LLVM that it calls.
  [[nodiscard]] std::vector<std::string> imports() const;

  Val parameter(Kind kind);
  // Stack memory of the function, aligned for any vector.
  Val local(int64_t bytes);
  // The same with room for any vector, shared by all who ask for that slot; so it must be read straight after writing.
  Val staging(size_t slot = 0);

  Val integer(Ty type, int64_t value);
  Val index(int64_t value) { return integer({Kind::I64}, value); }
  Val flag(bool value) { return integer({Kind::I1}, value ? 1 : 0); }
  Val real(Ty type, double value);
  // A vector with lane(0), lane(1), ...
  Val sequence(Ty type, const std::function<int64_t(int)>& lane);

  Val binary(std::string_view op, Val left, Val right);
  Val compare(std::string_view predicate, Val left, Val right);
  Val select(const Val& condition, Val if_true, Val if_false);
  Val cast(std::string_view op, const Val& value, Kind kind);
  Val bitcast(const Val& value, Ty type);
  // Sign-extends or truncates.
  Val resize(const Val& value, Kind kind);
  Val freeze(const Val& value);
  Val negate(const Val& real);
  Val splat(const Val& value, int lanes);
  Val extract(const Val& vector, int lane);
  Val insert(const Val& vector, const Val& scalar, int lane);
  // Lane k is lane pick(k) of `low` followed by `high`.
  Val shuffle(const Val& low, const Val& high, int lanes, const std::function<int(int)>& pick);
  Val offset(const Val& pointer, const Val& bytes);
  // "llvm.NAME" on operands of one type, which is also the result's.
  Val intrinsic(std::string_view name, Vals operands);
  // A function of its arguments alone.
  Val pure_call(std::string_view name, Ty result, const Vals& arguments);
  Val any(const Val& mask);
  Val all(const Val& mask);

  // The address of a function that is not called directly.
  Val function(const std::string& name);
  Val call(std::string_view name, Ty result, const Vals& arguments);
  Val load(Ty type, const Val& pointer);
  // For memory that can always be read, and that the enclosing group does not change before this read.
  Val load_invariant(Ty type, const Val& pointer);
  void store(const Val& value, const Val& pointer);
  // A store that is lifted like a pure instruction, and so happens before the accesses that use its operands.
  void store_early(const Val& value, const Val& pointer);
  Val masked_load(const Val& pointer, const Val& mask, const Val& other);
  void masked_store(const Val& value, const Val& pointer, const Val& mask);
  Val atomic_update(std::string_view op, const Val& pointer, const Val& value);
  Val compare_and_swap(const Val& pointer, const Val& expected, const Val& desired);
  void fence();

  using Arm = std::function<Vals()>;
  Vals branch(const Val& condition, Odds odds, const Arm& if_true, const Arm& if_false);
  void when(const Val& condition, Odds odds, const std::function<void()>& body);
  // Nothing is lifted out of a group or a loop, nor shared with the code after it.
  void group(const std::function<void()>& body);
  // `body` maps the carried values to their next ones, and calls leave_unless(). Returns them as they were on leaving.
  Vals loop(const Vals& initial, const std::function<Vals(const Vals&)>& body);
  void leave_unless(const Val& condition);
  // A loop over begin, begin + step, ... below end, out of which pure instructions are lifted.
  Vals count(const Val& begin, const Val& end, int64_t step, const Vals& initial,
             const std::function<Vals(const Val& at, const Vals& carried)>& body);

 private:
  struct Scope {
    std::string text;
    std::string label;  // of the basic block that its text ends in
    std::string exit;   // for a loop
    bool barrier = true;
    std::unordered_map<std::string, Val> merged;
  };

  std::string fresh(std::string_view prefix);
  void open(std::string label, bool barrier);
  Scope close();
  [[nodiscard]] int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  Val append(int at_depth, Ty type, const std::string& instruction);
  Val pure(Ty type, const std::string& instruction, const Vals& operands);
  Val effect(Ty type, const std::string& instruction) { return append(depth(), type, instruction); }
  std::string call_text(std::string_view name, Ty result, const Vals& arguments);
  Vals phis(const Vals& like);
  void match_lanes(Val& left, Val& right);

  HostTarget target_;
  std::vector<Scope> scopes_;
  Vals parameters_, staging_;
  std::string locals_;
  std::map<std::string, std::string> declarations_;
  int names_ = 0;
};

// How LLVM spells a type in the name of an intrinsic: "v16f32".
std::string mangled(Ty type);

// Arithmetic on values, and on C++ numbers, which take the other operand's type. Integers compare as signed
// numbers; they divide and shift right as unsigned ones.
inline Val like(const Val& /*model*/, const Val& value) { return value; }
inline Val like(const Val& model, double value) { return model.builder->real({model.type.kind}, value); }
inline Val like(const Val& model, std::integral auto value) {
  return model.type.is_float() ? like(model, static_cast<double>(value))
                               : model.builder->integer({model.type.kind}, static_cast<int64_t>(value));
}

#define JUMAR_OPERATOR(symbol, method, on_integers, on_floats)                                                \
  inline Val operator symbol(const Val& left, const auto& right) {                                            \
    return left.builder->method(left.type.is_float() ? (on_floats) : (on_integers), left, like(left, right)); \
  }
JUMAR_OPERATOR(+, binary, "add", "fadd")
JUMAR_OPERATOR(-, binary, "sub", "fsub")
JUMAR_OPERATOR(*, binary, "mul", "fmul")
JUMAR_OPERATOR(/, binary, "udiv", "fdiv")
JUMAR_OPERATOR(%, binary, "urem", "frem")
JUMAR_OPERATOR(&, binary, "and", "")
JUMAR_OPERATOR(|, binary, "or", "")
JUMAR_OPERATOR(^, binary, "xor", "")
JUMAR_OPERATOR(<<, binary, "shl", "")
JUMAR_OPERATOR(>>, binary, "lshr", "")
JUMAR_OPERATOR(<, compare, "slt", "olt")
JUMAR_OPERATOR(<=, compare, "sle", "ole")
JUMAR_OPERATOR(>, compare, "sgt", "ogt")
JUMAR_OPERATOR(>=, compare, "sge", "oge")
#undef JUMAR_OPERATOR

inline Val equal(const Val& left, const auto& right) {
  return left.builder->compare(left.type.is_float() ? "oeq" : "eq", left, like(left, right));
}
inline Val below_unsigned(const Val& left, const auto& right) {
  return left.builder->compare("ult", left, like(left, right));
}
inline Val invert(const Val& mask) { return mask ^ 1; }
inline Val select(const Val& condition, const Val& if_true, const auto& if_false) {
  return condition.builder->select(condition, if_true, like(if_true, if_false));
}
// For floats, a NaN in `value` passes through.
inline Val at_most(const Val& value, const auto& bound) { return select(value > bound, like(value, bound), value); }
inline Val at_least(const Val& value, const auto& bound) { return select(value < bound, like(value, bound), value); }

}  // namespace jumar::host
