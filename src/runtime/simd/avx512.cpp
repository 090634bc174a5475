#if defined(__x86_64__)
#include <immintrin.h>

#include "runtime/simd/packed_dot.h"
#include "runtime/simd/table.h"
#include "runtime/simd/transpose.h"

namespace jumar::simd {
namespace {

// The instruction treats subnormal numbers as zero.
struct PairsOfBf16 : PackedWords<16> {
  using Element = uint16_t;
  using Sum = float;
  using Sums = Vector<float, 16>;

  static Sums step(Sums sums, Word a, Words b) { return _mm512_dpbf16_ps(sums, (__m512bh)b, (__m512bh)(Words{} + a)); }
  static Words widen(const Element* from) { return (Words)_mm512_cvtepu16_epi32(load<__m256i>(from)); }
};

// One operand of the instruction is unsigned. So B is raised by 128, and 128 times each row's sum of A is taken off.
struct QuadsOfInt8 : PackedWords<16> {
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

}  // namespace

const Table kAvx512{dot<float, 64>, dot<double, 64>, dot<uint32_t, 64>,       dot<uint64_t, 64>,
                    transpose<64>,  nullptr,         packed_dot<PairsOfBf16>, packed_dot<QuadsOfInt8>};

}  // namespace jumar::simd
#endif
