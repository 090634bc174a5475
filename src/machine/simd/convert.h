#pragma once

#include "machine/simd/maths.h"

namespace jumar::machine {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

using Shorts = Vector<uint16_t, kLanes>;

inline Floats from_half(Shorts bits) {
#if JUMAR_VECTOR_BYTES == 64
  return _mm512_maskz_cvtph_ps(0xffff, (__m256i)bits);
#elif JUMAR_VECTOR_BYTES == 32
  return _mm256_cvtph_ps((__m128i)bits);
#else
  const Words wide = __builtin_convertvector(bits, Words);
  const Words size = (wide & 0x7fff) << 13;
  return (Floats)((size >= 0x0f800000 ? size | 0x7f800000 : (Words)((Floats)size * 0x1p112F)) | (wide & 0x8000) << 16);
#endif
}

inline Shorts to_half(Floats x) {
#if JUMAR_VECTOR_BYTES == 64
  return (Shorts)_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT);
#elif JUMAR_VECTOR_BYTES == 32
  return (Shorts)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
#else
  const Words size = (Words)magnitude(x);
  const Words finite =
      size < 0x38800000 ? (Words)(magnitude(x) + 0.5F) & 0x7ff : (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  const Words special = size > 0x7f800000 ? Words{} + 0x7e00 : Words{} + 0x7c00;
  return __builtin_convertvector((size >= 0x47800000 ? special : finite) | ((Words)x >> 16 & 0x8000), Shorts);
#endif
}

inline Floats from_brain(Shorts bits) { return (Floats)(__builtin_convertvector(bits, Words) << 16); }

inline Shorts to_brain(Floats x) {
  const Words bits = (Words)x;
  return __builtin_convertvector(
      (bits & 0x7fffffff) > 0x7f800000 ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16, Shorts);
}

template <class T>
Floats from_integer(Vector<T, kLanes> values) {
  return __builtin_convertvector(__builtin_convertvector(values, Ints), Floats);
}

// NaN gives 0.
template <class T, int32_t kLow, int32_t kHigh>
Vector<T, kLanes> to_integer(Floats x) {
  const Floats inside = at_most(at_least(x, kLow), sizeof(T) == 4 ? 0x1.fffffep30F : kHigh);
  const Ints whole = __builtin_convertvector(x == x ? inside : all(0), Ints);  // NOLINT(misc-redundant-expression)
  return __builtin_convertvector(x >= static_cast<float>(kHigh) ? Ints{} + kHigh : whole, Vector<T, kLanes>);
}

template <class To, class From, To (*kConvert)(From)>
void each(void* to, const void* from, int64_t count) {
  produce(to, count * (sizeof(To) / kLanes), [=](int64_t k) { return kConvert(nth<From>(from, k)); });
}

template <class T>
constexpr Conversion kFromInteger = each<Floats, Vector<T, kLanes>, from_integer<T>>;
template <class T, int32_t kLow, int32_t kHigh>
constexpr Conversion kToInteger = each<Vector<T, kLanes>, Floats, to_integer<T, kLow, kHigh>>;

inline Floats same(Floats x) { return x; }

inline Conversion widen(Type from) {
  switch (from) {
    case Type::F32:
      return each<Floats, Floats, same>;
    case Type::F16:
      return each<Floats, Shorts, from_half>;
    case Type::BF16:
      return each<Floats, Shorts, from_brain>;
    case Type::I8:
      return kFromInteger<int8_t>;
    case Type::U8:
      return kFromInteger<uint8_t>;
    case Type::I16:
      return kFromInteger<int16_t>;
    case Type::I32:
      return kFromInteger<int32_t>;
    default:
      return nullptr;
  }
}

inline Conversion narrow(Type to) {
  switch (to) {
    case Type::F32:
      return each<Floats, Floats, same>;
    case Type::F16:
      return each<Shorts, Floats, to_half>;
    case Type::BF16:
      return each<Shorts, Floats, to_brain>;
    case Type::I8:
      return kToInteger<int8_t, INT8_MIN, INT8_MAX>;
    case Type::U8:
      return kToInteger<uint8_t, 0, UINT8_MAX>;
    case Type::I16:
      return kToInteger<int16_t, INT16_MIN, INT16_MAX>;
    case Type::I32:
      return kToInteger<int32_t, INT32_MIN, INT32_MAX>;
    default:
      return nullptr;
  }
}

inline void round_to_whole(Rounding rounding, float* to, const float* from, int64_t count) {
  const Conversion chosen = rounding == Rounding::Floor   ? each<Floats, Floats, down>
                            : rounding == Rounding::Ceil  ? each<Floats, Floats, up>
                            : rounding == Rounding::Round ? each<Floats, Floats, half_away>
                            : rounding == Rounding::Trunc ? each<Floats, Floats, inward>
                                                          : each<Floats, Floats, nearest>;
  chosen(to, from, count);
}

}  // namespace
}  // namespace jumar::machine
