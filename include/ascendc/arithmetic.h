// Element-wise vector instructions. Each comes in two forms: on the first `count` elements, and in masked repeats.
#pragma once

#include "mask.h"

namespace AscendC {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_UNARY(Name, ...)                                                                                \
  template <class T, bool kSetMask = true>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t& count) {                     \
    JUMAR_TAKES(Name, T, __VA_ARGS__);                                                                        \
    jumar::ascendc::compute<T>(jumar::machine::Op::Name, jumar::ascendc::counted(count), dst.operand(),       \
                               src.operand());                                                                \
  }                                                                                                           \
  template <class T, bool kSetMask = true>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, jumar::ascendc::Mask mask, uint8_t repeats, \
            const UnaryRepeatParams& params) {                                                                \
    JUMAR_TAKES(Name, T, __VA_ARGS__);                                                                        \
    jumar::ascendc::compute<T>(jumar::machine::Op::Name, mask.lanes<kSetMask, T>(repeats), params.dst(dst),   \
                               params.src(src));                                                              \
  }

#define JUMAR_IN_REPEATS(Name, ...)                                                                         \
  template <class T, bool kSetMask = true>                                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,              \
            jumar::ascendc::Mask mask, uint8_t repeats, const BinaryRepeatParams& params) {                 \
    JUMAR_TAKES(Name, T, __VA_ARGS__);                                                                      \
    jumar::ascendc::compute<T>(jumar::machine::Op::Name, mask.lanes<kSetMask, T>(repeats), params.dst(dst), \
                               params.src0(src0), params.src1(src1));                                       \
  }

#define JUMAR_BINARY(Name, ...)                                                                                        \
  template <class T, bool kSetMask = true>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, const int32_t& count) { \
    JUMAR_TAKES(Name, T, __VA_ARGS__);                                                                                 \
    jumar::ascendc::compute<T>(jumar::machine::Op::Name, jumar::ascendc::counted(count), dst.operand(),                \
                               src0.operand(), src1.operand());                                                        \
  }                                                                                                                    \
  JUMAR_IN_REPEATS(Name, __VA_ARGS__)

// With a count these take any type, and the chip counts two-byte elements all the same.
#define JUMAR_BITWISE(Name)                                                                                            \
  template <class T>                                                                                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, const int32_t& count) { \
    jumar::ascendc::compute<uint16_t>(jumar::machine::Op::Name, jumar::ascendc::counted(count), dst.operand(),         \
                                      src0.operand(), src1.operand());                                                 \
  }                                                                                                                    \
  JUMAR_IN_REPEATS(Name, int16_t, uint16_t)

// The destination's type may differ from the sources'.
#define JUMAR_MIXED(Name, op, allowed, text)                                                                           \
  template <class T, class U, bool kSetMask = true>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, const int32_t& count) { \
    static_assert(allowed<T, U>, #Name text);                                                                          \
    jumar::ascendc::compute<T, U>(jumar::machine::Op::op, jumar::ascendc::counted(count), dst.operand(),               \
                                  src0.operand(), src1.operand());                                                     \
  }                                                                                                                    \
  template <class T, class U, bool kSetMask = true>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,                         \
            jumar::ascendc::Mask mask, uint8_t repeats, const BinaryRepeatParams& params) {                            \
    static_assert(allowed<T, U>, #Name text);                                                                          \
    jumar::ascendc::compute<T, U>(jumar::machine::Op::op, mask.lanes<kSetMask, T, U>(repeats), params.dst(dst),        \
                                  params.src0(src0), params.src1(src1));                                               \
  }

#define JUMAR_WITH_SCALAR(Name, op, ...)                                                                        \
  template <class T, bool kSetMask = true>                                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, const int32_t& count) {      \
    JUMAR_TAKES(Name, T, __VA_ARGS__);                                                                          \
    jumar::ascendc::compute<T>(jumar::machine::Op::op, jumar::ascendc::counted<kSetMask>(count), dst.operand(), \
                               src.operand(), jumar::ascendc::scalar_operand(scalar));                          \
  }                                                                                                             \
  template <class T, bool kSetMask = true>                                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, jumar::ascendc::Mask mask,   \
            uint8_t repeats, const UnaryRepeatParams& params) {                                                 \
    JUMAR_TAKES(Name, T, __VA_ARGS__);                                                                          \
    jumar::ascendc::compute<T>(jumar::machine::Op::op, mask.lanes<kSetMask, T>(repeats), params.dst(dst),       \
                               params.src(src), jumar::ascendc::scalar_operand(scalar));                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace AscendC

namespace jumar::ascendc {

template <class To, class From>
constexpr bool kAccumulates = kOneOf<From, half, float> && kOneOf<To, From, float>;
template <class To, class From>
constexpr bool kHalvesWidth =
    (kOneOf<To, int8_t> && kOneOf<From, half, int16_t>) || (kOneOf<To, half> && kOneOf<From, float>);
template <class To, class From>
constexpr bool kHalfToByte = kOneOf<To, int8_t, uint8_t> && kOneOf<From, half>;

}  // namespace jumar::ascendc

namespace AscendC {

JUMAR_UNARY(Abs, half, float)
JUMAR_UNARY(Exp, half, float)
JUMAR_UNARY(Ln, half, float)
JUMAR_UNARY(Sqrt, half, float)
JUMAR_UNARY(Rsqrt, half, float)
JUMAR_UNARY(Reciprocal, half, float)
JUMAR_UNARY(Relu, half, float, int32_t)
JUMAR_UNARY(Not, int16_t, uint16_t)

JUMAR_BINARY(Add, half, float, int16_t, int32_t)
JUMAR_BINARY(Sub, half, float, int16_t, int32_t)
JUMAR_BINARY(Mul, half, float, int16_t, int32_t)
JUMAR_BINARY(Max, half, float, int16_t, int32_t)
JUMAR_BINARY(Min, half, float, int16_t, int32_t)
JUMAR_BINARY(Div, half, float)
JUMAR_BITWISE(And)
JUMAR_BITWISE(Or)
JUMAR_BINARY(AddRelu, half, float, int16_t)
JUMAR_BINARY(SubRelu, half, float, int16_t)
JUMAR_BINARY(FusedMulAdd, half, float)
JUMAR_BINARY(MulAddRelu, half, float)

JUMAR_MIXED(MulAddDst, MulAddDst, jumar::ascendc::kAccumulates, " takes half into half or float, and float into float")
JUMAR_MIXED(AddReluCast, AddRelu, jumar::ascendc::kHalvesWidth,
            " takes half or int16_t into int8_t, and float into half")
JUMAR_MIXED(SubReluCast, SubRelu, jumar::ascendc::kHalvesWidth,
            " takes half or int16_t into int8_t, and float into half")
JUMAR_MIXED(MulCast, Mul, jumar::ascendc::kHalfToByte, " takes half into int8_t or uint8_t")

JUMAR_WITH_SCALAR(Adds, Add, half, float, int16_t, int32_t)
JUMAR_WITH_SCALAR(Muls, Mul, half, float, int16_t, int32_t)
JUMAR_WITH_SCALAR(Maxs, Max, half, float, int16_t, int32_t)
JUMAR_WITH_SCALAR(Mins, Min, half, float, int16_t, int32_t)
JUMAR_WITH_SCALAR(LeakyRelu, LeakyRelu, half, float)
JUMAR_WITH_SCALAR(ShiftLeft, ShiftLeft, int16_t, uint16_t, int32_t, uint32_t)
JUMAR_WITH_SCALAR(ShiftRight, ShiftRight, int16_t, uint16_t, int32_t, uint32_t)

#undef JUMAR_UNARY
#undef JUMAR_BINARY
#undef JUMAR_BITWISE
#undef JUMAR_IN_REPEATS
#undef JUMAR_MIXED
#undef JUMAR_WITH_SCALAR

template <class T, bool kSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, jumar::ascendc::Mask mask,
                uint8_t repeats, const UnaryRepeatParams& params, bool round) {
  JUMAR_TAKES(ShiftRight, T, int16_t, uint16_t, int32_t, uint32_t);
  using jumar::machine::Op;
  jumar::ascendc::compute<T>(round && std::is_signed_v<T> ? Op::ShiftRightRounded : Op::ShiftRight,
                             mask.lanes<kSetMask, T>(repeats), params.dst(dst), params.src(src),
                             jumar::ascendc::scalar_operand(scalar));
}

template <class T, class U, bool kSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar, const int32_t& count) {
  static_assert(jumar::ascendc::kAccumulates<T, U>, "Axpy takes half into half or float, and float into float");
  jumar::ascendc::compute<T, U>(jumar::machine::Op::MulAddDst, jumar::ascendc::counted(count), dst.operand(),
                                src.operand(), jumar::ascendc::scalar_operand(scalar));
}

