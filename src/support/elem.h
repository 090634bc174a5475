#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace jumar {

// The type of one element of a tile. Integers have no sign; operations do.
enum class Elem : uint8_t { I1, I8, I16, I32, I64, E4M3, E5M2, E4M3Fnuz, E5M2Fnuz, F16, BF16, F32, F64, Ptr };

// How a float format spends its highest exponent.
enum class Specials : uint8_t {
  Ieee,          // infinities and NaNs
  NanOnly,       // all ones is NaN; no infinity
  NanAtNegZero,  // the pattern of -0 is NaN; no infinity
};

struct ElemInfo {
  std::string_view name;  // as MLIR spells it
  int bits;
  int mantissa = 0;  // stored bits; 0 for integers and pointers
  int bias = 0;
  Specials specials = Specials::Ieee;
};

inline constexpr std::array<ElemInfo, 14> kElems{{
    {"i1", 1},
    {"i8", 8},
    {"i16", 16},
    {"i32", 32},
    {"i64", 64},
    {"f8E4M3FN", 8, 3, 7, Specials::NanOnly},
    {"f8E5M2", 8, 2, 15},
    {"f8E4M3FNUZ", 8, 3, 8, Specials::NanAtNegZero},
    {"f8E5M2FNUZ", 8, 2, 16, Specials::NanAtNegZero},
    {"f16", 16, 10, 15},
    {"bf16", 16, 7, 127},
    {"f32", 32, 23, 127},
    {"f64", 64, 52, 1023},
    {"ptr", 64},
}};

constexpr const ElemInfo& info(Elem elem) { return kElems[static_cast<size_t>(elem)]; }
constexpr int64_t byte_size(Elem elem) { return (info(elem).bits + 7) / 8; }
constexpr bool is_float(Elem elem) { return info(elem).mantissa > 0; }
constexpr bool is_integer(Elem elem) { return elem <= Elem::I64; }
constexpr bool is_narrow_float(Elem elem) { return is_float(elem) && info(elem).bits < 32; }

// The low `bits` of `value` as a signed number; a single bit stays 0 or 1.
constexpr int64_t wrap_to_bits(uint64_t value, int bits) {
  return bits == 1 ? static_cast<int64_t>(value & 1) : static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// The bit pattern of the value of a float type nearest to `value`, ties to even. 8-bit types saturate.
uint64_t encode_float(Elem elem, double value);

// The magnitude bits of a narrow float type's largest finite value, and the bits of its NaN.
uint32_t largest_finite(Elem elem);
uint32_t nan_bits(Elem elem);

}  // namespace jumar
