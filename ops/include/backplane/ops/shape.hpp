// Generated from ops/shape by `./run generate`. Do not edit.
// clang-format off
#pragma once

#include <backplane/ops/names.hpp>

namespace backplane {

/// The tensors end to end along dim; one of shape [0] goes with any others.
inline Tensor cat(const Operands& tensors, int64_t dim = 0) {
  static constinit OperatorCache cache;
  return standard_operator("cat", cache)(tensors, dim);
}

/// Square matrices in two dims, zero but for the last dim of x on a diagonal.
inline Tensor diag_embed(const Operand& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) {
  static constinit OperatorCache cache;
  return standard_operator("diag_embed", cache)(x, offset, dim1, dim2);
}

/// A view of the entries (i, i + offset) of two dims, as a new last dim.
inline Tensor diagonal(const Operand& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) {
  static constinit OperatorCache cache;
  return standard_operator("diagonal", cache)(x, offset, dim1, dim2);
}

/// A view of x broadcast to shape, in which -1 keeps a size.
inline Tensor expand(const Operand& x, const IntList& shape) {
  static constinit OperatorCache cache;
  return standard_operator("expand", cache)(x, shape);
}

/// A view of x reversed along dims.
inline Tensor flip(const Operand& x, const IntList& dims) {
  static constinit OperatorCache cache;
  return standard_operator("flip", cache)(x, dims);
}

/// For each element of index, the element of x at that position along dim.
inline Tensor gather(const Operand& x, int64_t dim, const Operand& index) {
  static constinit OperatorCache cache;
  return standard_operator("gather", cache)(x, dim, index);
}

/// NumPy's x[i, j, ...] on the leading dims, with positions or masks that broadcast.
inline Tensor index(const Operand& x, const Operands& indices) {
  static constinit OperatorCache cache;
  return standard_operator("index", cache)(x, indices);
}

/// x with the slices of source added at a vector of positions along dim.
inline Tensor index_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  static constinit OperatorCache cache;
  return standard_operator("index_add", cache)(x, dim, index, source);
}

/// The slices of x at a vector of positions along dim.
inline Tensor index_select(const Operand& x, int64_t dim, const Operand& index) {
  static constinit OperatorCache cache;
  return standard_operator("index_select", cache)(x, dim, index);
}

/// x with a constant border; pad has the widths before and after each dim, last dim first, and negative ones crop.
inline Tensor pad(const Operand& x, const IntList& pad, Scalar value = 0) {
  static constinit OperatorCache cache;
  return standard_operator("pad", cache)(x, pad, value);
}

/// A view of x whose dim i is dims[i] of x.
inline Tensor permute(const Operand& x, const IntList& dims) {
  static constinit OperatorCache cache;
  return standard_operator("permute", cache)(x, dims);
}

/// x in another shape, of which one size may be -1; a view if the strides allow.
inline Tensor reshape(const Operand& x, const IntList& shape) {
  static constinit OperatorCache cache;
  return standard_operator("reshape", cache)(x, shape);
}

/// x shifted along dims, wrapping around; with no dims, in row-major order.
inline Tensor roll(const Operand& x, const IntList& shifts, const IntList& dims) {
  static constinit OperatorCache cache;
  return standard_operator("roll", cache)(x, shifts, dims);
}

/// x with each element of source added at the position along dim that index gives.
inline Tensor scatter_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  static constinit OperatorCache cache;
  return standard_operator("scatter_add", cache)(x, dim, index, source);
}

/// A view of one entry along dim, without that dim.
inline Tensor select(const Operand& x, int64_t dim, int64_t index) {
  static constinit OperatorCache cache;
  return standard_operator("select", cache)(x, dim, index);
}

/// x with the part that subscript reads set to value, which broadcasts; the last write to a position wins.
inline Tensor set_subscript(const Operand& x, const Operand& value, std::string_view items, const Operands& indices) {
  static constinit OperatorCache cache;
  return standard_operator("set_subscript", cache)(x, value, items, indices);
}

/// A view of start:stop:step along dim, by Python's rules.
inline Tensor slice(const Operand& x, int64_t dim, std::optional<int64_t> start = std::nullopt,
                    std::optional<int64_t> stop = std::nullopt, int64_t step = 1) {
  static constinit OperatorCache cache;
  return standard_operator("slice", cache)(x, dim, start, stop, step);
}

/// Views of consecutive parts of x, with these sizes along dim.
inline std::vector<Tensor> split(const Operand& x, const IntList& sizes, int64_t dim = 0) {
  static constinit OperatorCache cache;
  return standard_operator("split", cache).call_list(x, sizes, dim);
}

/// A view of x without dim, if the size of that is 1.
inline Tensor squeeze(const Operand& x, int64_t dim) {
  static constinit OperatorCache cache;
  return standard_operator("squeeze", cache)(x, dim);
}

/// Tensors of one shape, side by side along a new dim.
inline Tensor stack(const Operands& tensors, int64_t dim = 0) {
  static constinit OperatorCache cache;
  return standard_operator("stack", cache)(tensors, dim);
}

/// NumPy's x[items], such as "0, 1:4, ..., None, ?", where ? is the next of indices; a view if there is no ?.
inline Tensor subscript(const Operand& x, std::string_view items, const Operands& indices) {
  static constinit OperatorCache cache;
  return standard_operator("subscript", cache)(x, items, indices);
}

/// x repeated reps times along its last dims, with new leading dims as needed.
inline Tensor tile(const Operand& x, const IntList& reps) {
  static constinit OperatorCache cache;
  return standard_operator("tile", cache)(x, reps);
}

/// A view of x with two dims swapped.
inline Tensor transpose(const Operand& x, int64_t dim0 = -2, int64_t dim1 = -1) {
  static constinit OperatorCache cache;
  return standard_operator("transpose", cache)(x, dim0, dim1);
}

/// The matrices of x with zeros above a diagonal.
inline Tensor tril(const Operand& x, int64_t diagonal = 0) {
  static constinit OperatorCache cache;
  return standard_operator("tril", cache)(x, diagonal);
}

/// The matrices of x with zeros below a diagonal.
inline Tensor triu(const Operand& x, int64_t diagonal = 0) {
  static constinit OperatorCache cache;
  return standard_operator("triu", cache)(x, diagonal);
}

/// A view of x with a new dim of size 1.
inline Tensor unsqueeze(const Operand& x, int64_t dim) {
  static constinit OperatorCache cache;
  return standard_operator("unsqueeze", cache)(x, dim);
}

}  // namespace backplane
