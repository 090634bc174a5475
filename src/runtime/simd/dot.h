// Matrix products, in blocks whose sums stay in registers.
#pragma once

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

  // A panel of B stays in the first-level cache while all rows of A pass by.
  void run() const {
    int64_t column = 0;
    if constexpr (Rule::kRegisters == 32) {
      for (; column + 4 * kLanes <= columns; column += 4 * kLanes) panel<6, 4>(column);
    }
    for (; column + 2 * kLanes <= columns; column += 2 * kLanes) panel<Rule::kRegisters == 32 ? 8 : 6, 2>(column);
    for (; column < columns; column += kLanes) panel<8, 1>(column);
  }

 private:
  using Sums = typename Rule::Sums;
  using Words = typename Rule::Words;
  static constexpr int64_t kLanes = Rule::kLanes;

  template <int Rows, int Vectors>
  void panel(int64_t column) const {
    int64_t row = 0;
    // Two blocks of four beat one of six and one of two.
    for (; row + Rows <= rows && (Rows != 6 || rows - row != 8); row += Rows) block<Rows, Vectors>(row, column);
    for (; row + 4 <= rows; row += 4) block<4, Vectors>(row, column);
    for (; row < rows; ++row) block<1, Vectors>(row, column);
  }

  template <int Rows, int Vectors>
  [[gnu::noinline]] void block(int64_t row, int64_t column) const {
    const int64_t corner = row * columns + column;
    Sums sums[Rows * Vectors];  // NOLINT(modernize-avoid-c-arrays): std::array has inline functions
#pragma GCC unroll 32
    for (int k = 0; k < Rows * Vectors; ++k) {
      const int64_t at = corner + k / Vectors * columns + k % Vectors * kLanes;
      sums[k] = addend != nullptr ? load<Sums>(addend + at) : Sums{};
      if constexpr (Rule::kHasRowStarts) sums[k] += row_starts[row + k / Vectors];
      __builtin_prefetch((addend != nullptr ? addend : result) + at + Rows * columns);
    }
    const Word* left = a + row * depth;
    const Word* right = b + column;
#pragma GCC unroll 2
    for (int64_t step = 0; step < depth; ++step, right += b_pitch) {
#pragma GCC unroll 32
      for (int k = 0; k < Rows * Vectors; ++k) {
        sums[k] = Rule::step(sums[k], load<Word>(left + k / Vectors * depth + step),
                             load<Words>(right + k % Vectors * kLanes));
      }
    }
    Sum* const out = result + corner;
    const int64_t pitch = columns;
    const int64_t left_over = columns - column;
#pragma GCC unroll 32
    for (int k = 0; k < Rows * Vectors; ++k) {
      Sum* to = out + k / Vectors * pitch + k % Vectors * kLanes;
      if (Vectors > 1 || left_over >= kLanes) {
        store(to, sums[k]);
      } else {
        const Sums partial = sums[k];
        __builtin_memcpy(to, &partial, left_over * sizeof(Sum));
      }
    }
  }
};

template <class T, int Bytes>
void dot(void* result, const void* addend, const void* a, const void* b, int64_t batch, int64_t rows, int64_t columns,
         int64_t depth, void* /*work*/) {
  for (int64_t item = 0; item < batch; ++item) {
    const int64_t at = item * rows * columns;
    Product<MultiplyAdd<T, Bytes>>{static_cast<T*>(result) + at,
                                   addend != nullptr ? static_cast<const T*>(addend) + at : nullptr,
                                   static_cast<const T*>(a) + item * rows * depth,
                                   static_cast<const T*>(b) + item * depth * columns,
                                   rows,
                                   columns,
                                   depth,
                                   columns}
        .run();
  }
}

}  // namespace jumar::simd
