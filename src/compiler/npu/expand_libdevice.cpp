// The vendor's compiler has a few of libdevice's float32 functions. Others are written here in terms of those.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numbers>

#include "compiler/npu/passes.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

// A float32 scalar or tile, with operators that build ops.
struct Real {
  Builder* builder;
  Value* value;

  [[nodiscard]] Real number(double constant) const {
    return {builder, builder->constant(value->type, static_cast<int64_t>(encode_float(Elem::F32, constant)))};
  }
  [[nodiscard]] Real apply(Opcode code) const { return {builder, builder->make(code, value->type, {value})}; }
  [[nodiscard]] Real apply(Opcode code, Real other) const {
    return {builder, builder->binary(code, value, other.value)};
  }
  [[nodiscard]] Real vendors(std::string_view name, Value* second = nullptr) const {
    Op* call = builder->add(Extern, second != nullptr ? Values{value, second} : Values{value}, {value->type});
    call->text = name;
    return {builder, call->result()};
  }
  [[nodiscard]] Value* compared(int64_t predicate, Real other) const {
    return builder->make(FCompare, value->type.with(Elem::I1), {value, other.value}, {predicate});
  }
  Real operator+(Real other) const { return apply(FAdd, other); }
  Real operator-(Real other) const { return apply(FSub, other); }
  Real operator*(Real other) const { return apply(FMul, other); }
  Real operator/(Real other) const { return apply(FDiv, other); }
  Real operator+(double other) const { return *this + number(other); }
  Real operator*(double other) const { return *this * number(other); }
  Value* operator<(double other) const { return compared(4, number(other)); }
};

Real where(Value* condition, Real a, Real b) { return {a.builder, a.builder->select(condition, a.value, b.value)}; }

Real copysign(Real x, Real sign) {
  Builder& builder = *x.builder;
  const Type bits = x.value->type.with(Elem::I32);
  Value* top = builder.binary(And, builder.make(Bitcast, bits, {sign.value}), builder.constant(bits, INT32_MIN));
  Value* joined = builder.binary(Or, builder.make(Bitcast, bits, {x.apply(FAbs).value}), top);
  return {&builder, builder.make(Bitcast, x.value->type, {joined})};
}

// x * (c0 + c1 x^k + c2 x^2k + ...), where `power` is x^k.
Real series(Real x, Real power, std::initializer_list<double> coefficients) {
  Real sum = x.number(*std::rbegin(coefficients));
  for (auto next = std::rbegin(coefficients) + 1; next != std::rend(coefficients); ++next) sum = sum * power + *next;
  return sum * x;
}

// The vendor's forms of these two add and subtract 1, which loses a small argument.
Real expm1(Real x) {
  const Real small = series(x, x, {1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040});
  return where(x.apply(FAbs) < 0.25, small, x.apply(Exp) + -1);
}

Real log1p(Real x) {
  const Real ratio = x / (x + 2);
  return where(x.apply(FAbs) < 0.25, series(ratio, ratio * ratio, {2, 2. / 3, 2. / 5, 2. / 7}), (x + 1).apply(Log));
}

Real cosine_of_arcsine(Real x) { return ((x * -1 + 1) * (x + 1)).apply(Sqrt); }

Real half_exp(Real x) {
  const Real root = (x.apply(FAbs) * 0.5).apply(Exp);
  return root * 0.5 * root;
}

Real atan2(Real y, Real x) {
  const Real a = y.apply(FAbs);
  const Real b = x.apply(FAbs);
  const Real tie = where(a.compared(1, a.number(0)), a, a.number(std::numbers::pi / 4));
  const Real angle = where(a.compared(1, b), tie, (a / b).vendors("atan"));
  return copysign(where(copysign(x.number(1), x) < 0, angle * -1 + std::numbers::pi, angle), y);
}

