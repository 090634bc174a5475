#if defined(__x86_64__)
#include <immintrin.h>

#include "runtime/simd/dot.h"
#include "runtime/simd/table.h"
#include "runtime/simd/transpose.h"

namespace jumar::simd {
namespace {

// These instructions take 32-bit words that hold two or four elements which are adjacent in depth. The rows of A have
// that form already; B is repacked.
struct PackedWords {
  using Word = uint32_t;
  using Words = Vector<uint32_t, 16>;
  static constexpr int kLanes = 16;
  static constexpr int kRegisters = 32;
};

// The instruction treats subnormal numbers as zero.
struct PairsOfBf16 : PackedWords {
  static constexpr bool kHasRowStarts = false;
  using Element = uint16_t;
  using Sum = float;
  using Sums = Vector<float, 16>;

  static Sums step(Sums sums, Word a, Words b) { return _mm512_dpbf16_ps(sums, (__m512bh)b, (__m512bh)(Words{} + a)); }
  static Words widen(const Element* from) { return (Words)_mm512_cvtepu16_epi32(load<__m256i>(from)); }
};

// One operand of the instruction is unsigned. So B is raised by 128, and 128 times each row's sum of A is taken off.
struct QuadsOfInt8 : PackedWords {
  static constexpr bool kHasRowStarts = true;
  using Element = uint8_t;
  using Sum = uint32_t;
  using Sums = Words;

  static Sums step(Sums sums, Word a, Words b) {
    // Not the intrinsic: with it, GCC 12 copies each sum to another register and back.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(b), "v"(Words{} + a));
    return sums;
  }
  static Words widen(const Element* from) { return (Words)_mm512_cvtepu8_epi32(load<__m128i>(from)) ^ 0x80; }
  static Sum row_start(const Element* row, int64_t length) {
    __m512i excess{};
    for (int64_t k = 0; k < length; k += 64) {
      const __mmask64 inside = length - k >= 64 ? ~uint64_t{0} : (uint64_t{1} << (length - k)) - 1;
      excess = _mm512_dpbusd_epi32(excess, _mm512_set1_epi8(-128), _mm512_maskz_loadu_epi8(inside, row + k));
    }
    return 0 - static_cast<Sum>(_mm512_reduce_add_epi32(excess));
  }
};

template <class Rule>
void packed_dot(void* result, const void* addend, const void* a, const void* b, int64_t batch, int64_t rows,
                int64_t columns, int64_t depth, void* work) {
  using Element = typename Rule::Element;
  using Sum = typename Rule::Sum;
  constexpr int64_t kPerWord = 4 / sizeof(Element);
  const int64_t words = depth / kPerWord;
  const int64_t pitch = (columns + 15) / 16 * 16;
  auto* packed = static_cast<uint32_t*>(work);
  for (int64_t item = 0; item < batch; ++item) {
    for (int64_t word = 0; word < words; ++word) {
      const Element* from = static_cast<const Element*>(b) + (item * depth + word * kPerWord) * columns;
      for (int64_t column = 0; column < columns; column += 16) {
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
    product.run();
  }
}

}  // namespace

const Table kAvx512{dot<float, 64>, dot<double, 64>,         dot<uint32_t, 64>,      dot<uint64_t, 64>,
                    transpose<64>,  packed_dot<PairsOfBf16>, packed_dot<QuadsOfInt8>};

}  // namespace jumar::simd
#endif
