// Vectors of JUMAR_VECTOR_BYTES bytes. Everything here has internal linkage, for the reason in runtime/simd/vector.h.
#pragma once

#include "machine/simd/routines.h"
#include "runtime/simd/vector.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace jumar::machine {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

using simd::load;
using simd::store;
using simd::Vector;

constexpr int kBytes = JUMAR_VECTOR_BYTES;
constexpr int kLanes = kBytes / 4;
using Floats = Vector<float, kLanes>;
using Ints = Vector<int32_t, kLanes>;
using Words = Vector<uint32_t, kLanes>;

template <class V>
[[gnu::always_inline]] inline void store_part(void* to, V value, int64_t bytes) {
#if JUMAR_VECTOR_BYTES == 64
  __m512i whole{};
  __builtin_memcpy(&whole, &value, sizeof(V));
  _mm512_mask_storeu_epi8(to, (uint64_t{1} << bytes) - 1, whole);
#else
  __builtin_memcpy(to, &value, bytes);
#endif
}

// Stores step(0), step(1) and so on, which are vectors, until `bytes` are written.
template <class Step>
[[gnu::always_inline]] inline void produce(void* to, int64_t bytes, const Step& step) {
  constexpr int64_t kSize = sizeof(step(0));
  auto* out = static_cast<char*>(to);
  int64_t k = 0;
  for (; (k + 2) * kSize <= bytes; k += 2) {
    const auto first = step(k), second = step(k + 1);
    store(out + k * kSize, first);
    store(out + (k + 1) * kSize, second);
  }
  for (; k * kSize < bytes; ++k) {
    const auto last = step(k);
    (k + 1) * kSize > bytes ? store_part(out + k * kSize, last, bytes - k * kSize) : store(out + k * kSize, last);
  }
}

template <class V>
[[gnu::always_inline]] inline V nth(const void* from, int64_t k) {
  return load<V>(static_cast<const char*>(from) + k * sizeof(V));
}

template <class V>
[[gnu::always_inline]] inline V nth(Source from, int64_t k) {
  return nth<V>(from.data, k * static_cast<int64_t>(from.steps));
}

inline Floats all(float value) { return Floats{} + value; }
inline Floats magnitude(Floats x) { return (Floats)((Words)x & 0x7fffffff); }
inline Floats with_sign_of(Floats size, Floats sign) { return (Floats)((Words)size | ((Words)sign & 0x80000000)); }
// These two keep a NaN in `x`.
#if JUMAR_VECTOR_BYTES == 32
inline Floats at_least(Floats x, float low) { return _mm256_max_ps(all(low), x); }
inline Floats at_most(Floats x, float high) { return _mm256_min_ps(all(high), x); }
#else
inline Floats at_least(Floats x, float low) { return x < low ? all(low) : x; }
inline Floats at_most(Floats x, float high) { return x > high ? all(high) : x; }
#endif

// NaN wins, as on the chip.
template <class V>
V larger(V a, V b) {
  return (a > b) | (a != a) ? a : b;  // NOLINT(misc-redundant-expression)
}

template <class V>
V smaller(V a, V b) {
  return (a < b) | (a != a) ? a : b;  // NOLINT(misc-redundant-expression)
}

// A bit per lane that is all ones.
inline uint32_t bits_of(Ints lanes) {
#if JUMAR_VECTOR_BYTES == 64
  return _mm512_movepi32_mask((__m512i)lanes);
#elif JUMAR_VECTOR_BYTES == 32
  return _mm256_movemask_ps((__m256)lanes);
#else
  const Ints weighted = lanes & Ints{1, 2, 4, 8};
  return weighted[0] | weighted[1] | weighted[2] | weighted[3];
#endif
}

inline Ints lane_numbers() {
  Ints numbers{};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

}  // namespace
}  // namespace jumar::machine