template <class T, class U, bool kSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar, jumar::ascendc::Mask mask,
          uint8_t repeats, const UnaryRepeatParams& params) {
  static_assert(jumar::ascendc::kAccumulates<T, U>, "Axpy takes half into half or float, and float into float");
  jumar::ascendc::compute<T, U>(jumar::machine::Op::MulAddDst, mask.lanes<kSetMask, T, U>(repeats), params.dst(dst),
                                params.src(src), jumar::ascendc::scalar_operand(scalar));
}

template <class T, class U, bool kReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, U scalar, const LocalTensor<uint8_t>& /*work*/,
          uint32_t count) {
  Axpy(dst, src, scalar, count);
}

template <class T>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, const int32_t& count) {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4, "Duplicate takes only types of 2 or 4 bytes on this chip");
  jumar::ascendc::compute<T>(jumar::machine::Op::Copy, jumar::ascendc::counted(count), dst.operand(),
                             jumar::ascendc::scalar_operand(scalar));
}

template <class T, bool kSetMask = true>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, jumar::ascendc::Mask mask, uint8_t repeats,
               uint16_t blockStride, uint8_t repeatStride) {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4, "Duplicate takes only types of 2 or 4 bytes on this chip");
  jumar::ascendc::compute<T>(jumar::machine::Op::Copy, mask.lanes<kSetMask, T>(repeats),
                             dst.operand(blockStride, repeatStride), jumar::ascendc::scalar_operand(scalar));
}

template <class T>
void Arange(const LocalTensor<T>& dst, T first, T step, int32_t count) {
  JUMAR_TAKES(Arange, T, half, float, int16_t, int32_t);
  jumar::machine::count_up(jumar::type_of<T>(), jumar::ascendc::counted(count), dst.operand(), jumar::Scalar::of(first),
                           jumar::Scalar::of(step));
}

template <class T>
void ArithProgression(const LocalTensor<T>& dst, T first, T step, int32_t count) {
  Arange(dst, first, step, count);
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, const T& first, jumar::ascendc::Mask mask, uint8_t repeats,
                    uint16_t blockStride, uint8_t repeatStride) {
  JUMAR_TAKES(CreateVecIndex, T, half, float, int16_t, int32_t);
  jumar::machine::count_up(jumar::type_of<T>(), mask.lanes<true, T>(repeats), dst.operand(blockStride, repeatStride),
                           jumar::Scalar::of(first), jumar::Scalar::of(T(1)));
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, const T& first, uint32_t count) {
  JUMAR_TAKES(CreateVecIndex, T, half, float, int16_t, int32_t);
  Arange(dst, first, T(1), count);
}

}  // namespace AscendC
