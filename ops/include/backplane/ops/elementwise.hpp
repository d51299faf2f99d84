// Generated from ops/elementwise by `./run generate`. Do not edit.
// clang-format off
#pragma once

#include <backplane/operator.hpp>

namespace backplane {

/// abs(Tensor x) -> Tensor.
inline Tensor abs(const Operand& x) {
  static const Operator op("abs");
  return op(x);
}

/// acos(Tensor x) -> Tensor.
inline Tensor acos(const Operand& x) {
  static const Operator op("acos");
  return op(x);
}

/// acosh(Tensor x) -> Tensor.
inline Tensor acosh(const Operand& x) {
  static const Operator op("acosh");
  return op(x);
}

/// add(Tensor a, Tensor b) -> Tensor.
inline Tensor add(const Operand& a, const Operand& b) {
  static const Operator op("add");
  return op(a, b);
}

/// asin(Tensor x) -> Tensor.
inline Tensor asin(const Operand& x) {
  static const Operator op("asin");
  return op(x);
}

/// asinh(Tensor x) -> Tensor.
inline Tensor asinh(const Operand& x) {
  static const Operator op("asinh");
  return op(x);
}

/// atan(Tensor x) -> Tensor.
inline Tensor atan(const Operand& x) {
  static const Operator op("atan");
  return op(x);
}

/// atan2(Tensor a, Tensor b) -> Tensor.
inline Tensor atan2(const Operand& a, const Operand& b) {
  static const Operator op("atan2");
  return op(a, b);
}

/// atanh(Tensor x) -> Tensor.
inline Tensor atanh(const Operand& x) {
  static const Operator op("atanh");
  return op(x);
}

/// cast(Tensor x, str dtype) -> Tensor.
inline Tensor cast(const Operand& x, std::string_view dtype) {
  static const Operator op("cast");
  return op(x, dtype);
}

/// ceil(Tensor x) -> Tensor.
inline Tensor ceil(const Operand& x) {
  static const Operator op("ceil");
  return op(x);
}

/// clamp(Tensor x, float? min=None, float? max=None) -> Tensor.
inline Tensor clamp(const Operand& x, std::optional<double> min = std::nullopt,
                    std::optional<double> max = std::nullopt) {
  static const Operator op("clamp");
  return op(x, min, max);
}

/// cos(Tensor x) -> Tensor.
inline Tensor cos(const Operand& x) {
  static const Operator op("cos");
  return op(x);
}

/// cosh(Tensor x) -> Tensor.
inline Tensor cosh(const Operand& x) {
  static const Operator op("cosh");
  return op(x);
}

/// digamma(Tensor x) -> Tensor.
inline Tensor digamma(const Operand& x) {
  static const Operator op("digamma");
  return op(x);
}

/// div(Tensor a, Tensor b) -> Tensor.
inline Tensor div(const Operand& a, const Operand& b) {
  static const Operator op("div");
  return op(a, b);
}

/// eq(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor eq(const Operand& a, const Operand& b) {
  static const Operator op("eq");
  return op(a, b);
}

/// erf(Tensor x) -> Tensor.
inline Tensor erf(const Operand& x) {
  static const Operator op("erf");
  return op(x);
}

/// erfc(Tensor x) -> Tensor.
inline Tensor erfc(const Operand& x) {
  static const Operator op("erfc");
  return op(x);
}

/// exp(Tensor x) -> Tensor.
inline Tensor exp(const Operand& x) {
  static const Operator op("exp");
  return op(x);
}

/// expm1(Tensor x) -> Tensor.
inline Tensor expm1(const Operand& x) {
  static const Operator op("expm1");
  return op(x);
}

/// floor(Tensor x) -> Tensor.
inline Tensor floor(const Operand& x) {
  static const Operator op("floor");
  return op(x);
}

/// ge(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor ge(const Operand& a, const Operand& b) {
  static const Operator op("ge");
  return op(a, b);
}

/// gt(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor gt(const Operand& a, const Operand& b) {
  static const Operator op("gt");
  return op(a, b);
}

/// hypot(Tensor a, Tensor b) -> Tensor.
inline Tensor hypot(const Operand& a, const Operand& b) {
  static const Operator op("hypot");
  return op(a, b);
}

/// isfinite(Tensor x) -> Tensor<bool>.
inline Tensor isfinite(const Operand& x) {
  static const Operator op("isfinite");
  return op(x);
}

/// isnan(Tensor x) -> Tensor<bool>.
inline Tensor isnan(const Operand& x) {
  static const Operator op("isnan");
  return op(x);
}

/// le(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor le(const Operand& a, const Operand& b) {
  static const Operator op("le");
  return op(a, b);
}

/// lgamma(Tensor x) -> Tensor.
inline Tensor lgamma(const Operand& x) {
  static const Operator op("lgamma");
  return op(x);
}

/// log(Tensor x) -> Tensor.
inline Tensor log(const Operand& x) {
  static const Operator op("log");
  return op(x);
}

/// log10(Tensor x) -> Tensor.
inline Tensor log10(const Operand& x) {
  static const Operator op("log10");
  return op(x);
}

