// The element types of the virtual NPU. Like every header in include/, this is C++17, as Ascend C is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace jumar {

template <class To, class From>
constexpr To with_bits_of(From value) {
  return __builtin_bit_cast(To, value);
}

struct HalfFormat {
  static constexpr float widen(uint16_t bits) {
    const uint32_t size = uint32_t{bits & 0x7fffU} << 13;
    const uint32_t finite = with_bits_of<uint32_t>(with_bits_of<float>(size) * 0x1p112F);
    return with_bits_of<float>((size >= 0x0f800000 ? size | 0x7f800000 : finite) | uint32_t{bits & 0x8000U} << 16);
  }

  static constexpr uint16_t narrow(float value) {
    const uint32_t size = with_bits_of<uint32_t>(value) & 0x7fffffff;
    const uint32_t sign = with_bits_of<uint32_t>(value) >> 16 & 0x8000;
    if (size >= 0x47800000) return sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00);
    // Adding 0.5 leaves a subnormal half, rounded, in the low bits.
    if (size < 0x38800000) return sign | (with_bits_of<uint32_t>(with_bits_of<float>(size) + 0.5F) & 0x7ff);
    return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  }
};

struct BrainFormat {
  static constexpr float widen(uint16_t bits) { return with_bits_of<float>(uint32_t{bits} << 16); }

  static constexpr uint16_t narrow(float value) {
    const auto bits = with_bits_of<uint32_t>(value);
    return (bits & 0x7fffffff) > 0x7f800000 ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

// A two-byte float. Arithmetic goes through float, and rounds back where both operands are of this type.
template <class Format>
struct NarrowFloat {
  uint16_t bits;

  NarrowFloat() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  constexpr NarrowFloat(T value) : bits(Format::narrow(static_cast<float>(value))) {}
  template <class Other>
  explicit constexpr NarrowFloat(NarrowFloat<Other> value) : bits(Format::narrow(value)) {}
  constexpr operator float() const { return Format::widen(bits); }

  constexpr NarrowFloat operator-() const { return -static_cast<float>(*this); }
  constexpr NarrowFloat& operator+=(float other) { return *this = static_cast<float>(*this) + other; }
  constexpr NarrowFloat& operator-=(float other) { return *this = static_cast<float>(*this) - other; }
  constexpr NarrowFloat& operator*=(float other) { return *this = static_cast<float>(*this) * other; }
  constexpr NarrowFloat& operator/=(float other) { return *this = static_cast<float>(*this) / other; }
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_NARROW_OPERATOR(op)                                            \
  template <class F>                                                         \
  constexpr NarrowFloat<F> operator op(NarrowFloat<F> a, NarrowFloat<F> b) { \
    return static_cast<float>(a) op static_cast<float>(b);                   \
  }
// NOLINTEND(bugprone-macro-parentheses)
JUMAR_NARROW_OPERATOR(+)
JUMAR_NARROW_OPERATOR(-)
JUMAR_NARROW_OPERATOR(*)
JUMAR_NARROW_OPERATOR(/)
#undef JUMAR_NARROW_OPERATOR

using Half = NarrowFloat<HalfFormat>;
using BFloat16 = NarrowFloat<BrainFormat>;

// Two of these share a byte, the first in its low half.
struct Int4 {
  uint8_t pair;
};

enum class Type : uint8_t { Other, Bool, I4, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64 };

template <class Qualified>
constexpr Type type_of() {
  using T = std::remove_cv_t<Qualified>;
  if constexpr (std::is_same_v<T, bool>) return Type::Bool;
  if constexpr (std::is_same_v<T, Int4>) return Type::I4;
  if constexpr (std::is_same_v<T, Half>) return Type::F16;
  if constexpr (std::is_same_v<T, BFloat16>) return Type::BF16;
  if constexpr (std::is_same_v<T, float>) return Type::F32;
  if constexpr (std::is_same_v<T, double>) return Type::F64;
  if constexpr (std::is_integral_v<T>) {
    const int doublings = __builtin_ctz(sizeof(T));
    return static_cast<Type>(static_cast<int>(Type::I8) + 2 * doublings + (std::is_unsigned_v<T> ? 1 : 0));
  }
  return Type::Other;
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline constexpr uint8_t kTypeBits[] = {8, 8, 4, 8, 8, 16, 16, 32, 32, 64, 64, 16, 16, 32, 64};

constexpr int64_t bits_in(Type type) { return kTypeBits[static_cast<size_t>(type)]; }

// The bytes that `count` elements fill.
constexpr int64_t bytes_of(Type type, int64_t count = 1) { return (count * bits_in(type) + 7) / 8; }

// As Ascend C spells it.
const char* name_of(Type type);

// A value of any element type, in the low bytes.
struct Scalar {
  uint64_t bits = 0;

  template <class T>
  static Scalar of(const T& value) {
    Scalar scalar;
    __builtin_memcpy(&scalar.bits, static_cast<const void*>(&value), sizeof(T));
    return scalar;
  }

  template <class T>
  [[nodiscard]] T as() const {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
  }
};

}  // namespace jumar
