// The affine dialect. A map becomes a program for a stack, of pairs: a term and its number.
#include <algorithm>
#include <cctype>

#include "hivm/frame.h"

namespace jumar::hivm {
namespace {

enum Term : uint8_t { kNumber, kOperand, kSum, kDifference, kProduct, kFloor, kCeiling, kModulo };
constexpr int kStackDepth = 64;

class MapReader {
 public:
  MapReader(std::string_view map, Step& step) : map_(map), step_(step) {
    const size_t arrow = map.find("->");
    if (arrow == std::string_view::npos) fail();
    dimensions_ = std::ranges::count(map.substr(0, arrow), 'd');
    rest_ = map.substr(arrow + 2);
    if (!accept("(")) fail();
    do {
      sum(0);
    } while (accept(","));
    if (!accept(")")) fail();
  }

 private:
  [[noreturn]] void fail() const { throw CompileError("the machine cannot read " + std::string(map_)); }

  bool accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void emit(Term term, int64_t number = 0) {
    height_ += term <= kOperand ? 1 : -1;
    if (height_ > kStackDepth || (term == kOperand && number >= std::ssize(step_.in))) fail();
    step_.numbers.insert(step_.numbers.end(), {term, number});
  }

  int64_t digits() {
    const auto value = generic::parse_integer(rest_);
    if (!value) fail();
    rest_.remove_prefix(std::min(rest_.find_first_not_of("0123456789"), rest_.size()));
    return *value;
  }

  void factor(int depth) {
    if (depth > kStackDepth) fail();
    if (accept("(")) {
      sum(depth + 1);
      if (!accept(")")) fail();
    } else if (accept("-")) {
      emit(kNumber);
      factor(depth + 1);
      emit(kDifference);
    } else if (accept("d")) {
      emit(kOperand, digits());
    } else if (accept("s")) {
      emit(kOperand, dimensions_ + digits());
    } else {
      emit(kNumber, digits());
    }
  }

  void product(int depth) {
    factor(depth);
    while (true) {
      const Term term = accept("*")          ? kProduct
                        : accept("floordiv") ? kFloor
                        : accept("ceildiv")  ? kCeiling
                        : accept("mod")      ? kModulo
                                             : kNumber;
      if (term == kNumber) return;
      factor(depth);
      emit(term);
    }
  }

  void sum(int depth) {
    product(depth);
    while (true) {
      const Term term = accept("+") ? kSum : accept("-") ? kDifference : kNumber;
      if (term == kNumber) return;
      product(depth);
      emit(term);
    }
  }

  std::string_view map_, rest_;
  Step& step_;
  int64_t dimensions_ = 0;
  int height_ = 0;
};

// The divisions are those of MLIR's lowering, which is meant for a positive divisor.
int64_t apply_term(int64_t term, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  if (term <= kProduct) return static_cast<int64_t>(term == kSum ? x + y : term == kDifference ? x - y : x * y);
  if (b == 0) b = 1;
  if (term == kFloor) return a < 0 ? -1 - (-1 - a) / b : a / b;
  if (a == INT64_MIN && b == -1) return 0;
  if (term == kCeiling) return a <= 0 ? a / b : (a - 1) / b + 1;
  return a % b < 0 ? static_cast<int64_t>(static_cast<uint64_t>(a % b) + y) : a % b;
}

template <bool kLargest>
void evaluate_map(Frame& frame, const Step& step) {
  std::array<int64_t, kStackDepth> stack;
  int64_t* top = stack.data();
  for (size_t at = 0; at < step.numbers.size(); at += 2) {
    const int64_t term = step.numbers[at], number = step.numbers[at + 1];
    if (term <= kOperand) {
      *top++ = term == kNumber ? number : frame.word(number);
    } else {
      --top;
      top[-1] = apply_term(term, top[-1], top[0]);
    }
  }
  frame.result().word = kLargest ? *std::max_element(stack.data(), top) : *std::min_element(stack.data(), top);
}

void prepare_map(Step& step, const Origin& origin) { const MapReader reader(origin.resolved("map"), step); }

constexpr auto kAffineOps = std::to_array<OpRule>({
    {"affine.apply", evaluate_map<false>, prepare_map},
    {"affine.min", evaluate_map<false>, prepare_map},
    {"affine.max", evaluate_map<true>, prepare_map},
});

}  // namespace

std::span<const OpRule> affine_ops() { return kAffineOps; }

}  // namespace jumar::hivm
