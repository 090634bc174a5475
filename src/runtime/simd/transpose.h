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
      for (int64_t column = left; column < columns_end; column += Side) {
        if constexpr (Bytes == 32 && Side * kSize == 32) {
          half_block<Side>(row, column);
          half_block<Side>(row, column + Side / 2);
        } else {
          block<Side>(row, column);
        }
      }
    }
    if constexpr (Side > 1) {
      constexpr int kNext = Side > 4 ? 4 : 1;
      if (columns_end < right) run<kNext>(top, rows_end, columns_end, right);
      if (rows_end < bottom) run<kNext>(rows_end, bottom, left, right);
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  // Interleaves the first or the second halves of both, within each group of lanes.
  template <int Group, int Half, class V, int... K>
  [[gnu::always_inline]] static V zip(V even, V odd, std::integer_sequence<int, K...> /*lanes*/) {
#if defined(__clang__)
    return __builtin_shufflevector(even, odd,
                                   (K / Group * Group + (Half * Group + K % Group) / 2 + K % 2 * sizeof...(K))...);
#else
    return __builtin_shuffle(even, odd,
                             V{(K / Group * Group + (Half * Group + K % Group) / 2 + K % 2 * sizeof...(K))...});
#endif
  }

  // log2(Group) perfect shuffles of as many rows transpose each group of lanes.
  template <int Group, class V>
  [[gnu::always_inline]] void turn_and_store(V* rows, int64_t row, int64_t column) const {
    constexpr auto kLanes = std::make_integer_sequence<int, sizeof(V) / kSize>();
    const Transposer here = *this;
    V next[Group];  // NOLINT(modernize-avoid-c-arrays): std::array has inline functions
    if constexpr (Group > 1) {
#pragma GCC unroll 4
      for (int round = 0; round < __builtin_ctz(Group); ++round) {
#pragma GCC unroll 16
        for (int64_t k = 0; k < Group / 2; ++k) {
          next[2 * k] = zip<Group, 0>(rows[k], rows[k + Group / 2], kLanes);
          next[2 * k + 1] = zip<Group, 1>(rows[k], rows[k + Group / 2], kLanes);
        }
#pragma GCC unroll 16
        for (int k = 0; k < Group; ++k) rows[k] = next[k];
      }
    }
#pragma GCC unroll 16
    for (int k = 0; k < Group; ++k) store(here.to + (column + k) * here.to_pitch + row * kSize, rows[k]);
  }

  template <int Side>
  void block(int64_t row, int64_t column) const {
    using V = Vector<T, Side>;
    V rows[Side];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 16
    for (int k = 0; k < Side; ++k) rows[k] = load<V>(from + (row + k) * from_pitch + column * kSize);
    turn_and_store<Side>(rows, row, column);
  }

  // AVX2 shuffles cheaply only within half a vector. So each half is loaded from a row of its own.
  template <int Side>
  void half_block(int64_t row, int64_t column) const {
    using Half = Vector<T, Side / 2>;
    Vector<T, Side> rows[Side / 2];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 16
    for (int k = 0; k < Side / 2; ++k) {
      const char* upper = from + (row + k) * from_pitch + column * kSize;
      asm("vinserti128 $1, %2, %t1, %0"
          : "=x"(rows[k])
          : "x"(load<Half>(upper)), "xm"(load<Half>(upper + Side / 2 * from_pitch)));
    }
    turn_and_store<Side / 2>(rows, row, column);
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
