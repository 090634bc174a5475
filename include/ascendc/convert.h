// Cast, for tensors and scalars.
#pragma once

#include "mask.h"

namespace AscendC {

enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };

}  // namespace AscendC

namespace jumar::ascendc {

// A bit for each RoundMode that the chip has for a pair of types.
template <class To, class From>
constexpr unsigned rounding_modes() {
  constexpr unsigned kNone = 1, kDirected = 0b111110, kOdd = 64;
  if (kOneOf<From, float>)
    return kOneOf<To, half>                                           ? kNone | kDirected | kOdd
           : kOneOf<To, bfloat16_t, int16_t, int32_t, int64_t, float> ? kDirected
                                                                      : 0;
  if (kOneOf<From, half>)
    return kOneOf<To, Int4, int8_t, uint8_t> ? kNone | kDirected
           : kOneOf<To, int16_t, int32_t>    ? kDirected
           : kOneOf<To, float>               ? kNone
                                             : 0;
  if (kOneOf<From, bfloat16_t>) return kOneOf<To, int32_t> ? kDirected : kOneOf<To, float> ? kNone : 0;
  if (kOneOf<From, Int4, int8_t, uint8_t>) return kOneOf<To, half> ? kNone : 0;
  if (kOneOf<From, int16_t>) return kOneOf<To, half> ? kNone | kDirected : kOneOf<To, float> ? kNone : 0;
  if (kOneOf<From, int32_t>)
    return kOneOf<To, float, half> ? kNone | kDirected : kOneOf<To, int16_t, int64_t> ? kNone : 0;
  if (kOneOf<From, int64_t>) return kOneOf<To, float> ? kDirected : kOneOf<To, int32_t> ? kNone : 0;
  return 0;
}

[[noreturn]] void refuse_rounding(Type to, Type from, AscendC::RoundMode mode, unsigned allowed);

template <class To, class From>
void convert(AscendC::RoundMode mode, const Lanes& lanes, const machine::Operand& to, const machine::Operand& from) {
  constexpr unsigned kAllowed = rounding_modes<To, From>();
  static_assert(kAllowed != 0, "Cast has no such pair of types on this chip; go through half, float or int32_t");
  if ((kAllowed >> static_cast<int>(mode) & 1) == 0) refuse_rounding(type_of<To>(), type_of<From>(), mode, kAllowed);
  machine::convert(type_of<To>(), type_of<From>(), static_cast<machine::Rounding>(mode), lanes, to, from);
}

}  // namespace jumar::ascendc

namespace AscendC {

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& mode, uint32_t count) {
  jumar::ascendc::convert<T, U>(mode, jumar::ascendc::counted(count), dst.operand(), src.operand());
}

template <class T, class U, bool kSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& mode, jumar::ascendc::Mask mask,
          uint8_t repeats, const UnaryRepeatParams& params) {
  jumar::ascendc::convert<T, U>(mode, mask.lanes<kSetMask, T, U>(repeats), params.dst(dst), params.src(src));
}

inline void SetDeqScale(half scale) { jumar::machine::set_dequantisation(scale); }

template <class From, class To, RoundMode kMode>
To ScalarCast(From value) {
  static_assert(std::is_same_v<From, float> && jumar::ascendc::kOneOf<To, half, int32_t>,
                "ScalarCast takes float to half or int32_t");
  return jumar::machine::convert(jumar::type_of<To>(), jumar::Type::F32, static_cast<jumar::machine::Rounding>(kMode),
                                 jumar::Scalar::of(value))
      .template as<To>();
}

template <class From, class To, RoundMode kMode>
To Cast(From value) {
  return ScalarCast<From, To, kMode>(value);
}

}  // namespace AscendC
