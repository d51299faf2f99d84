// Generated from ops/linalg by `./run generate`. Do not edit.
// clang-format off
#pragma once

#include <backplane/operator.hpp>

namespace backplane {

/// cholesky(Tensor a) -> Tensor.
inline Tensor cholesky(const Operand& a) {
  static const Operator op("cholesky");
  return op(a);
}

/// det(Tensor a) -> Tensor.
inline Tensor det(const Operand& a) {
  static const Operator op("det");
  return op(a);
}

/// dot(Tensor a, Tensor b) -> Tensor.
inline Tensor dot(const Operand& a, const Operand& b) {
  static const Operator op("dot");
  return op(a, b);
}

/// eigh(Tensor a) -> (Tensor w, Tensor v). Returns (w, v).
inline std::array<Tensor, 2> eigh(const Operand& a) {
  static const Operator op("eigh");
  return op.call<2>(a);
}

/// eigvalsh(Tensor a) -> Tensor.
inline Tensor eigvalsh(const Operand& a) {
  static const Operator op("eigvalsh");
  return op(a);
}

/// einsum(str equation, Tensor[] operands) -> Tensor.
inline Tensor einsum(std::string_view equation, TensorList operands) {
  static const Operator op("einsum");
  return op(equation, operands);
}

/// inv(Tensor a) -> Tensor.
inline Tensor inv(const Operand& a) {
  static const Operator op("inv");
  return op(a);
}

/// lstsq(Tensor a, Tensor b) -> Tensor.
inline Tensor lstsq(const Operand& a, const Operand& b) {
  static const Operator op("lstsq");
  return op(a, b);
}

/// matmul(Tensor a, Tensor b) -> Tensor.
inline Tensor matmul(const Operand& a, const Operand& b) {
  static const Operator op("matmul");
  return op(a, b);
}

/// matrix_exp(Tensor a) -> Tensor.
inline Tensor matrix_exp(const Operand& a) {
  static const Operator op("matrix_exp");
  return op(a);
}

/// outer(Tensor a, Tensor b) -> Tensor.
inline Tensor outer(const Operand& a, const Operand& b) {
  static const Operator op("outer");
  return op(a, b);
}

/// pinv(Tensor a) -> Tensor.
inline Tensor pinv(const Operand& a) {
  static const Operator op("pinv");
  return op(a);
}

/// qr(Tensor a) -> (Tensor q, Tensor r). Returns (q, r).
inline std::array<Tensor, 2> qr(const Operand& a) {
  static const Operator op("qr");
  return op.call<2>(a);
}

/// slogdet(Tensor a) -> (const Tensor sign, Tensor logabsdet). Returns (sign, logabsdet).
inline std::array<Tensor, 2> slogdet(const Operand& a) {
  static const Operator op("slogdet");
  return op.call<2>(a);
}

/// solve(Tensor a, Tensor b) -> Tensor.
inline Tensor solve(const Operand& a, const Operand& b) {
  static const Operator op("solve");
  return op(a, b);
}

/// solve_triangular(Tensor a, Tensor b, bool upper=False) -> Tensor.
inline Tensor solve_triangular(const Operand& a, const Operand& b, bool upper = false) {
  static const Operator op("solve_triangular");
  return op(a, b, upper);
}

/// svd(Tensor a) -> (Tensor u, Tensor s, Tensor vh). Returns (u, s, vh).
inline std::array<Tensor, 3> svd(const Operand& a) {
  static const Operator op("svd");
  return op.call<3>(a);
}

/// svdvals(Tensor a) -> Tensor.
inline Tensor svdvals(const Operand& a) {
  static const Operator op("svdvals");
  return op(a);
}

/// trace(Tensor a) -> Tensor.
inline Tensor trace(const Operand& a) {
  static const Operator op("trace");
  return op(a);
}

}  // namespace backplane
