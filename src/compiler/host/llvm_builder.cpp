#include "compiler/host/llvm_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

namespace jumar::host {
namespace {

struct KindInfo {
  std::string_view name, suffix;
  int bits;
};

constexpr std::array<KindInfo, 11> kKinds{{{"i1", "i1", 1},
                                           {"i8", "i8", 8},
                                           {"i16", "i16", 16},
                                           {"i32", "i32", 32},
                                           {"i64", "i64", 64},
                                           {"i128", "i128", 128},
                                           {"half", "f16", 16},
                                           {"float", "f32", 32},
                                           {"double", "f64", 64},
                                           {"ptr", "p0", 64},
                                           {"void", "", 0}}};

const KindInfo& about(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }

std::string spelled(Ty type) {
  const std::string_view name = about(type.kind).name;
  return type.lanes == 1 ? std::string(name) : fmt::format("<{} x {}>", type.lanes, name);
}

std::string typed(const Val& value) { return spelled(value.type) + ' ' + value.text; }

template <class Show>
std::string listed(const Vals& values, Show show) {
  std::string text;
  for (const Val& value : values) text += (text.empty() ? "" : ", ") + show(value);
  return text;
}

std::string filled(Ty type, const std::string& scalar) {
  return type.lanes == 1 ? scalar : fmt::format("splat ({} {})", about(type.kind).name, scalar);
}

std::optional<uint64_t> evaluate(std::string_view op, uint64_t a, uint64_t b, bool both_positive) {
  if (op == "add") return a + b;
  if (op == "sub") return a - b;
  if (op == "mul") return a * b;
  if (op == "and") return a & b;
  if (op == "or") return a | b;
  if (op == "xor") return a ^ b;
  if (op == "udiv" && both_positive) return a / b;
  if (op == "urem" && both_positive) return a % b;
  return std::nullopt;
}

std::optional<bool> holds(std::string_view predicate, int64_t a, int64_t b) {
  if (predicate == "eq" || predicate == "ne") return (a == b) == (predicate == "eq");
  const auto order = predicate[0] == 'u' ? static_cast<uint64_t>(a) <=> static_cast<uint64_t>(b) : a <=> b;
  if (std::is_eq(order)) return predicate[2] == 'e';
  return std::is_lt(order) == (predicate[1] == 'l');
}

}  // namespace

Kind integer_kind(int bits) { return bits == 1 ? Kind::I1 : static_cast<Kind>(std::countr_zero(unsigned(bits)) - 2); }
int bits_of(Kind kind) { return about(kind).bits; }

Kind register_kind(Elem elem) {
  if (elem == Elem::F32) return Kind::F32;
  return elem == Elem::F64 ? Kind::F64 : integer_kind(info(elem).bits);
}

std::string mangled(Ty type) {
  const std::string_view suffix = about(type.kind).suffix;
  return type.lanes == 1 ? std::string(suffix) : fmt::format("v{}{}", type.lanes, suffix);
}

LlvmBuilder::LlvmBuilder(const HostTarget& target) : target_(target) { open("entry", true); }

std::string LlvmBuilder::finish(std::string_view name) const {
  std::string text = fmt::format("define void @{}({}) #0 {{\nentry:\n{}{}  ret void\n}}\n", name,
                                 listed(parameters_, typed), locals_, scopes_.front().text);
  for (const auto& [callee, declaration] : declarations_) text += declaration;
  return text + R"(attributes #0 = { nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" }
!0 = !{!"branch_weights", i32 2000, i32 1}
!1 = !{!"branch_weights", i32 1, i32 2000}
)";
}

std::vector<std::string> LlvmBuilder::imports() const {
  std::vector<std::string> names;
  for (const auto& [callee, declaration] : declarations_) {
    if (!callee.starts_with("llvm.")) names.push_back(callee);
  }
  return names;
}

std::string LlvmBuilder::fresh(std::string_view prefix) { return fmt::format("{}{}", prefix, ++names_); }

void LlvmBuilder::open(std::string label, bool barrier) {
  scopes_.push_back({.label = std::move(label), .barrier = barrier});
}

