// The floating-point functions of libdevice, which compiled kernels call lane by lane.
// Those that the standard library lacks are written once in double, and rounded for float32.
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace jumar {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Reducing the argument first keeps the zeros at whole numbers exact.
double sinpi(double x) {
  const double turn = std::remainder(x, 2.0);
  if (turn == 0 || std::abs(turn) == 1) return std::copysign(0.0, x);
  return std::sin(kPi * (std::abs(turn) > 0.5 ? std::copysign(1.0, turn) - turn : turn));
}

double cospi(double x) { return std::sin(kPi * (0.5 - std::abs(std::remainder(x, 2.0)))); }

// exp(x * x) * erfc(x). Where erfc would underflow, Laplace's continued fraction takes over.
double erfcx(double x) {
  if (x < 10) {
    const double square = x * x;
    const double result = std::exp(square) * std::erfc(x);
    return std::isfinite(result) ? result * (1 + std::fma(x, x, -square)) : result;
  }
  double tail = x;
  for (int k = 20; k > 0; --k) tail = x + 0.5 * k / tail;
  return std::numbers::inv_sqrtpi / tail;
}

// Solves erf(x) = y for |y| <= 0.5 by Halley's method.
double central_erfinv(double y) {
  double x = y / (2 * std::numbers::inv_sqrtpi) * (1 + kPi / 12 * y * y);
  for (int step = 0; step < 3; ++step) {
    const double newton = (std::erf(x) - y) * std::exp(x * x) / (2 * std::numbers::inv_sqrtpi);
    x -= newton / (1 + x * newton);
  }
  return y == 0 ? y : x;
}

// Solves log erfc(x) = log q for 0 < q < 0.5 by Newton's method: the logarithm is nearly a parabola.
double tail_erfcinv(double q) {
  const double target = std::log(q);
  double x = std::sqrt(-target - 0.5 * std::log(1 - kPi * target) + 0.15);
  for (int step = 0; step < 5; ++step) {
    const double scaled = erfcx(x);
    x += (std::log(scaled) - x * x - target) * scaled / (2 * std::numbers::inv_sqrtpi);
  }
  return x;
}

double erfcinv(double q) {
  if (!(q >= 0 && q <= 2)) return kNan;
  if (q == 0 || q == 2) return std::copysign(kInfinity, 1 - q);
  if (q < 0.5) return tail_erfcinv(q);
  return q > 1.5 ? -tail_erfcinv(2 - q) : central_erfinv(1 - q);
}

double erfinv(double y) { return std::abs(y) <= 0.5 ? central_erfinv(y) : std::copysign(erfcinv(1 - std::abs(y)), y); }

// The standard library throws on a negative or huge argument; beyond 714 the result overflows a double anyway.
double bessel_i(int order, double x) {
  if (std::isnan(x)) return x;
  const double magnitude = std::abs(x) > 714 ? kInfinity : std::cyl_bessel_i(order, std::abs(x));
  return order == 1 ? std::copysign(magnitude, x) : magnitude;
}

// lgamma would write the sign to a global, from every thread.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double norm(double x, double y, double z, double w = 0) { return std::hypot(std::hypot(x, y), std::hypot(z, w)); }

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists.
#define JUMAR_PARAMETERS_1(T) T x
#define JUMAR_PARAMETERS_2(T) T x, T y
#define JUMAR_PARAMETERS_3(T) T x, T y, T z
#define JUMAR_PARAMETERS_4(T) T x, T y, T z, T w
#define JUMAR_PARAMETERS_WITH_INT(T) T x, int32_t n
#define JUMAR_MATH(name, parameters, value)                                                               \
  extern "C" float jumar_math_##name##_f32(JUMAR_PARAMETERS_##parameters(float)) { return float(value); } \
  extern "C" double jumar_math_##name##_f64(JUMAR_PARAMETERS_##parameters(double)) { return (value); }
// NOLINTEND(bugprone-macro-parentheses)

// The standard library has a float32 version of these, which overloading picks.
JUMAR_MATH(acos, 1, std::acos(x))
JUMAR_MATH(acosh, 1, std::acosh(x))
JUMAR_MATH(asin, 1, std::asin(x))
JUMAR_MATH(asinh, 1, std::asinh(x))
JUMAR_MATH(atan, 1, std::atan(x))
JUMAR_MATH(atan2, 2, std::atan2(x, y))
JUMAR_MATH(atanh, 1, std::atanh(x))
JUMAR_MATH(cbrt, 1, std::cbrt(x))
JUMAR_MATH(copysign, 2, std::copysign(x, y))
JUMAR_MATH(cosh, 1, std::cosh(x))
JUMAR_MATH(erfc, 1, std::erfc(x))
JUMAR_MATH(expm1, 1, std::expm1(x))
JUMAR_MATH(fdim, 2, std::fdim(x, y))
JUMAR_MATH(fmod, 2, std::fmod(x, y))
JUMAR_MATH(hypot, 2, std::hypot(x, y))
JUMAR_MATH(ldexp, WITH_INT, std::ldexp(x, n))
JUMAR_MATH(log10, 1, std::log10(x))
JUMAR_MATH(log1p, 1, std::log1p(x))
JUMAR_MATH(logb, 1, std::logb(x))
JUMAR_MATH(pow, 2, std::pow(x, y))
JUMAR_MATH(remainder, 2, std::remainder(x, y))
JUMAR_MATH(rint, 1, std::rint(x))
JUMAR_MATH(round, 1, std::round(x))
JUMAR_MATH(sinh, 1, std::sinh(x))
JUMAR_MATH(tan, 1, std::tan(x))
JUMAR_MATH(tanh, 1, std::tanh(x))
JUMAR_MATH(tgamma, 1, std::tgamma(x))
JUMAR_MATH(trunc, 1, std::trunc(x))

JUMAR_MATH(cospi, 1, cospi(x))
JUMAR_MATH(cyl_bessel_i0, 1, bessel_i(0, x))
JUMAR_MATH(cyl_bessel_i1, 1, bessel_i(1, x))
JUMAR_MATH(erfcinv, 1, erfcinv(x))
JUMAR_MATH(erfcx, 1, erfcx(x))
JUMAR_MATH(erfinv, 1, erfinv(x))
JUMAR_MATH(exp10, 1, std::pow(10.0, x))
JUMAR_MATH(j0, 1, ::j0(x))
JUMAR_MATH(j1, 1, ::j1(x))
JUMAR_MATH(jn, WITH_INT, ::jn(n, x))
JUMAR_MATH(lgamma, 1, log_gamma(x))
JUMAR_MATH(norm3d, 3, norm(x, y, z))
JUMAR_MATH(norm4d, 4, norm(x, y, z, w))
JUMAR_MATH(normcdf, 1, 0.5 * std::erfc(-x / std::numbers::sqrt2))
JUMAR_MATH(normcdfinv, 1, -std::numbers::sqrt2* erfcinv(2.0 * x))
JUMAR_MATH(rcbrt, 1, 1 / std::cbrt(double{x}))
JUMAR_MATH(rhypot, 2, 1 / norm(x, y, 0))
JUMAR_MATH(rnorm3d, 3, 1 / norm(x, y, z))
JUMAR_MATH(rnorm4d, 4, 1 / norm(x, y, z, w))
JUMAR_MATH(sinpi, 1, sinpi(x))
JUMAR_MATH(y0, 1, ::y0(x))
JUMAR_MATH(y1, 1, ::y1(x))
JUMAR_MATH(yn, WITH_INT, ::yn(n, x))

extern "C" int32_t jumar_math_ilogb_f32(float x) { return std::ilogb(x); }
extern "C" int32_t jumar_math_ilogb_f64(double x) { return std::ilogb(x); }

}  // namespace jumar