/// log1p(Tensor x) -> Tensor.
inline Tensor log1p(const Operand& x) {
  static const Operator op("log1p");
  return op(x);
}

/// log2(Tensor x) -> Tensor.
inline Tensor log2(const Operand& x) {
  static const Operator op("log2");
  return op(x);
}

/// logaddexp(Tensor a, Tensor b) -> Tensor.
inline Tensor logaddexp(const Operand& a, const Operand& b) {
  static const Operator op("logaddexp");
  return op(a, b);
}

/// logical_and(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor logical_and(const Operand& a, const Operand& b) {
  static const Operator op("logical_and");
  return op(a, b);
}

/// logical_not(Tensor x) -> Tensor<bool>.
inline Tensor logical_not(const Operand& x) {
  static const Operator op("logical_not");
  return op(x);
}

/// logical_or(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor logical_or(const Operand& a, const Operand& b) {
  static const Operator op("logical_or");
  return op(a, b);
}

/// lt(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor lt(const Operand& a, const Operand& b) {
  static const Operator op("lt");
  return op(a, b);
}

/// masked_fill(Tensor x, Tensor<bool> mask, float value) -> Tensor.
inline Tensor masked_fill(const Operand& x, const Operand& mask, double value) {
  static const Operator op("masked_fill");
  return op(x, mask, value);
}

/// maximum(Tensor a, Tensor b) -> Tensor.
inline Tensor maximum(const Operand& a, const Operand& b) {
  static const Operator op("maximum");
  return op(a, b);
}

/// minimum(Tensor a, Tensor b) -> Tensor.
inline Tensor minimum(const Operand& a, const Operand& b) {
  static const Operator op("minimum");
  return op(a, b);
}

/// mul(Tensor a, Tensor b) -> Tensor.
inline Tensor mul(const Operand& a, const Operand& b) {
  static const Operator op("mul");
  return op(a, b);
}

/// ne(Tensor a, Tensor b) -> Tensor<bool>.
inline Tensor ne(const Operand& a, const Operand& b) {
  static const Operator op("ne");
  return op(a, b);
}

/// neg(Tensor x) -> Tensor.
inline Tensor neg(const Operand& x) {
  static const Operator op("neg");
  return op(x);
}

/// ones_like(Tensor x) -> const Tensor.
inline Tensor ones_like(const Operand& x) {
  static const Operator op("ones_like");
  return op(x);
}

/// polygamma(Tensor x, int n) -> Tensor.
inline Tensor polygamma(const Operand& x, int64_t n) {
  static const Operator op("polygamma");
  return op(x, n);
}

/// pow(Tensor a, Tensor b) -> Tensor.
inline Tensor pow(const Operand& a, const Operand& b) {
  static const Operator op("pow");
  return op(a, b);
}

/// reciprocal(Tensor x) -> Tensor.
inline Tensor reciprocal(const Operand& x) {
  static const Operator op("reciprocal");
  return op(x);
}

/// round(Tensor x) -> Tensor.
inline Tensor round(const Operand& x) {
  static const Operator op("round");
  return op(x);
}

/// rsqrt(Tensor x) -> Tensor.
inline Tensor rsqrt(const Operand& x) {
  static const Operator op("rsqrt");
  return op(x);
}

/// sigmoid(Tensor x) -> Tensor.
inline Tensor sigmoid(const Operand& x) {
  static const Operator op("sigmoid");
  return op(x);
}

/// sign(Tensor x) -> Tensor.
inline Tensor sign(const Operand& x) {
  static const Operator op("sign");
  return op(x);
}

/// sin(Tensor x) -> Tensor.
inline Tensor sin(const Operand& x) {
  static const Operator op("sin");
  return op(x);
}

/// sinh(Tensor x) -> Tensor.
inline Tensor sinh(const Operand& x) {
  static const Operator op("sinh");
  return op(x);
}

/// sqrt(Tensor x) -> Tensor.
inline Tensor sqrt(const Operand& x) {
  static const Operator op("sqrt");
  return op(x);
}

/// square(Tensor x) -> Tensor.
inline Tensor square(const Operand& x) {
  static const Operator op("square");
  return op(x);
}

/// sub(Tensor a, Tensor b) -> Tensor.
inline Tensor sub(const Operand& a, const Operand& b) {
  static const Operator op("sub");
  return op(a, b);
}

/// tan(Tensor x) -> Tensor.
inline Tensor tan(const Operand& x) {
  static const Operator op("tan");
  return op(x);
}

/// tanh(Tensor x) -> Tensor.
inline Tensor tanh(const Operand& x) {
  static const Operator op("tanh");
  return op(x);
}

/// where(Tensor<bool> condition, Tensor a, Tensor b) -> Tensor.
inline Tensor where(const Operand& condition, const Operand& a, const Operand& b) {
  static const Operator op("where");
  return op(condition, a, b);
}

/// xlogy(Tensor a, Tensor b) -> Tensor.
inline Tensor xlogy(const Operand& a, const Operand& b) {
  static const Operator op("xlogy");
  return op(a, b);
}

/// zeros_like(Tensor x) -> const Tensor.
inline Tensor zeros_like(const Operand& x) {
  static const Operator op("zeros_like");
  return op(x);
}

}  // namespace backplane