LlvmBuilder::Scope LlvmBuilder::close() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  return scope;
}

Val LlvmBuilder::append(int at_depth, Ty type, const std::string& instruction) {
  Val result{this, type.kind == Kind::Void ? "" : fresh("%v"), type, at_depth};
  scopes_[at_depth].text += fmt::format("  {}{}{}\n", result.text, result.text.empty() ? "" : " = ", instruction);
  return result;
}

// An open scope's text joins its parent's when it closes, so what is appended to the parent meanwhile runs before it.
Val LlvmBuilder::pure(Ty type, const std::string& instruction, const Vals& operands) {
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.merged.find(instruction); found != scope.merged.end()) return found->second;
  }
  int needed = 0;
  for (const Val& operand : operands) needed = std::max(needed, operand.depth);
  int at = depth();
  while (at > needed && !scopes_[at].barrier) --at;
  return scopes_[at].merged[instruction] = append(at, type, instruction);
}

Val LlvmBuilder::parameter(Kind kind) { return parameters_.emplace_back(Val{this, fresh("%p"), {kind}}); }

Val LlvmBuilder::local(int64_t bytes) {
  Val pointer{this, fresh("%s"), {Kind::Ptr}};
  locals_ += fmt::format("  {} = alloca [{} x i8], align 64\n", pointer.text, bytes);
  return pointer;
}

Val LlvmBuilder::staging(size_t slot) {
  constexpr int64_t kLargestVector = 1024;
  while (staging_.size() <= slot) staging_.push_back(local(kLargestVector));
  return staging_[slot];
}

Val LlvmBuilder::integer(Ty type, int64_t value) {
  value = wrap_to_bits(value, bits_of(type.kind));
  const std::string text = type.kind == Kind::I1 ? (value != 0 ? "true" : "false") : std::to_string(value);
  return {this, filled(type, text), type, 0, value};
}

Val LlvmBuilder::real(Ty type, double value) {
  if (type.kind == Kind::F32) value = static_cast<float>(value);
  return {this, filled(type, fmt::format("0x{:016X}", std::bit_cast<uint64_t>(value))), type};
}

Val LlvmBuilder::sequence(Ty type, const std::function<int64_t(int)>& lane) {
  Vals lanes;
  for (int k = 0; k < type.lanes; ++k) lanes.push_back(integer({type.kind}, lane(k)));
  return type.lanes == 1 ? lanes[0] : Val{this, '<' + listed(lanes, typed) + '>', type};
}

void LlvmBuilder::match_lanes(Val& left, Val& right) {
  left = splat(left, right.type.lanes);
  right = splat(right, left.type.lanes);
}

Val LlvmBuilder::binary(std::string_view op, Val left, Val right) {
  match_lanes(left, right);
  if (left.known && right.known) {
    const auto value = evaluate(op, *left.known, *right.known, *left.known >= 0 && *right.known > 0);
    if (value) return integer(left.type, static_cast<int64_t>(*value));
  }
  if (left.known && (op == "add" || op == "mul" || op == "and" || op == "or")) std::swap(left, right);
  if (right.known) {
    const int64_t value = *right.known;
    const bool ones = value == wrap_to_bits(~uint64_t{0}, bits_of(left.type.kind));
    if ((value == 0 && (op == "mul" || op == "and")) || (ones && op == "or")) return right;
    if (value == 0 || (ones && op == "and") || (value == 1 && (op == "mul" || op == "udiv"))) return left;
  }
  return pure(left.type, fmt::format("{} {}, {}", op, typed(left), right.text), {left, right});
}

Val LlvmBuilder::compare(std::string_view predicate, Val left, Val right) {
  match_lanes(left, right);
  const Ty type = left.type.with(Kind::I1);
  if (left.known && right.known && left.type.kind != Kind::I1) {
    if (const auto result = holds(predicate, *left.known, *right.known)) return integer(type, *result ? 1 : 0);
  }
  const char family = left.type.is_float() ? 'f' : 'i';
  return pure(type, fmt::format("{}cmp {} {}, {}", family, predicate, typed(left), right.text), {left, right});
}

