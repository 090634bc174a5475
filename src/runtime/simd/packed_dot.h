// Products on instructions that take 32-bit words which hold two or four elements that are adjacent in depth. The rows
// of A have that form already; B is repacked.
#pragma once

#include "runtime/simd/dot.h"

namespace jumar::simd {

template <int Lanes>
struct PackedWords {
  using Word = uint32_t;
  using Words = Vector<uint32_t, Lanes>;
  static constexpr int kLanes = Lanes;
  static constexpr int kRegisters = Lanes == 16 ? 32 : 16;
  static constexpr bool kHasRowStarts = false;
};

template <class Rule>
void packed_dot(void* result, const void* addend, const void* a, const void* b, int64_t batch, int64_t rows,
                int64_t columns, int64_t depth, void* work, const Forecast* ahead, int64_t ahead_count) {
  using Element = typename Rule::Element;
  using Sum = typename Rule::Sum;
  constexpr int64_t kLanes = Rule::kLanes;
  constexpr int64_t kPerWord = 4 / sizeof(Element);
  const int64_t words = depth / kPerWord;
  const int64_t pitch = (columns + kLanes - 1) / kLanes * kLanes;
  auto* packed = static_cast<uint32_t*>(work);
  for (int64_t item = 0; item < batch; ++item) {
    for (int64_t word = 0; word < words; ++word) {
      const Element* from = static_cast<const Element*>(b) + (item * depth + word * kPerWord) * columns;
      for (int64_t column = 0; column < columns; column += kLanes) {
        typename Rule::Words merged{};
        for (int64_t k = 0; k < kPerWord; ++k)
          merged |= Rule::widen(from + k * columns + column) << (32 / kPerWord * k);
        store(packed + word * pitch + column, merged);
      }
    }
    auto* row_starts = reinterpret_cast<Sum*>(packed + words * pitch);
    if constexpr (Rule::kHasRowStarts) {
      for (int64_t row = 0; row < rows; ++row) {
        row_starts[row] = Rule::row_start(static_cast<const Element*>(a) + (item * rows + row) * depth, depth);
      }
    }
    const int64_t at = item * rows * columns;
    const Product<Rule> product{static_cast<Sum*>(result) + at,
                                addend != nullptr ? static_cast<const Sum*>(addend) + at : nullptr,
                                static_cast<const uint32_t*>(a) + item * rows * words,
                                packed,
                                rows,
                                columns,
                                words,
                                pitch,
                                row_starts};
    product.run(ahead, item == 0 ? ahead_count : 0);
  }
}

}  // namespace jumar::simd
