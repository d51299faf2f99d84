#pragma once

#include "optimizers/least_squares/linear_model.hpp"

namespace backplane::host::fitting {

/// Where the linear model is believed: the steps whose length, after multiplying by `scales`, is within `radius`.
struct TrustRegion {
  Vector scales;
  double radius = 0;

  double length_of(Vector step) const {
    for (std::size_t i = 0; i < step.size(); ++i) step[i] *= scales[i];
    return length(step);
  }

  /// The model's best step in the `free` variables from `point`, given their Gauss-Newton step. If that leaves the box,
  /// it fixes variables at the bounds that they meet and solves again for the rest, and each such round lowers the
  /// model.
  Vector step(const LinearModel& model, const Box& box, const Vector& point, Indices free, Vector gauss_newton) const;
};

}  // namespace backplane::host::fitting