Val LlvmBuilder::select(const Val& condition, Val if_true, Val if_false) {
  if_true = splat(if_true, condition.type.lanes);
  match_lanes(if_true, if_false);
  if (condition.known || if_true.text == if_false.text) return condition.known == 0 ? if_false : if_true;
  // A scalar condition would make a branch of a vector select.
  const Val chooser = splat(condition, if_true.type.lanes);
  return pure(if_true.type, fmt::format("select {}, {}, {}", typed(chooser), typed(if_true), typed(if_false)),
              {chooser, if_true, if_false});
}

Val LlvmBuilder::cast(std::string_view op, const Val& value, Kind kind) {
  if (value.type.kind == kind) return value;
  const Ty type = value.type.with(kind);
  if (value.known && (op == "trunc" || (op == "sext" && value.type.kind != Kind::I1)))
    return integer(type, *value.known);
  return pure(type, fmt::format("{} {} to {}", op, typed(value), spelled(type)), {value});
}

Val LlvmBuilder::bitcast(const Val& value, Ty type) {
  return value.type == type ? value : pure(type, fmt::format("bitcast {} to {}", typed(value), spelled(type)), {value});
}

Val LlvmBuilder::resize(const Val& value, Kind kind) {
  if (kind < value.type.kind) return cast("trunc", value, kind);
  return cast(value.type.kind == Kind::I1 ? "zext" : "sext", value, kind);
}

Val LlvmBuilder::freeze(const Val& value) { return pure(value.type, "freeze " + typed(value), {value}); }
Val LlvmBuilder::negate(const Val& real) { return pure(real.type, "fneg " + typed(real), {real}); }

Val LlvmBuilder::splat(const Val& value, int lanes) {
  if (value.is_vector() || lanes == 1) return value;
  const Ty type{value.type.kind, lanes};
  if (!value.text.starts_with('%')) return {this, filled(type, value.text), type, 0, value.known};
  const Val first = insert({this, "poison", type}, value, 0);
  return pure(
      type, fmt::format("shufflevector {}, {} poison, <{} x i32> zeroinitializer", typed(first), spelled(type), lanes),
      {first});
}

Val LlvmBuilder::extract(const Val& vector, int lane) {
  if (!vector.is_vector()) return vector;
  return pure({vector.type.kind}, fmt::format("extractelement {}, i32 {}", typed(vector), lane), {vector});
}

Val LlvmBuilder::insert(const Val& vector, const Val& scalar, int lane) {
  if (!vector.is_vector()) return scalar;
  return pure(vector.type, fmt::format("insertelement {}, {}, i32 {}", typed(vector), typed(scalar), lane),
              {vector, scalar});
}

Val LlvmBuilder::shuffle(const Val& low, const Val& high, int lanes, const std::function<int(int)>& pick) {
  const int width = low.type.lanes;
  const auto lane = [&](int k) { return extract(pick(k) < width ? low : high, pick(k) % width); };
  if (lanes == 1) return lane(0);
  if (width == 1) {
    Val result = splat(lane(0), lanes);
    for (int k = 1; k < lanes; ++k) result = insert(result, lane(k), k);
    return result;
  }
  const Val picks = sequence({Kind::I32, lanes}, pick);
  return pure({low.type.kind, lanes}, fmt::format("shufflevector {}, {}, {}", typed(low), typed(high), typed(picks)),
              {low, high});
}

Val LlvmBuilder::offset(const Val& pointer, const Val& bytes) {
  if (bytes.known == 0 && !bytes.is_vector()) return pointer;
  return pure({Kind::Ptr, std::max(pointer.type.lanes, bytes.type.lanes)},
              fmt::format("getelementptr i8, {}, {}", typed(pointer), typed(bytes)), {pointer, bytes});
}

std::string LlvmBuilder::call_text(std::string_view name, Ty result, const Vals& arguments) {
  const std::string types = listed(arguments, [](const Val& value) { return spelled(value.type); });
  declarations_[std::string(name)] = fmt::format("declare {} @{}({})\n", spelled(result), name, types);
  return fmt::format("call {} @{}({})", spelled(result), name, listed(arguments, typed));
}

