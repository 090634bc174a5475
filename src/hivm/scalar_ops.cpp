// The arith and math dialects, on scalars.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "hivm/frame.h"

namespace jumar::hivm {
namespace {

using Wide = __int128;

template <auto kFunction>
void on_signed(Frame& frame, const Step& step) {
  const Type type = step.result.type;
  const Wide a = sign_extended(type, frame.word(0)), b = sign_extended(type, frame.word(step.in.size() - 1));
  frame.result().word = wrap(type, static_cast<uint64_t>(kFunction(a, b)));
}

template <auto kFunction>
void on_unsigned(Frame& frame, const Step& step) {
  const Type type = step.result.type;
  const uint64_t a = zero_extended(type, frame.word(0)), b = zero_extended(type, frame.word(step.in.size() - 1));
  frame.result().word = wrap(type, kFunction(a, b));
}

template <auto kFunction>
void on_reals(Frame& frame, const Step& step) {
  const Type type = step.result.type;
  const double a = to_real(type, frame.word(0)), b = to_real(type, frame.word(step.in.size() - 1));
  frame.result().word = from_real(type, kFunction(a, b));
}

template <double (*kFunction)(double)>
constexpr Action kOnReal = on_reals<[](double a, double /*b*/) { return kFunction(a); }>;

// Lanes that are masked off divide by zero too, and that does not trap on the chip. The result is the host engine's.
template <class T>
constexpr T divisor(T value) {
  return value == 0 ? 1 : value;
}

// Dividing in 128 bits is slow, and only one quotient needs them.
constexpr Wide quotient(Wide a, Wide b) { return b == -1 ? -a : static_cast<int64_t>(a) / static_cast<int64_t>(b); }

constexpr Wide floor_quotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

void prepare_constant(Step& step, const Origin& origin) {
  const std::string text(origin.op.text("value"));
  const Type type = step.result.type;
  const auto bits = generic::parse_integer(text);
  if (step.result.is_tile || (!bits && !is_real(type)))
    throw CompileError("the machine cannot read the constant " + text);

  double real = 0;
  std::from_chars(text.data(), text.data() + text.size(), real);
  step.numbers = {is_real(type) && !text.starts_with("0x") ? from_real(type, real) : wrap(type, bits.value_or(0))};
}

void constant(Frame& frame, const Step& step) { frame.result().word = step.numbers[0]; }

void prepare_predicate(Step& step, const Origin& origin) {
  step.numbers = {origin.op.integer("predicate")};
  if (step.numbers[0] < 0 || step.numbers[0] > (is_real(step.operands.at(0).type) ? 15 : 9)) {
    throw CompileError("this comparison has an unknown predicate");
  }
}

void compare_integers(Frame& frame, const Step& step) {
  const Type type = step.operands[0].type;
  const int64_t a = sign_extended(type, frame.word(0)), b = sign_extended(type, frame.word(1));
  const uint64_t x = zero_extended(type, a), y = zero_extended(type, b);
  const std::array outcomes{a == b, a != b, (a < b), a <= b, (a > b), a >= b, (x < y), x <= y, (x > y), x >= y};
  frame.result().word = outcomes[step.numbers[0]] ? 1 : 0;
}

void compare_reals(Frame& frame, const Step& step) {
  const double a = to_real(step.operands[0].type, frame.word(0)), b = to_real(step.operands[0].type, frame.word(1));
  // Predicates 1 to 7 are false on a NaN, and 8 to 13 are the first six of them, but true on a NaN.
  const int64_t predicate = step.numbers[0];
  const std::array ordered{false, a == b, (a > b), a >= b, (a < b), a <= b, a != b, true};
  const bool holds = std::isunordered(a, b) ? predicate >= 8
                     : predicate >= 14      ? predicate == 15
                                            : ordered[predicate >= 8 ? predicate - 7 : predicate];
  frame.result().word = holds ? 1 : 0;
}

void select(Frame& frame, const Step& step) {
  frame.result().assign(frame.values[step.in[frame.word(0) != 0 ? 1 : 2]]);
}

void extend_signed(Frame& frame, const Step& step) {
  frame.result().word = wrap(step.result.type, sign_extended(step.operands[0].type, frame.word(0)));
}

void extend_unsigned(Frame& frame, const Step& step) {
  frame.result().word = wrap(step.result.type, zero_extended(step.operands[0].type, frame.word(0)));
}

void real_to_real(Frame& frame, const Step& step) {
  frame.result().word = from_real(step.result.type, to_real(step.operands[0].type, frame.word(0)));
}

template <bool kSigned>
void integer_to_real(Frame& frame, const Step& step) {
  const Type from = step.operands[0].type, to = step.result.type;
  const Wide value = kSigned ? Wide{sign_extended(from, frame.word(0))} : Wide{zero_extended(from, frame.word(0))};
  frame.result().word = from_real(to, to == Type::F32 ? static_cast<float>(value) : static_cast<double>(value));
}

// It saturates at 32 or 64 bits, and NaN gives 0.
template <bool kSigned>
void real_to_integer(Frame& frame, const Step& step) {
  const double value = to_real(step.operands[0].type, frame.word(0));
  const Wide range = Wide{1} << std::max(width_of(step.result.type), 32), low = kSigned ? -range / 2 : 0;
  const Wide whole = std::isnan(value) ? 0 : static_cast<Wide>(std::clamp(value, -0x1p100, 0x1p100));
  frame.result().word = wrap(step.result.type, static_cast<uint64_t>(std::clamp(whole, low, low + range - 1)));
}

template <bool kSigned>
void multiply_extended(Frame& frame, const Step& step) {
  const Type type = step.result.type;
  const auto widened = [&](int64_t word) {
    return static_cast<unsigned __int128>(kSigned ? Wide{sign_extended(type, word)} : Wide{zero_extended(type, word)});
  };
  const unsigned __int128 product = widened(frame.word(0)) * widened(frame.word(1));
  frame.result(0).word = wrap(type, static_cast<uint64_t>(product));
  frame.result(1).word = wrap(type, static_cast<uint64_t>(product >> width_of(type)));
}

void multiply_add(Frame& frame, const Step& step) {
  const auto operand = [&](size_t index) { return to_real(step.result.type, frame.word(index)); };
  frame.result().word = from_real(step.result.type, std::fma(operand(0), operand(1), operand(2)));
}

double larger(double a, double b) {
  return std::isunordered(a, b) ? NAN : a > b || (a == b && std::signbit(b)) ? a : b;
}

constexpr auto kScalarOps = std::to_array<OpRule>({
    {"arith.constant", constant, prepare_constant},
    {"llvm.mlir.constant", constant, prepare_constant},
    {"arith.addi", on_unsigned<[](uint64_t a, uint64_t b) { return a + b; }>},
    {"arith.subi", on_unsigned<[](uint64_t a, uint64_t b) { return a - b; }>},
    {"arith.muli", on_unsigned<[](uint64_t a, uint64_t b) { return a * b; }>},
    {"arith.divsi", on_signed<[](Wide a, Wide b) { return quotient(a, divisor(b)); }>},
    {"arith.remsi", on_signed<[](Wide a, Wide b) { return b == 0 ? a : a - quotient(a, b) * b; }>},
    {"arith.floordivsi", on_signed<[](Wide a, Wide b) { return floor_quotient(a, divisor(b)); }>},
    {"arith.ceildivsi", on_signed<[](Wide a, Wide b) { return -floor_quotient(-a, divisor(b)); }>},
    {"arith.divui", on_unsigned<[](uint64_t a, uint64_t b) { return a / divisor(b); }>},
    {"arith.remui", on_unsigned<[](uint64_t a, uint64_t b) { return b == 0 ? a : a % b; }>},
    {"arith.ceildivui", on_unsigned<[](uint64_t a, uint64_t b) { return a == 0 ? 0 : (a - 1) / divisor(b) + 1; }>},
    {"arith.maxsi", on_signed<[](Wide a, Wide b) { return b < a ? a : b; }>},
    {"arith.minsi", on_signed<[](Wide a, Wide b) { return a < b ? a : b; }>},
    {"arith.maxui", on_unsigned<[](uint64_t a, uint64_t b) { return std::max(a, b); }>},
    {"arith.minui", on_unsigned<[](uint64_t a, uint64_t b) { return a < b ? a : b; }>},
    {"arith.andi", on_unsigned<[](uint64_t a, uint64_t b) { return a & b; }>},
    {"arith.ori", on_unsigned<[](uint64_t a, uint64_t b) { return a | b; }>},
    {"arith.xori", on_unsigned<[](uint64_t a, uint64_t b) { return a ^ b; }>},
    {"arith.shli", on_unsigned<[](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; }>},
    {"arith.shrui", on_unsigned<[](uint64_t a, uint64_t b) { return b < 64 ? (a >> b) : 0; }>},
    {"arith.shrsi", on_signed<[](Wide a, Wide b) { return (a >> (0 <= b && b < 64 ? b : 63)); }>},
    {"arith.mulsi_extended", multiply_extended<true>},
    {"arith.mului_extended", multiply_extended<false>},
    {"math.absi", on_signed<[](Wide a, Wide /*b*/) { return a < 0 ? -a : a; }>},
    {"math.ctpop", on_unsigned<[](uint64_t a, uint64_t /*b*/) { return static_cast<uint64_t>(std::popcount(a)); }>},
    {"arith.addf", on_reals<[](double a, double b) { return a + b; }>},
    {"arith.subf", on_reals<[](double a, double b) { return a - b; }>},
    {"arith.mulf", on_reals<[](double a, double b) { return a * b; }>},
    {"arith.divf", on_reals<[](double a, double b) { return a / b; }>},
    {"arith.remf", on_reals<[](double a, double b) { return std::fmod(a, b); }>},
    {"arith.negf", on_reals<[](double a, double /*b*/) { return -a; }>},
    {"arith.maximumf", on_reals<larger>},
    {"arith.minimumf", on_reals<[](double a, double b) { return -larger(-a, -b); }>},
    {"arith.maxnumf", on_reals<[](double a, double b) { return std::fmax(a, b); }>},
    {"arith.minnumf", on_reals<[](double a, double b) { return std::fmin(a, b); }>},
    {"math.fma", multiply_add},
    {"math.absf", kOnReal<fabs>},
    {"math.sqrt", kOnReal<sqrt>},
    {"math.floor", kOnReal<floor>},
    {"math.ceil", kOnReal<ceil>},
    {"math.round", kOnReal<round>},
    {"math.roundeven", kOnReal<nearbyint>},
    {"math.trunc", kOnReal<trunc>},
    {"arith.cmpi", compare_integers, prepare_predicate},
    {"arith.cmpf", compare_reals, prepare_predicate},
    {"arith.select", select},
    {"arith.extsi", extend_signed},
    {"arith.index_cast", extend_signed},
    {"arith.extui", extend_unsigned},
    {"arith.index_castui", extend_unsigned},
    {"arith.trunci", extend_unsigned},
    {"arith.bitcast", extend_unsigned},
    {"arith.extf", real_to_real},
    {"arith.truncf", real_to_real},
    {"arith.sitofp", integer_to_real<true>},
    {"arith.uitofp", integer_to_real<false>},
    {"arith.fptosi", real_to_integer<true>},
    {"arith.fptoui", real_to_integer<false>},
});

}  // namespace

std::span<const OpRule> scalar_ops() { return kScalarOps; }

}  // namespace jumar::hivm
