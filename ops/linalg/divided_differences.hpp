// Quotients such as (g[i] - g[j]) / (w[i] - w[j]), where w are the values of a decomposition and g is their gradient.
#pragma once

#include <backplane/tensor.hpp>
#include <optional>

#include "linalg/spectrum.hpp"

namespace backplane::linalg {

/// Relative to a matrix's largest value: gaps up to this are too near LAPACK's rounding errors to be divided by.
double gap_resolution(const Tensor& values);

/// The largest magnitude among each matrix's values, as a constant.
Tensor largest_magnitude(const Tensor& values);

/// Whether some matrix has two values within `tolerance` of each other, or a singular value that near 0.
bool has_close_values(const Tensor& values, Spectrum kind, double tolerance);

/// Zeros like `x`, whose derivative by x is NaN where `mask` is true. They mark a limit that has no known derivative.
Tensor zeros_without_derivative(const Tensor& x, const Tensor& mask);

/// Where values meet, a quotient is 0 / 0. Its limit is a second derivative of the function whose gradient g is, and
/// this finds that by a backward pass from g to the values.
class DividedDifferences {
 public:
  /// Both tensors keep their places in the graph.
  DividedDifferences(const Tensor& values, const Tensor& gradient, Spectrum kind);

  /// rise / run, for matrices whose column j belongs to value j. It is NaN where neither it nor a limit can be trusted.
  Tensor operator()(const Tensor& rise, const Tensor& run) const;

 private:
  struct Limits {
    /// One for each column: NaN if there is none.
    Tensor slopes;
    /// Each has one number for each matrix.
    Tensor largest_value;
    Tensor largest_gradient;
  };

  double close_;
  double resolution_;
  std::optional<Limits> limits_;
};

}  // namespace backplane::linalg