Val LlvmBuilder::intrinsic(std::string_view name, Vals operands) {
  int lanes = 1;
  for (const Val& operand : operands) lanes = std::max(lanes, operand.type.lanes);
  for (Val& operand : operands) operand = splat(operand, lanes);
  return pure_call(fmt::format("llvm.{}.{}", name, mangled(operands[0].type)), operands[0].type, operands);
}

Val LlvmBuilder::pure_call(std::string_view name, Ty result, const Vals& arguments) {
  return pure(result, call_text(name, result, arguments), arguments);
}

Val LlvmBuilder::any(const Val& mask) {
  if (mask.known) return flag(*mask.known != 0);
  return mask.is_vector() ? pure_call("llvm.vector.reduce.or." + mangled(mask.type), {Kind::I1}, {mask}) : mask;
}

Val LlvmBuilder::all(const Val& mask) {
  if (mask.known) return flag(*mask.known != 0);
  return mask.is_vector() ? pure_call("llvm.vector.reduce.and." + mangled(mask.type), {Kind::I1}, {mask}) : mask;
}

Val LlvmBuilder::function(const std::string& name) {
  call_text(name, {}, {});
  return {this, '@' + name, {Kind::Ptr}};
}

Val LlvmBuilder::call(std::string_view name, Ty result, const Vals& arguments) {
  return effect(result, call_text(name, result, arguments));
}

Val LlvmBuilder::load(Ty type, const Val& pointer) {
  return effect(type, fmt::format("load {}, {}, align 1", spelled(type), typed(pointer)));
}

Val LlvmBuilder::load_invariant(Ty type, const Val& pointer) {
  return pure(type, fmt::format("load {}, {}, align 1", spelled(type), typed(pointer)), {pointer});
}

void LlvmBuilder::store(const Val& value, const Val& pointer) {
  effect({}, fmt::format("store {}, {}, align 1", typed(value), typed(pointer)));
}

void LlvmBuilder::store_early(const Val& value, const Val& pointer) {
  pure({}, fmt::format("store volatile {}, {}, align 1", typed(value), typed(pointer)), {value, pointer});
}

Val LlvmBuilder::masked_load(const Val& pointer, const Val& mask, const Val& other) {
  const auto name = fmt::format("llvm.masked.{}.{}.{}", pointer.is_vector() ? "gather" : "load", mangled(other.type),
                                mangled(pointer.type));
  return call(name, other.type, {pointer, integer({Kind::I32}, 1), mask, other});
}

void LlvmBuilder::masked_store(const Val& value, const Val& pointer, const Val& mask) {
  const auto name = fmt::format("llvm.masked.{}.{}.{}", pointer.is_vector() ? "scatter" : "store", mangled(value.type),
                                mangled(pointer.type));
  call(name, {}, {value, pointer, integer({Kind::I32}, 1), mask});
}

Val LlvmBuilder::atomic_update(std::string_view op, const Val& pointer, const Val& value) {
  return effect(value.type, fmt::format("atomicrmw {} {}, {} seq_cst", op, typed(pointer), typed(value)));
}

Val LlvmBuilder::compare_and_swap(const Val& pointer, const Val& expected, const Val& desired) {
  const Val pair = effect(expected.type, fmt::format("cmpxchg {}, {}, {} seq_cst seq_cst", typed(pointer),
                                                     typed(expected), typed(desired)));
  return effect(expected.type, fmt::format("extractvalue {{ {}, i1 }} {}, 0", spelled(expected.type), pair.text));
}

void LlvmBuilder::fence() { effect({}, "fence seq_cst"); }

Vals LlvmBuilder::phis(const Vals& like) {
  Vals values;
  for (const Val& model : like) values.push_back({this, fresh("%v"), model.type, depth()});
  return values;
}

namespace {

std::string phi_lines(const Vals& results, const Vals& first, std::string_view first_label, const Vals& second,
                      std::string_view second_label) {
  std::string text;
  for (size_t k = 0; k < results.size(); ++k) {
    text += fmt::format("  {} = phi {} [{}, %{}], [{}, %{}]\n", results[k].text, spelled(results[k].type),
                        first[k].text, first_label, second[k].text, second_label);
  }
  return text;
}

}  // namespace

