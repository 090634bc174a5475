// No input traps or gives poison here: every lane of a vector is computed, even one that is masked off or past the
// tile's end.
#include "compiler/host/elementwise.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>

namespace jumar::host {
namespace {

using ir::Opcode;
using enum ir::Opcode;
using Table = std::map<Opcode, std::string_view>;

const Table kInstructions{{Add, "add"}, {Sub, "sub"},   {Mul, "mul"},   {And, "and"},   {Or, "or"},
                          {Xor, "xor"}, {FAdd, "fadd"}, {FSub, "fsub"}, {FMul, "fmul"}, {FDiv, "fdiv"}};
const Table kIntrinsics{{MinS, "smin"},       {MaxS, "smax"},       {MinU, "umin"}, {MaxU, "umax"},
                        {Minimum, "minimum"}, {Maximum, "maximum"}, {FAbs, "fabs"}, {Fma, "fma"},
                        {Sqrt, "sqrt"},       {Floor, "floor"},     {Ceil, "ceil"}, {SubSaturated, "ssub.sat"}};
const Table kCasts{{ExtendS, "sext"}, {ExtendU, "zext"}, {Truncate, "trunc"}, {SToF, "sitofp"}, {UToF, "uitofp"}};
const Table kLibrary{{Exp, "exp"}, {Exp2, "exp2"}, {Log, "log"}, {Log2, "log2"},
                     {Sin, "sin"}, {Cos, "cos"},   {Erf, "erf"}, {FRem, "fmod"}};

constexpr std::array<std::string_view, 10> kIntegerPredicates{"eq",  "ne",  "slt", "sle", "sgt",
                                                              "sge", "ult", "ule", "ugt", "uge"};
constexpr std::array<std::string_view, 16> kFloatPredicates{"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                                            "ueq",   "ugt", "uge", "ult", "ule", "une", "uno", "true"};

// Division by zero divides by one instead.
Val divide(const Val& left, const Val& right, bool is_signed) {
  LlvmBuilder& b = *left.builder;
  const Kind kind = left.type.kind;
  if (kind == Kind::I1) return left;
  const std::string_view op = is_signed ? "sdiv" : "udiv";
  if (right.known && *right.known > 0) return b.binary(op, left, right);
  const Val divisor = select(equal(right, 0), like(right, 1), right);
  const Val negating = is_signed ? equal(right, -1) : b.flag(false);
  const Val safe = select(negating, like(divisor, 1), divisor);
  // x86 has no vector division of integers, but that of floats with twice the bits is exact.
  const auto through_floats = [&](Kind real) {
    const std::string_view convert = is_signed ? "sitofp" : "uitofp";
    const Val ratio = b.cast(convert, left, real) / b.cast(convert, safe, real);
    return b.cast(is_signed ? "fptosi" : "fptoui", ratio, kind);
  };
  Val quotient;
  if (!left.is_vector() && !right.is_vector()) {
    quotient = b.binary(op, left, safe);
  } else if (kind != Kind::I64 && !right.is_vector()) {
    // The reciprocal is a little too large, so that a whole quotient is not rounded down; too little to reach the next.
    const std::string_view convert = is_signed ? "sitofp" : "uitofp";
    const Val reciprocal = b.real({Kind::F64}, 1 + 0x1p-40) / b.cast(convert, safe, Kind::F64);
    quotient = b.cast(is_signed ? "fptosi" : "fptoui", b.cast(convert, left, Kind::F64) * reciprocal, kind);
  } else if (kind != Kind::I64) {
    quotient = through_floats(kind == Kind::I32 ? Kind::F64 : Kind::F32);
  } else {
    const Val small = b.all(below_unsigned(left | safe, int64_t{1} << 52));
    quotient = b.branch(
        small, Odds::Likely, [&] { return Vals{through_floats(Kind::F64)}; },
        [&] { return Vals{b.binary(op, left, safe)}; })[0];
  }
  return is_signed ? select(negating, like(left, 0) - left, quotient) : quotient;
}

// As on a GPU, shifting by the width or more shifts everything out.
Val shift(Opcode code, const Val& value, const Val& amount) {
  LlvmBuilder& b = *value.builder;
  const int bits = bits_of(value.type.kind);
  if (bits == 1) return code == ShrS ? value : value & invert(amount);
  const Val in_range = below_unsigned(amount, bits);
  if (code == ShrS) return b.binary("ashr", value, select(in_range, amount, bits - 1));
  return select(in_range, code == Shl ? value << amount : value >> amount, 0);
}

Val multiply_high(const Val& left, const Val& right) {
  LlvmBuilder& b = *left.builder;
  const int bits = bits_of(left.type.kind);
  if (bits < 64) {
    return b.resize((b.cast("zext", left, Kind::I64) * b.cast("zext", right, Kind::I64)) >> bits, left.type.kind);
  }
  constexpr int64_t kLow = 0xFFFFFFFF;
  const Val cross = (left >> 32) * (right & kLow) + (((left & kLow) * (right & kLow)) >> 32);
  return (left >> 32) * (right >> 32) + (cross >> 32) + (((left & kLow) * (right >> 32) + (cross & kLow)) >> 32);
}

// Saturates at 32 or 64 bits, and turns NaN into 0. Narrower types take the low bits of that.
Val to_integer(const Val& value, Kind kind, bool is_signed) {
  LlvmBuilder& b = *value.builder;
  const Kind wide = std::max(kind, Kind::I32);
  is_signed = is_signed || kind != wide;
  const int bits = bits_of(wide) - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, bits);
  const Val raised = at_least(value, is_signed ? -limit : 0.0);
  const Val inside = b.freeze(b.cast(is_signed ? "fptosi" : "fptoui", raised, wide));
  const Val largest = like(inside, ~uint64_t{0} >> (64 - bits));
  return b.resize(select(value < limit, inside, select(value >= limit, largest, 0)), kind);
}

// A NaN loses to a number. This is a minimum or maximum instruction and one blend.
Val extreme_number(const Val& left, const Val& right, bool largest) {
  const Val picked = select(largest ? right > left : right < left, right, left);
  return select(left.builder->compare("uno", left, left), right, picked);
}

Val library_function(std::string_view name, const Vals& operands) {
  if (Val inlined = inline_math(name, operands)) return inlined;
  const Kind kind = operands[0].type.kind;
  return call_per_lane(fmt::format("{}{}", name, kind == Kind::F32 ? "f" : ""), kind, operands);
}

Val external_function(std::string_view symbol, Kind result, const Vals& operands) {
  constexpr std::string_view kPrefix = "jumar_math_";
  const std::string_view name = symbol.substr(kPrefix.size(), symbol.rfind('_') - kPrefix.size());
  Val inlined = result == Kind::F32 ? inline_math(name, operands) : Val{};
  return inlined ? inlined : call_per_lane(symbol, result, operands);
}

}  // namespace

Val emit_constant(LlvmBuilder& builder, Elem elem, int64_t bits) {
  if (elem == Elem::F64) return builder.real({Kind::F64}, std::bit_cast<double>(bits));
  if (elem == Elem::F32) return builder.real({Kind::F32}, std::bit_cast<float>(static_cast<int32_t>(bits)));
  return builder.integer({register_kind(elem)}, bits);
}

Val emit_elementwise(const ir::Op& op, const Vals& operands) {
  const Val& x = operands.at(0);
  const Val& y = operands.back();
  LlvmBuilder& b = *x.builder;
  const ir::Type& type = op.result()->type;
  const Kind kind = register_kind(type.elem);
  if (const auto it = kInstructions.find(op.code); it != kInstructions.end()) return b.binary(it->second, x, y);
  if (const auto it = kIntrinsics.find(op.code); it != kIntrinsics.end()) return b.intrinsic(it->second, operands);
  if (const auto it = kCasts.find(op.code); it != kCasts.end()) return b.cast(it->second, x, kind);
  if (const auto it = kLibrary.find(op.code); it != kLibrary.end()) return library_function(it->second, operands);
  switch (op.code) {
    case DivS:
    case DivU:
      return divide(x, y, op.code == DivS);
    case RemS:
    case RemU:
      return x - divide(x, y, op.code == RemS) * y;
    case Shl:
    case ShrS:
    case ShrU:
      return shift(op.code, x, y);
    case MulHighU:
      return multiply_high(x, y);
    case Abs:
      return b.intrinsic("smax", {x, like(x, 0) - x});
    case FNeg:
      return b.negate(x);
    case MinNum:
    case MaxNum:
      return extreme_number(x, y, op.code == MaxNum);
    case Rsqrt:
      return like(x, 1.0) / b.intrinsic("sqrt", {x});
    case Extern:
      return external_function(op.text, kind, operands);
    case Compare:
      return b.compare(kIntegerPredicates.at(op.attributes[0]), x, y);
    case FCompare:
      return b.compare(kFloatPredicates.at(op.attributes[0]), x, y);
    case Select:
      return b.select(x, operands[1], y);
    case FCast:
      return convert_float(x, op.operands[0]->type.elem, type.elem, op.attributes[0] != 0);
    case FToS:
    case FToU:
      return to_integer(x, kind, op.code == FToS);
    case Bitcast:
      return b.bitcast(x, x.type.with(kind));
    case AddPtr:
      return x + b.resize(y, Kind::I64) * byte_size(type.pointee);
    default:
      throw CompileError(fmt::format("{} is not an element-wise op", info(op.code).name), *op.where);
  }
}

}  // namespace jumar::host
