#pragma once

#include <backplane/tensor.hpp>

#include "optimizers/vectors.hpp"

namespace backplane::host::fitting {

using Indices = std::vector<std::size_t>;

/// The singular value decomposition of some of the Jacobian's columns, each divided by a scale.
struct ScaledSvd {
  /// The singular vectors, one for each of `values`, which descend. There are as many as columns.
  std::vector<Vector> left;
  std::vector<Vector> right;
  Vector values;
  /// A value up to this may be the rounding error of a zero.
  double noise = 0;
  std::size_t rank = 0;
};

/// The residuals r + J p after a step p. With J = Q R, only R and Q^T r are kept, whose sizes are the number of
/// variables. Nothing forms J^T J, which would square the condition number.
class LinearModel {
 public:
  /// `columns` is the transposed Jacobian, and `epsilon` the precision that it was computed in.
  LinearModel(const Tensor& columns, const Vector& residuals, double epsilon);

  const Vector& column_lengths() const { return column_lengths_; }
  /// The gradient of the residuals' length.
  const Vector& slopes() const { return slopes_; }
  /// The fraction by which a step lowers the sum of squares.
  double gain(const Vector& step) const;

  ScaledSvd decompose(const Indices& variables, const Vector& scales) const;

  /// `step` with the best values for `variables`, where it must be 0. It leaves out directions that the residuals do
  /// not determine.
  Vector gauss_newton(const Indices& variables, Vector step) const;
  /// The same, for values whose length after multiplying by `scales` is about `radius`.
  Vector damped(const Indices& variables, Vector step, const Vector& scales, double radius) const;

 private:
  Vector plus_product(Vector start, const Vector& step) const;

  std::vector<Vector> columns_;
  Vector residuals_;
  double residual_length_;
  Vector column_lengths_;
  Vector slopes_;
  double epsilon_;
};

}  // namespace backplane::host::fitting
