#pragma once

#include "machine/simd/maths.h"

namespace jumar::machine {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

// An op of a, b and the destination's old value d, on vectors of T.
#define JUMAR_OP(op, T, expression)                                                              \
  case Op::op:                                                                                   \
    return [](void* to, Source first, Source second, int64_t count) {                            \
      using V = Vector<T, kBytes / sizeof(T)>;                                                   \
      produce(to, count * sizeof(T), [=](int64_t k) __attribute__((always_inline)) {             \
        [[maybe_unused]] const V a = nth<V>(first, k), b = nth<V>(second, k), d = nth<V>(to, k); \
        return (V)(expression);                                                                  \
      });                                                                                        \
    }

inline Elementwise float_routine(Op op) {
  switch (op) {
    JUMAR_OP(Copy, float, a);
    JUMAR_OP(Add, float, a + b);
    JUMAR_OP(Sub, float, a - b);
    JUMAR_OP(Mul, float, (a * b));
    JUMAR_OP(Div, float, a / b);
    JUMAR_OP(Max, float, larger(a, b));
    JUMAR_OP(Min, float, smaller(a, b));
    JUMAR_OP(Abs, float, magnitude(a));
    JUMAR_OP(Relu, float, at_least(a, 0));
    JUMAR_OP(LeakyRelu, float, a < 0 ? a * b : a);
    JUMAR_OP(Exp, float, exponential(a));
    JUMAR_OP(Ln, float, logarithm(a));
    JUMAR_OP(Sqrt, float, square_root(a));
    JUMAR_OP(Rsqrt, float, estimate<16>(a, [](Floats x) { return 1 / square_root(x); }));
    JUMAR_OP(Reciprocal, float, estimate<15>(a, [](Floats x) { return 1 / x; }));
    JUMAR_OP(AddRelu, float, at_least(a + b, 0));
    JUMAR_OP(SubRelu, float, at_least(a - b, 0));
    JUMAR_OP(MulAddDst, float, (a * b + d));
    JUMAR_OP(FusedMulAdd, float, (a * d + b));
    JUMAR_OP(MulAddRelu, float, at_least(a * d + b, 0));
    JUMAR_OP(Log2, float, logarithm(a) * kLog2E);
    JUMAR_OP(Log10, float, logarithm(a) * 0.434294482F);
    JUMAR_OP(Tanh, float, hyperbolic_tangent(a));
    JUMAR_OP(Sigmoid, float, sigmoid(a));
    JUMAR_OP(Swish, float, a / (1 + exponential(-a * b)));
    JUMAR_OP(Gelu, float, gelu(a));
    JUMAR_OP(FasterGeluV2, float, faster_gelu_v2(a));
    JUMAR_OP(Erf, float, error_function(a));
    JUMAR_OP(Sin, float, shifted_sine(a, 0));
    JUMAR_OP(Cos, float, shifted_sine(a, 0.5));
    JUMAR_OP(Floor, float, down(a));
    JUMAR_OP(Ceil, float, up(a));
    JUMAR_OP(Trunc, float, inward(a));
    JUMAR_OP(Rint, float, nearest(a));
    JUMAR_OP(Frac, float, a - inward(a));
    JUMAR_OP(Sign, float, a > 0 ? all(1) : a < 0 ? all(-1) : all(0));
    JUMAR_OP(GeGLU, float, (a * gelu(b)));
    JUMAR_OP(ReGlu, float, (a * at_least(b, 0)));
    default:
      return nullptr;
  }
}

// Ops that ignore the sign use U, which wraps.
template <class T, class U>
Elementwise integer_routine(Op op) {
  constexpr int kWidth = 8 * sizeof(T);
  using Unsigned = Vector<U, kBytes / sizeof(T)>;
  switch (op) {
    JUMAR_OP(Copy, U, a);
    JUMAR_OP(Add, U, a + b);
    JUMAR_OP(Sub, U, a - b);
    JUMAR_OP(Mul, U, (a * b));
    JUMAR_OP(And, U, (a & b));
    JUMAR_OP(Or, U, a | b);
    JUMAR_OP(Xor, U, a ^ b);
    JUMAR_OP(Not, U, ~a);
    JUMAR_OP(Max, T, a > b ? a : b);
    JUMAR_OP(Min, T, a < b ? a : b);
    JUMAR_OP(Relu, T, a > 0 ? a : 0);
    JUMAR_OP(AddRelu, T, larger((V)((Unsigned)a + (Unsigned)b), V{}));
    JUMAR_OP(SubRelu, T, larger((V)((Unsigned)a - (Unsigned)b), V{}));
    JUMAR_OP(ShiftLeft, U, b[0] < kWidth ? a << b[0] : V{});
    // In two steps, so that it can shift everything out.
    JUMAR_OP(ShiftRight, T, static_cast<U>(b[0]) < kWidth ? a >> b[0] : a >> (kWidth - 1) >> 1);
    JUMAR_OP(ShiftRightRounded, T, b[0] == 0 ? a : (a >> (b[0] - 1) % kWidth >> 1) + (a >> (b[0] - 1) % kWidth & 1));
    default:
      return nullptr;
  }
}

// Bytes are only filled, copied, treated as bits, and combined in global memory.
inline Elementwise byte_routine(Op op) {
  switch (op) {
    JUMAR_OP(Copy, uint8_t, a);
    JUMAR_OP(Add, uint8_t, a + b);
    JUMAR_OP(And, uint8_t, (a & b));
    JUMAR_OP(Or, uint8_t, a | b);
    JUMAR_OP(Xor, uint8_t, a ^ b);
    JUMAR_OP(Not, uint8_t, ~a);
    JUMAR_OP(Max, int8_t, a > b ? a : b);
    JUMAR_OP(Min, int8_t, a < b ? a : b);
    default:
      return nullptr;
  }
}

#undef JUMAR_OP

inline Elementwise elementwise(Op op, Type type) {
  switch (type) {
    case Type::F32:
      return float_routine(op);
    case Type::I32:
      return integer_routine<int32_t, uint32_t>(op);
    case Type::I16:
      return integer_routine<int16_t, uint16_t>(op);
    case Type::U32:
      return integer_routine<uint32_t, uint32_t>(op);
    case Type::U16:
      return integer_routine<uint16_t, uint16_t>(op);
    case Type::I8:
    case Type::U8:
      return byte_routine(op);
    default:
      return nullptr;
  }
}

inline void copy_vectors(void* to, const void* from, int64_t bytes) {
  produce(to, bytes, [=](int64_t k) { return nth<Words>(from, k); });
}

}  // namespace
}  // namespace jumar::machine
