// The integer functions of libdevice. A leading u in a name marks the version for unsigned operands.
#include <bit>
#include <cstdint>
#include <type_traits>

namespace jumar {
namespace {

template <typename T>
using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;

template <typename T>
T reverse_bits(T x) {
  T reversed = 0;
  for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit, x >>= 1U) reversed = (reversed << 1U) | (x & 1U);
  return reversed;
}

template <typename T>
Wide<T> low_24_bits(T x) {
  constexpr int kDropped = 8 * sizeof(T) - 24;
  return static_cast<T>(x << kDropped) >> kDropped;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define JUMAR_BITS(T, suffix)                                                                      \
  extern "C" int32_t jumar_math_clz_##suffix(T x) { return std::countl_zero(x); }                  \
  extern "C" int32_t jumar_math_popc_##suffix(T x) { return std::popcount(x); }                    \
  extern "C" int32_t jumar_math_ffs_##suffix(T x) { return x == 0 ? 0 : std::countr_zero(x) + 1; } \
  extern "C" T jumar_math_brev_##suffix(T x) { return reverse_bits(x); }

#define JUMAR_ARITHMETIC(T, sign, suffix)                                                                   \
  extern "C" T jumar_math_##sign##mulhi_##suffix(T x, T y) { return T(Wide<T>{x} * y >> (8 * sizeof(T))); } \
  extern "C" T jumar_math_##sign##mul24_##suffix(T x, T y) { return T(low_24_bits(x) * low_24_bits(y)); }   \
  extern "C" T jumar_math_##sign##hadd_##suffix(T x, T y) { return T((Wide<T>{x} + y) >> 1); }              \
  extern "C" T jumar_math_##sign##rhadd_##suffix(T x, T y) { return T((Wide<T>{x} + y + 1) >> 1); }         \
  extern "C" T jumar_math_##sign##sad_##suffix(T x, T y, T z) {                                             \
    return T((x > y ? Wide<T>{x} - y : Wide<T>{y} - x) + z);                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

JUMAR_BITS(uint32_t, i32)
JUMAR_BITS(uint64_t, i64)
JUMAR_ARITHMETIC(int32_t, , i32)
JUMAR_ARITHMETIC(int64_t, , i64)
JUMAR_ARITHMETIC(uint32_t, u, i32)
JUMAR_ARITHMETIC(uint64_t, u, i64)

// Each of the selector's four low nibbles picks one of the eight bytes of y:x.
extern "C" uint32_t jumar_math_byte_perm_i32(uint32_t x, uint32_t y, uint32_t selector) {
  const uint64_t bytes = (uint64_t{y} << 32U) | x;
  uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    result |= static_cast<uint32_t>((bytes >> (8 * ((selector >> (4 * i)) & 7U))) & 0xFFU) << (8 * i);
  }
  return result;
}

}  // namespace jumar
