// Generated from ops/reduce by `./run generate`. Do not edit.
// clang-format off
#pragma once

#include <backplane/operator.hpp>

namespace backplane {

/// all(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor<bool>.
inline Tensor all(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("all");
  return op(x, dim, keepdim);
}

/// amax(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor.
inline Tensor amax(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("amax");
  return op(x, dim, keepdim);
}

/// amin(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor.
inline Tensor amin(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("amin");
  return op(x, dim, keepdim);
}

/// any(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor<bool>.
inline Tensor any(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("any");
  return op(x, dim, keepdim);
}

/// argmax(Tensor x, int? dim=None, bool keepdim=False) -> Tensor<int64>.
inline Tensor argmax(const Operand& x, std::optional<int64_t> dim = std::nullopt, bool keepdim = false) {
  static const Operator op("argmax");
  return op(x, dim, keepdim);
}

/// argmin(Tensor x, int? dim=None, bool keepdim=False) -> Tensor<int64>.
inline Tensor argmin(const Operand& x, std::optional<int64_t> dim = std::nullopt, bool keepdim = false) {
  static const Operator op("argmin");
  return op(x, dim, keepdim);
}

/// cumprod(Tensor x, int dim) -> Tensor.
inline Tensor cumprod(const Operand& x, int64_t dim) {
  static const Operator op("cumprod");
  return op(x, dim);
}

/// cumsum(Tensor x, int dim) -> Tensor.
inline Tensor cumsum(const Operand& x, int64_t dim) {
  static const Operator op("cumsum");
  return op(x, dim);
}

/// logsumexp(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor.
inline Tensor logsumexp(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("logsumexp");
  return op(x, dim, keepdim);
}

/// mean(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor.
inline Tensor mean(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("mean");
  return op(x, dim, keepdim);
}

/// prod(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor.
inline Tensor prod(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("prod");
  return op(x, dim, keepdim);
}

/// sort(Tensor x, int dim=-1, bool descending=False) -> (Tensor values, Tensor<int64> indices). Returns (values,
/// indices).
inline std::array<Tensor, 2> sort(const Operand& x, int64_t dim = -1, bool descending = false) {
  static const Operator op("sort");
  return op.call<2>(x, dim, descending);
}

/// std(Tensor x, int[]? dim=None, int correction=0, bool keepdim=False) -> Tensor.
inline Tensor std_dev(const Operand& x, const IntList& dim = std::nullopt, int64_t correction = 0,
                      bool keepdim = false) {
  static const Operator op("std");
  return op(x, dim, correction, keepdim);
}

/// sum(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor.
inline Tensor sum(const Operand& x, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("sum");
  return op(x, dim, keepdim);
}

/// topk(Tensor x, int k, int dim=-1, bool largest=True) -> (Tensor values, Tensor<int64> indices). Returns (values,
/// indices).
inline std::array<Tensor, 2> topk(const Operand& x, int64_t k, int64_t dim = -1, bool largest = true) {
  static const Operator op("topk");
  return op.call<2>(x, k, dim, largest);
}

/// var(Tensor x, int[]? dim=None, int correction=0, bool keepdim=False) -> Tensor.
inline Tensor var(const Operand& x, const IntList& dim = std::nullopt, int64_t correction = 0, bool keepdim = false) {
  static const Operator op("var");
  return op(x, dim, correction, keepdim);
}

/// vector_norm(Tensor x, float ord=2, int[]? dim=None, bool keepdim=False) -> Tensor.
inline Tensor vector_norm(const Operand& x, double ord = 2, const IntList& dim = std::nullopt, bool keepdim = false) {
  static const Operator op("vector_norm");
  return op(x, ord, dim, keepdim);
}

}  // namespace backplane
