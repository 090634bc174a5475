#pragma once

#include <utility>

#include "runtime/simd/vector.h"

namespace jumar::simd {

template <class T, int Bytes>
class Transposer {
 public:
  char* to;
  int64_t to_pitch;
  const char* from;
  int64_t from_pitch;

  // Square blocks of the widest size that fits, then the edges with smaller ones.
  template <int Side = (Bytes / sizeof(T) < 16 ? Bytes / sizeof(T) : 16)>
  void run(int64_t top, int64_t bottom, int64_t left, int64_t right) const {
    const int64_t rows_end = bottom - (bottom - top) % Side;
    const int64_t columns_end = right - (right - left) % Side;
    for (int64_t row = top; row < rows_end; row += Side) {
      for (int64_t column = left; column < columns_end; column += Side) block<Side>(row, column);
    }
    if constexpr (Side > 1) {
      constexpr int kNext = Side > 4 ? 4 : 1;
      if (columns_end < right) run<kNext>(top, rows_end, columns_end, right);
      if (rows_end < bottom) run<kNext>(rows_end, bottom, left, right);
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  // Interleaves the lanes of both from `First` on.
  template <int First, class V, int... K>
  [[gnu::always_inline]] static V zip(V even, V odd, std::integer_sequence<int, K...> /*lanes*/) {
#if defined(__clang__)
    return __builtin_shufflevector(even, odd, (First + K / 2 + K % 2 * sizeof...(K))...);
#else
    return __builtin_shuffle(even, odd, V{(First + K / 2 + K % 2 * sizeof...(K))...});
#endif
  }

  // log2(Side) perfect shuffles of the rows transpose them.
  template <int Side>
  void block(int64_t row, int64_t column) const {
    using V = Vector<T, Side>;
    constexpr auto kLanes = std::make_integer_sequence<int, Side>();
    const Transposer here = *this;
    V rows[Side];  // NOLINT(modernize-avoid-c-arrays): std::array has inline functions
    V next[Side];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 16
    for (int k = 0; k < Side; ++k) rows[k] = load<V>(here.from + (row + k) * here.from_pitch + column * kSize);
    if constexpr (Side > 1) {
#pragma GCC unroll 4
      for (int round = 0; round < __builtin_ctz(Side); ++round) {
#pragma GCC unroll 16
        for (int64_t k = 0; k < Side / 2; ++k) {
          next[2 * k] = zip<0>(rows[k], rows[k + Side / 2], kLanes);
          next[2 * k + 1] = zip<Side / 2>(rows[k], rows[k + Side / 2], kLanes);
        }
#pragma GCC unroll 16
        for (int k = 0; k < Side; ++k) rows[k] = next[k];
      }
    }
#pragma GCC unroll 16
    for (int k = 0; k < Side; ++k) store(here.to + (column + k) * here.to_pitch + row * kSize, rows[k]);
  }
};

template <int Bytes>
void transpose(char* to, int64_t to_pitch, const char* from, int64_t from_pitch, int64_t rows, int64_t columns,
               int64_t size) {
  if (size == 1) Transposer<uint8_t, Bytes>{to, to_pitch, from, from_pitch}.run(0, rows, 0, columns);
  if (size == 2) Transposer<uint16_t, Bytes>{to, to_pitch, from, from_pitch}.run(0, rows, 0, columns);
  if (size == 4) Transposer<uint32_t, Bytes>{to, to_pitch, from, from_pitch}.run(0, rows, 0, columns);
  if (size == 8) Transposer<uint64_t, Bytes>{to, to_pitch, from, from_pitch}.run(0, rows, 0, columns);
}

}  // namespace jumar::simd
