// Generated from ops/elementwise by `./run generate`. Do not edit.
// clang-format off
#pragma once

#include <backplane/operator.hpp>

namespace backplane {

/// The absolute value. Its gradient at 0 is 0.
inline Tensor abs(const Operand& x) {
  static const Operator op("abs");
  return op(x);
}

/// The inverse cosine, in radians.
inline Tensor acos(const Operand& x) {
  static const Operator op("acos");
  return op(x);
}

/// The inverse hyperbolic cosine.
inline Tensor acosh(const Operand& x) {
  static const Operator op("acosh");
  return op(x);
}

/// a + b.
inline Tensor add(const Operand& a, const Operand& b) {
  static const Operator op("add");
  return op(a, b);
}

/// The inverse sine, in radians.
inline Tensor asin(const Operand& x) {
  static const Operator op("asin");
  return op(x);
}

/// The inverse hyperbolic sine.
inline Tensor asinh(const Operand& x) {
  static const Operator op("asinh");
  return op(x);
}

/// The inverse tangent, in radians.
inline Tensor atan(const Operand& x) {
  static const Operator op("atan");
  return op(x);
}

/// The angle of the point (b, a), from -pi to pi.
inline Tensor atan2(const Operand& a, const Operand& b) {
  static const Operator op("atan2");
  return op(a, b);
}

/// The inverse hyperbolic tangent.
inline Tensor atanh(const Operand& x) {
  static const Operator op("atanh");
  return op(x);
}

/// x as float32, float64, int64 (truncated) or bool (whether it is not zero).
inline Tensor cast(const Operand& x, std::string_view dtype) {
  static const Operator op("cast");
  return op(x, dtype);
}

/// The least integer that is not below x.
inline Tensor ceil(const Operand& x) {
  static const Operator op("ceil");
  return op(x);
}

/// x raised to min and then lowered to max. Integers stay integers between whole bounds.
inline Tensor clamp(const Operand& x, std::optional<double> min = std::nullopt,
                    std::optional<double> max = std::nullopt) {
  static const Operator op("clamp");
  return op(x, min, max);
}

/// The cosine of x in radians.
inline Tensor cos(const Operand& x) {
  static const Operator op("cos");
  return op(x);
}

/// The hyperbolic cosine.
inline Tensor cosh(const Operand& x) {
  static const Operator op("cosh");
  return op(x);
}

/// The derivative of lgamma.
inline Tensor digamma(const Operand& x) {
  static const Operator op("digamma");
  return op(x);
}

/// a / b, which is floating for integers too.
inline Tensor div(const Operand& a, const Operand& b) {
  static const Operator op("div");
  return op(a, b);
}

/// a == b.
inline Tensor eq(const Operand& a, const Operand& b) {
  static const Operator op("eq");
  return op(a, b);
}

/// The error function.
inline Tensor erf(const Operand& x) {
  static const Operator op("erf");
  return op(x);
}

/// 1 - erf(x), accurate for large x.
inline Tensor erfc(const Operand& x) {
  static const Operator op("erfc");
  return op(x);
}

/// e to the power x.
inline Tensor exp(const Operand& x) {
  static const Operator op("exp");
  return op(x);
}

/// exp(x) - 1, accurate near 0.
inline Tensor expm1(const Operand& x) {
  static const Operator op("expm1");
  return op(x);
}

/// The greatest integer that is not above x.
inline Tensor floor(const Operand& x) {
  static const Operator op("floor");
  return op(x);
}

/// a >= b.
inline Tensor ge(const Operand& a, const Operand& b) {
  static const Operator op("ge");
  return op(a, b);
}

/// a > b.
inline Tensor gt(const Operand& a, const Operand& b) {
  static const Operator op("gt");
  return op(a, b);
}

/// sqrt(a * a + b * b), without overflow. Its gradient at the origin is 0.
inline Tensor hypot(const Operand& a, const Operand& b) {
  static const Operator op("hypot");
  return op(a, b);
}

/// Whether x is neither infinite nor NaN.
inline Tensor isfinite(const Operand& x) {
  static const Operator op("isfinite");
  return op(x);
}

/// Whether x is NaN.
inline Tensor isnan(const Operand& x) {
  static const Operator op("isnan");
  return op(x);
}

/// a <= b.
inline Tensor le(const Operand& a, const Operand& b) {
  static const Operator op("le");
  return op(a, b);
}

/// The logarithm of the absolute value of the gamma function.
inline Tensor lgamma(const Operand& x) {
  static const Operator op("lgamma");
  return op(x);
}

/// The natural logarithm.
inline Tensor log(const Operand& x) {
  static const Operator op("log");
  return op(x);
}

/// The logarithm to base 10.
inline Tensor log10(const Operand& x) {
  static const Operator op("log10");
  return op(x);
}

/// log(1 + x), accurate near 0.
inline Tensor log1p(const Operand& x) {
  static const Operator op("log1p");
  return op(x);
}

/// The logarithm to base 2.
inline Tensor log2(const Operand& x) {
  static const Operator op("log2");
  return op(x);
}

/// log(exp(a) + exp(b)), without overflow.
inline Tensor logaddexp(const Operand& a, const Operand& b) {
  static const Operator op("logaddexp");
  return op(a, b);
}

/// Whether neither a nor b is zero.
inline Tensor logical_and(const Operand& a, const Operand& b) {
  static const Operator op("logical_and");
  return op(a, b);
}

/// Whether x is zero.
inline Tensor logical_not(const Operand& x) {
  static const Operator op("logical_not");
  return op(x);
}

/// Whether a or b is not zero.
inline Tensor logical_or(const Operand& a, const Operand& b) {
  static const Operator op("logical_or");
  return op(a, b);
}

/// a < b.
inline Tensor lt(const Operand& a, const Operand& b) {
  static const Operator op("lt");
  return op(a, b);
}

/// x with `value`, converted to its dtype, where the mask is true.
inline Tensor masked_fill(const Operand& x, const Operand& mask, double value) {
  static const Operator op("masked_fill");
  return op(x, mask, value);
}

/// The greater of a and b, or NaN if either is. A tie gives each half the gradient.
inline Tensor maximum(const Operand& a, const Operand& b) {
  static const Operator op("maximum");
  return op(a, b);
}

/// The lesser of a and b, or NaN if either is. A tie gives each half the gradient.
inline Tensor minimum(const Operand& a, const Operand& b) {
  static const Operator op("minimum");
  return op(a, b);
}

/// a * b.
inline Tensor mul(const Operand& a, const Operand& b) {
  static const Operator op("mul");
  return op(a, b);
}

/// a != b.
inline Tensor ne(const Operand& a, const Operand& b) {
  static const Operator op("ne");
  return op(a, b);
}

/// -x.
inline Tensor neg(const Operand& x) {
  static const Operator op("neg");
  return op(x);
}

/// Ones of the shape and dtype of x.
inline Tensor ones_like(const Operand& x) {
  static const Operator op("ones_like");
  return op(x);
}

/// The n-th derivative of digamma.
inline Tensor polygamma(const Operand& x, int64_t n) {
  static const Operator op("polygamma");
  return op(x, n);
}

/// a to the power b. Integers stay integers, so a negative power truncates.
inline Tensor pow(const Operand& a, const Operand& b) {
  static const Operator op("pow");
  return op(a, b);
}

/// 1 / x.
inline Tensor reciprocal(const Operand& x) {
  static const Operator op("reciprocal");
  return op(x);
}

/// The nearest integer. Halves go to the even one.
inline Tensor round(const Operand& x) {
  static const Operator op("round");
  return op(x);
}

/// 1 / sqrt(x).
inline Tensor rsqrt(const Operand& x) {
  static const Operator op("rsqrt");
  return op(x);
}

/// The logistic function, 1 / (1 + exp(-x)).
inline Tensor sigmoid(const Operand& x) {
  static const Operator op("sigmoid");
  return op(x);
}

/// -1, 0 or 1, as x is negative, zero or positive. NaN stays NaN.
inline Tensor sign(const Operand& x) {
  static const Operator op("sign");
  return op(x);
}

/// The sine of x in radians.
inline Tensor sin(const Operand& x) {
  static const Operator op("sin");
  return op(x);
}

/// The hyperbolic sine.
inline Tensor sinh(const Operand& x) {
  static const Operator op("sinh");
  return op(x);
}

/// The square root.
inline Tensor sqrt(const Operand& x) {
  static const Operator op("sqrt");
  return op(x);
}

/// x * x.
inline Tensor square(const Operand& x) {
  static const Operator op("square");
  return op(x);
}

/// a - b.
inline Tensor sub(const Operand& a, const Operand& b) {
  static const Operator op("sub");
  return op(a, b);
}

/// The tangent of x in radians.
inline Tensor tan(const Operand& x) {
  static const Operator op("tan");
  return op(x);
}

/// The hyperbolic tangent.
inline Tensor tanh(const Operand& x) {
  static const Operator op("tanh");
  return op(x);
}

/// a where the condition is true, and b elsewhere.
inline Tensor where(const Operand& condition, const Operand& a, const Operand& b) {
  static const Operator op("where");
  return op(condition, a, b);
}

/// a * log(b), and 0 where a is 0 unless b is NaN.
inline Tensor xlogy(const Operand& a, const Operand& b) {
  static const Operator op("xlogy");
  return op(a, b);
}

/// Zeros of the shape and dtype of x.
inline Tensor zeros_like(const Operand& x) {
  static const Operator op("zeros_like");
  return op(x);
}

}  // namespace backplane
