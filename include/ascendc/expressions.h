// Operators on whole tensors, such as `dst = a + b` and `bits = a < b`.
#pragma once

#include "arithmetic.h"
#include "select.h"

namespace jumar::ascendc {

template <class Apply>
struct Expression : Apply {
  static constexpr bool kIsTensorExpression = true;
};

template <class Apply>
Expression<Apply> expression(const Apply& apply) {
  return {apply};
}

}  // namespace jumar::ascendc

namespace AscendC {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_OPERATOR(symbol, call)                                       \
  template <class T>                                                       \
  auto operator symbol(const LocalTensor<T>& a, const LocalTensor<T>& b) { \
    return jumar::ascendc::expression([=](const auto& dst) { call; });     \
  }
// NOLINTEND(bugprone-macro-parentheses)
JUMAR_OPERATOR(+, Add(dst, a, b, dst.GetSize()))
JUMAR_OPERATOR(-, Sub(dst, a, b, dst.GetSize()))
JUMAR_OPERATOR(*, Mul(dst, a, b, dst.GetSize()))
JUMAR_OPERATOR(/, Div(dst, a, b, dst.GetSize()))
JUMAR_OPERATOR(&, And(dst, a, b, dst.GetSize()))
JUMAR_OPERATOR(|, Or(dst, a, b, dst.GetSize()))
JUMAR_OPERATOR(<, Compare(dst, a, b, CMPMODE::LT, a.GetSize()))
JUMAR_OPERATOR(>, Compare(dst, a, b, CMPMODE::GT, a.GetSize()))
JUMAR_OPERATOR(<=, Compare(dst, a, b, CMPMODE::LE, a.GetSize()))
JUMAR_OPERATOR(>=, Compare(dst, a, b, CMPMODE::GE, a.GetSize()))
JUMAR_OPERATOR(==, Compare(dst, a, b, CMPMODE::EQ, a.GetSize()))
JUMAR_OPERATOR(!=, Compare(dst, a, b, CMPMODE::NE, a.GetSize()))
#undef JUMAR_OPERATOR

}  // namespace AscendC
