#include "support/elem.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace jumar {

uint32_t largest_finite(Elem elem) {
  const ElemInfo& format = info(elem);
  const uint32_t ones = (1U << (format.bits - 1)) - 1;
  if (format.specials == Specials::Ieee) return ones - (1U << format.mantissa);
  return format.specials == Specials::NanOnly ? ones - 1 : ones;
}

uint32_t nan_bits(Elem elem) {
  const uint32_t sign = 1U << (info(elem).bits - 1);
  return info(elem).specials == Specials::NanAtNegZero ? sign : sign - 1;
}

uint64_t encode_float(Elem elem, double value) {
  if (elem == Elem::F64) return std::bit_cast<uint64_t>(value);
  if (elem == Elem::F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (std::isnan(value)) return nan_bits(elem);
  const ElemInfo& format = info(elem);
  const double limit = largest_finite(elem) + (format.bits == 16 ? 1 : 0);
  double code = limit;
  if (std::isfinite(value)) {
    const int exponent = value == 0 ? 1 - format.bias : std::max(std::ilogb(value), 1 - format.bias);
    const double steps = std::nearbyint(std::ldexp(std::fabs(value), format.mantissa - exponent));
    code = std::min(limit, std::ldexp(exponent + format.bias - 1, format.mantissa) + steps);
  }
  const bool negative = std::signbit(value) && (code != 0 || format.specials != Specials::NanAtNegZero);
  return static_cast<uint64_t>(code) | (static_cast<uint64_t>(negative) << (format.bits - 1));
}

}  // namespace jumar
