#if defined(__x86_64__)
#include <immintrin.h>

#include "runtime/simd/packed_dot.h"
#include "runtime/simd/table.h"
#include "runtime/simd/transpose.h"

namespace jumar::simd {
namespace {

struct PairsOfInt16 : PackedWords<8> {
  using Element = uint16_t;
  using Sum = uint32_t;
  using Sums = Words;

  static Sums step(Sums sums, Word a, Words b) {
    // Not the intrinsics: with them, GCC 12 puts off the additions and runs out of registers.
    Words products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(b), "x"(Words{} + a));
    return sums;
  }
  static Words widen(const Element* from) { return (Words)_mm256_cvtepu16_epi32(load<__m128i>(from)); }
};

}  // namespace

const Table kAvx2{dot<float, 32>,    dot<double, 32>, dot<uint32_t, 32>,
                  dot<uint64_t, 32>, transpose<32>,   packed_dot<PairsOfInt16>};

}  // namespace jumar::simd
#endif
