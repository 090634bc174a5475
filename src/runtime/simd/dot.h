// Matrix products, in blocks whose sums stay in registers.
#pragma once

#include "runtime/simd/lookahead.h"
#include "runtime/simd/vector.h"

namespace jumar::simd {

// How sums grow: a word of A, given to all lanes, times a vector of words of B.
template <class T, int Bytes>
struct MultiplyAdd {
  using Word = T;
  using Sum = T;
  static constexpr int kLanes = Bytes / sizeof(T);
  static constexpr int kRegisters = Bytes == 64 ? 32 : 16;
  static constexpr bool kHasRowStarts = false;
  using Words = Vector<T, kLanes>;
  using Sums = Words;

  static Sums step(Sums sums, Word a, Words b) { return sums + a * b; }
};

template <class Rule>
class Product {
 public:
  using Word = typename Rule::Word;
  using Sum = typename Rule::Sum;

  Sum* result;
  const Sum* addend;
  const Word* a;
  const Word* b;  // a last, partial vector of each row is read whole
  int64_t rows, columns;
  int64_t depth;                    // in words
  int64_t b_pitch;                  // in words
  const Sum* row_starts = nullptr;  // added to each row, if the rule has them
  Word* panel_room = nullptr;       // optional: for two vectors of each row of B

  // A panel of B stays in the first-level cache while all rows of A pass by.
  void run(const Forecast* ahead, int64_t ahead_count) const {
    const int64_t blocks = rows * columns / (kLanes * Rule::kRegisters * 3 / 4);
    Lookahead<kLanes> next(ahead, ahead_count, blocks + 1);
    int64_t column = 0;
    if constexpr (Rule::kRegisters == 32) {
      for (; column + 4 * kLanes <= columns; column += 4 * kLanes) panel<6, 4>(column, next);
    }
    for (; column + 2 * kLanes <= columns; column += 2 * kLanes) panel<Rule::kRegisters == 32 ? 8 : 6, 2>(column, next);
    for (; column < columns; column += kLanes) panel<8, 1>(column, next);
  }

 private:
  using Sums = typename Rule::Sums;
  using Words = typename Rule::Words;
  static constexpr int64_t kLanes = Rule::kLanes;

  // Where rows of B are this far apart, a narrow panel falls into a few sets of the cache, and evicts itself.
  static constexpr int64_t kCrowdedPitch = 256 / sizeof(Word);
  static constexpr int64_t kRowsWorthACopy = 24;

  template <int Rows, int Vectors>
  void panel(int64_t column, Lookahead<kLanes>& next) const {
    const Word* right = b + column;
    int64_t pitch = b_pitch;
    if (Vectors == 2 && panel_room != nullptr && pitch >= kCrowdedPitch && rows >= kRowsWorthACopy) {
      pitch = 2 * kLanes;
      for (int64_t step = 0; step < depth; ++step) {
        store(panel_room + step * pitch, load<Words>(right + step * b_pitch));
        store(panel_room + step * pitch + kLanes, load<Words>(right + step * b_pitch + kLanes));
      }
      right = panel_room;
    }
    int64_t row = 0;
    // Two blocks of four beat one of six and one of two.
    for (; row + Rows <= rows && (Rows != 6 || rows - row != 8); row += Rows) {
      next.fetch();
      block<Rows, Vectors>(row, column, right, pitch);
    }
    for (; row + 4 <= rows; row += 4) {
      next.fetch();
      block<4, Vectors>(row, column, right, pitch);
    }
    for (; row < rows; ++row) block<1, Vectors>(row, column, right, pitch);
  }

  // Hides the sum from the compiler, which would otherwise work out every address first and spill them.
  template <class T>
  [[gnu::always_inline]] static T* advanced(T* pointer, int64_t distance) {
    pointer += distance;
    asm("" : "+r"(pointer));
    return pointer;
  }

  template <int Rows, int Vectors>
  [[gnu::noinline]] void block(int64_t row, int64_t column, const Word* right, int64_t right_pitch) const {
    const int64_t pitch = columns;
    const int64_t corner = row * pitch + column;
    Sums sums[Rows * Vectors] = {};  // NOLINT(modernize-avoid-c-arrays): std::array has inline functions
    if (addend != nullptr) {
      const Sum* from = addend + corner;
#pragma GCC unroll 32
      for (int k = 0; k < Rows * Vectors; ++k) {
        sums[k] = load<Sums>(from + k % Vectors * kLanes);
        if (k % Vectors == Vectors - 1) from = advanced(from, pitch);
      }
    }
    const Sum* below = (addend != nullptr ? addend : result) + corner + Rows * pitch;
#pragma GCC unroll 32
    for (int k = 0; k < Rows * Vectors; ++k) {
      if constexpr (Rule::kHasRowStarts) sums[k] += row_starts[row + k / Vectors];
      if (k % Vectors * sizeof(Sums) % 64 == 0) __builtin_prefetch(below + k % Vectors * kLanes);
      if (k % Vectors == Vectors - 1) below = advanced(below, pitch);
    }
    const Word* left = a + row * depth;
#pragma GCC unroll 2
    for (int64_t step = 0; step < depth; ++step, right += right_pitch) {
#pragma GCC unroll 32
      for (int k = 0; k < Rows * Vectors; ++k) {
        sums[k] = Rule::step(sums[k], load<Word>(left + k / Vectors * depth + step),
                             load<Words>(right + k % Vectors * kLanes));
      }
    }
    Sum* to = result + corner;
    const int64_t left_over = pitch - column;
#pragma GCC unroll 32
    for (int k = 0; k < Rows * Vectors; ++k) {
      if (Vectors > 1 || left_over >= kLanes) {
        store(to + k % Vectors * kLanes, sums[k]);
      } else {
        const Sums partial = sums[k];
        __builtin_memcpy(to, &partial, left_over * sizeof(Sum));
      }
      if (k % Vectors == Vectors - 1) to = advanced(to, pitch);
    }
  }
};

template <class T, int Bytes>
void dot(void* result, const void* addend, const void* a, const void* b, int64_t batch, int64_t rows, int64_t columns,
         int64_t depth, void* work, const Forecast* ahead, int64_t ahead_count) {
  for (int64_t item = 0; item < batch; ++item) {
    const int64_t at = item * rows * columns;
    Product<MultiplyAdd<T, Bytes>>{static_cast<T*>(result) + at,
                                   addend != nullptr ? static_cast<const T*>(addend) + at : nullptr,
                                   static_cast<const T*>(a) + item * rows * depth,
                                   static_cast<const T*>(b) + item * depth * columns,
                                   rows,
                                   columns,
                                   depth,
                                   columns,
                                   nullptr,
                                   Bytes < 64 ? static_cast<T*>(work) : nullptr}
        .run(ahead, item == 0 ? ahead_count : 0);
  }
}

}  // namespace jumar::simd
