// Generated from ops/shape by `./run generate`. Do not edit.
// clang-format off
#pragma once

#include <backplane/operator.hpp>

namespace backplane {

/// cat(Tensor[] tensors, int dim=0) -> Tensor.
inline Tensor cat(TensorList tensors, int64_t dim = 0) {
  static const Operator op("cat");
  return op(tensors, dim);
}

/// diag_embed(Tensor x, int offset=0, int dim1=-2, int dim2=-1) -> Tensor.
inline Tensor diag_embed(const Operand& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) {
  static const Operator op("diag_embed");
  return op(x, offset, dim1, dim2);
}

/// diagonal(Tensor x, int offset=0, int dim1=-2, int dim2=-1) -> Tensor.
inline Tensor diagonal(const Operand& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) {
  static const Operator op("diagonal");
  return op(x, offset, dim1, dim2);
}

/// expand(Tensor x, int[] shape) -> Tensor.
inline Tensor expand(const Operand& x, const IntList& shape) {
  static const Operator op("expand");
  return op(x, shape);
}

/// flip(Tensor x, int[] dims) -> Tensor.
inline Tensor flip(const Operand& x, const IntList& dims) {
  static const Operator op("flip");
  return op(x, dims);
}

/// gather(Tensor x, int dim, Tensor<int64> index) -> Tensor.
inline Tensor gather(const Operand& x, int64_t dim, const Operand& index) {
  static const Operator op("gather");
  return op(x, dim, index);
}

/// index(Tensor x, Tensor<int64|bool>[] indices) -> Tensor.
inline Tensor index(const Operand& x, TensorList indices) {
  static const Operator op("index");
  return op(x, indices);
}

/// index_add(Tensor x, int dim, Tensor<int64> index, Tensor source) -> Tensor.
inline Tensor index_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  static const Operator op("index_add");
  return op(x, dim, index, source);
}

/// index_select(Tensor x, int dim, Tensor<int64> index) -> Tensor.
inline Tensor index_select(const Operand& x, int64_t dim, const Operand& index) {
  static const Operator op("index_select");
  return op(x, dim, index);
}

/// pad(Tensor x, int[] pad, float value=0) -> Tensor.
inline Tensor pad(const Operand& x, const IntList& pad, double value = 0) {
  static const Operator op("pad");
  return op(x, pad, value);
}

/// permute(Tensor x, int[] dims) -> Tensor.
inline Tensor permute(const Operand& x, const IntList& dims) {
  static const Operator op("permute");
  return op(x, dims);
}

/// reshape(Tensor x, int[] shape) -> Tensor.
inline Tensor reshape(const Operand& x, const IntList& shape) {
  static const Operator op("reshape");
  return op(x, shape);
}

/// roll(Tensor x, int[] shifts, int[] dims) -> Tensor.
inline Tensor roll(const Operand& x, const IntList& shifts, const IntList& dims) {
  static const Operator op("roll");
  return op(x, shifts, dims);
}

/// scatter_add(Tensor x, int dim, Tensor<int64> index, Tensor source) -> Tensor.
inline Tensor scatter_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  static const Operator op("scatter_add");
  return op(x, dim, index, source);
}

/// select(Tensor x, int dim, int index) -> Tensor.
inline Tensor select(const Operand& x, int64_t dim, int64_t index) {
  static const Operator op("select");
  return op(x, dim, index);
}

/// slice(Tensor x, int dim, int? start=None, int? stop=None, int step=1) -> Tensor.
inline Tensor slice(const Operand& x, int64_t dim, std::optional<int64_t> start = std::nullopt,
                    std::optional<int64_t> stop = std::nullopt, int64_t step = 1) {
  static const Operator op("slice");
  return op(x, dim, start, stop, step);
}

/// split(Tensor x, int[] sizes, int dim=0) -> Tensor[].
inline std::vector<Tensor> split(const Operand& x, const IntList& sizes, int64_t dim = 0) {
  static const Operator op("split");
  return op.call_list(x, sizes, dim);
}

/// squeeze(Tensor x, int dim) -> Tensor.
inline Tensor squeeze(const Operand& x, int64_t dim) {
  static const Operator op("squeeze");
  return op(x, dim);
}

/// stack(Tensor[] tensors, int dim=0) -> Tensor.
inline Tensor stack(TensorList tensors, int64_t dim = 0) {
  static const Operator op("stack");
  return op(tensors, dim);
}

/// tile(Tensor x, int[] reps) -> Tensor.
inline Tensor tile(const Operand& x, const IntList& reps) {
  static const Operator op("tile");
  return op(x, reps);
}

/// transpose(Tensor x, int dim0=-2, int dim1=-1) -> Tensor.
inline Tensor transpose(const Operand& x, int64_t dim0 = -2, int64_t dim1 = -1) {
  static const Operator op("transpose");
  return op(x, dim0, dim1);
}

/// tril(Tensor x, int diagonal=0) -> Tensor.
inline Tensor tril(const Operand& x, int64_t diagonal = 0) {
  static const Operator op("tril");
  return op(x, diagonal);
}

/// triu(Tensor x, int diagonal=0) -> Tensor.
inline Tensor triu(const Operand& x, int64_t diagonal = 0) {
  static const Operator op("triu");
  return op(x, diagonal);
}

/// unsqueeze(Tensor x, int dim) -> Tensor.
inline Tensor unsqueeze(const Operand& x, int64_t dim) {
  static const Operator op("unsqueeze");
  return op(x, dim);
}

}  // namespace backplane