Vals LlvmBuilder::branch(const Val& condition, Odds odds, const Arm& if_true, const Arm& if_false) {
  if (condition.known) return *condition.known != 0 ? if_true() : if_false();
  const std::array labels{fresh("then"), fresh("else"), fresh("join")};
  open(labels[0], true);
  const Vals first = if_true();
  const Scope taken = close();
  open(labels[1], true);
  const Vals second = if_false();
  const Scope other = close();
  const Vals results = phis(first);
  const char* weights = odds == Odds::Even ? "" : (odds == Odds::Likely ? ", !prof !0" : ", !prof !1");
  scopes_.back().text += fmt::format(
      "  br i1 {0}, label %{1}, label %{2}{4}\n{1}:\n{5}  br label %{3}\n{2}:\n{6}  br label %{3}\n{3}:\n{7}",
      condition.text, labels[0], labels[1], labels[2], weights, taken.text, other.text,
      phi_lines(results, first, taken.label, second, other.label));
  scopes_.back().label = labels[2];
  return results;
}

void LlvmBuilder::when(const Val& condition, Odds odds, const std::function<void()>& body) {
  const auto arm = [&] {
    body();
    return Vals{};
  };
  branch(condition, odds, arm, [] { return Vals{}; });
}

void LlvmBuilder::group(const std::function<void()>& body) {
  open(scopes_.back().label, true);
  body();
  const Scope scope = close();
  scopes_.back().text += scope.text;
  scopes_.back().label = scope.label;
}

Vals LlvmBuilder::loop(const Vals& initial, const std::function<Vals(const Vals&)>& body) {
  const std::string head = fresh("loop");
  open(head, true);
  scopes_.back().exit = fresh("exit");
  Vals carried = phis(initial);
  const Vals next = body(carried);
  const Scope scope = close();
  Scope& outer = scopes_.back();
  outer.text += fmt::format("  br label %{0}\n{0}:\n{1}{2}  br label %{0}\n{3}:\n", head,
                            phi_lines(carried, initial, outer.label, next, scope.label), scope.text, scope.exit);
  outer.label = scope.exit;
  for (Val& value : carried) value.depth = depth();
  return carried;
}

void LlvmBuilder::leave_unless(const Val& condition) {
  const auto loop = std::find_if(scopes_.rbegin(), scopes_.rend(), [](const Scope& s) { return !s.exit.empty(); });
  Scope& scope = scopes_.back();
  scope.label = fresh("body");
  scope.text += fmt::format("  br i1 {0}, label %{1}, label %{2}\n{1}:\n", condition.text, scope.label, loop->exit);
}

// The test is at the bottom, with one before the loop unless the bounds are known.
Vals LlvmBuilder::count(const Val& begin, const Val& end, int64_t step, const Vals& initial,
                        const std::function<Vals(const Val&, const Vals&)>& body) {
  if (begin.known && end.known && *end.known - *begin.known <= step) {
    return *end.known > *begin.known ? body(begin, initial) : initial;
  }
  const Val entered = begin < end;
  const std::array labels{fresh("count"), fresh("done")};
  open(labels[0], false);
  Vals first = initial;
  first.push_back(begin);
  const Vals carried = phis(first);
  Vals next = body(carried.back(), {carried.begin(), carried.end() - 1});
  next.push_back(carried.back() + step);
  const Val again = next.back() < end;
  const Scope scope = close();
  const Vals results = phis(initial);
  Scope& outer = scopes_.back();
  outer.text +=
      fmt::format("  br i1 {2}, label %{0}, label %{1}\n{0}:\n{3}{4}  br i1 {5}, label %{0}, label %{1}\n{1}:\n{6}",
                  labels[0], labels[1], entered.text, phi_lines(carried, first, outer.label, next, scope.label),
                  scope.text, again.text, phi_lines(results, initial, outer.label, next, scope.label));
  outer.label = labels[1];
  return results;
}

}  // namespace jumar::host