Real hypot(Real x, Real y) {
  const Real high = x.apply(FAbs).apply(Maximum, y.apply(FAbs));
  const Real low = x.apply(FAbs).apply(Minimum, y.apply(FAbs));
  const Real ratio = where(low.compared(1, high), x.number(1), low / high);
  return high * (ratio * ratio + 1).apply(Sqrt);
}

constexpr double kLarge = 1e9;  // its square dwarfs 1, and does not overflow

const std::map<std::string_view, Real (*)(Real, Real)> kFunctions{
    {"tanh", [](Real x, Real) { return x.vendors("tanh"); }},
    {"tan", [](Real x, Real) { return x.vendors("tan"); }},
    {"atan", [](Real x, Real) { return x.vendors("atan"); }},
    {"pow", [](Real x, Real y) { return x.vendors("powf", y.value); }},
    {"rint", [](Real x, Real) { return x.vendors("roundeven"); }},
    {"fmod", [](Real x, Real y) { return x.apply(FRem, y); }},
    {"log10", [](Real x, Real) { return x.apply(Log) * std::numbers::log10e; }},
    {"exp10", [](Real x, Real) { return (x * std::numbers::ln10).apply(Exp); }},
    {"expm1", [](Real x, Real) { return expm1(x); }},
    {"log1p", [](Real x, Real) { return log1p(x); }},
    {"copysign", copysign},
    {"atan2", atan2},
    {"hypot", hypot},
    {"fdim", [](Real x, Real y) { return (x - y).apply(Maximum, x.number(0)); }},
    {"trunc", [](Real x, Real) { return copysign(x.apply(FAbs).apply(Floor), x); }},
    {"round",
     [](Real x, Real) {
       const Real whole = x.apply(FAbs).apply(Floor);
       return copysign(where(x.apply(FAbs) - whole < 0.5, whole, whole + 1), x);
     }},
    {"asin", [](Real x, Real) { return (x / cosine_of_arcsine(x)).vendors("atan"); }},
    {"acos", [](Real x, Real) { return ((x * -1 + 1) / (x + 1)).apply(Sqrt).vendors("atan") * 2; }},
    {"cosh", [](Real x, Real) { return half_exp(x) + x.number(0.25) / half_exp(x); }},
    {"sinh",
     [](Real x, Real) {
       const Real small = series(x, x * x, {1, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880});
       return where(x.apply(FAbs) < 1, small, copysign(half_exp(x) - x.number(0.25) / half_exp(x), x));
     }},
    {"asinh",
     [](Real x, Real) {
       const Real a = x.apply(FAbs);
       const Real near = log1p(a + a * a / ((a * a + 1).apply(Sqrt) + 1));
       return copysign(where(a < kLarge, near, a.apply(Log) + std::numbers::ln2), x);
     }},
    {"acosh",
     [](Real x, Real) {
       const Real above = x + -1;
       const Real near = log1p(above + above.apply(Sqrt) * (x + 1).apply(Sqrt));
       return where(x < kLarge, near, x.apply(Log) + std::numbers::ln2);
     }},
    {"atanh", [](Real x, Real) { return (log1p(x) - log1p(x * -1)) * 0.5; }},
};

}  // namespace

Value* expand_libdevice(Builder& builder, const Op& call) {
  constexpr std::string_view kPrefix = "jumar_math_";
  std::string_view name = call.text;
  if (!name.starts_with(kPrefix)) return nullptr;
  name = name.substr(kPrefix.size(), name.rfind('_') - kPrefix.size());
  const auto found = kFunctions.find(name);
  if (found != kFunctions.end())
    return found->second({&builder, call.operands.at(0)}, {&builder, call.operands.back()}).value;
  std::string known;
  for (const auto& [other, function] : kFunctions) known += fmt::format("{}{}", known.empty() ? "" : ", ", other);
  throw CompileError(
      fmt::format("libdevice's {} runs on the host engine only; beside tl.math, the NPU has {}", name, known),
      *call.where);
}

}  // namespace jumar::npu
