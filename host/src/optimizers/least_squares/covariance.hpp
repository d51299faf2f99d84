#pragma once

#include "optimizers/least_squares/levenberg_marquardt.hpp"

namespace backplane::host::fitting {

struct Uncertainty {
  /// Row-major.
  Vector covariance;
  Vector standard_errors;
  int64_t rank = 0;
};

/// The residuals' variance times the inverse of J^T J, with the meanings that LeastSquaresFit gives.
Uncertainty uncertainty_at(const LinearisedPoint& fit, const Box& box, int64_t residual_count, bool unit_variance);

}  // namespace backplane::host::fitting
