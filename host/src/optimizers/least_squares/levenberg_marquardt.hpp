#pragma once

#include <backplane/least_squares.hpp>

#include "optimizers/least_squares/residuals.hpp"

namespace backplane::host::fitting {

struct LinearisedPoint {
  Vector point;
  double residual_length = 0;
  LinearModel model;
  /// The variables that no bound holds.
  Indices free;
};

std::pair<LeastSquaresReport, LinearisedPoint> levenberg_marquardt(Residuals& residuals, const Box& box,
                                                                   const Vector& start,
                                                                   const LeastSquaresOptions& options);

}  // namespace backplane::host::fitting
