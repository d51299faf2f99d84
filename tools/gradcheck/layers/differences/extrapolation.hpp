// Richardson extrapolation: from one output's changes on a ladder to its derivative, with an error estimate.
#pragma once

#include "differences/ladder.hpp"

namespace backplane::gradcheck {

/// One output of a Rung.
struct StepChange {
  double step;
  double ahead;
  double behind;
};

struct ExtrapolationContext {
  double value;
  Precision precision;
  double fine_step;
  /// The largest magnitude among the inputs, but at least 1.
  double largest_input;
  Noise noise;
};

/// `samples` go from the largest step down. The result is that of Ladder::estimates.
std::vector<Estimate> extrapolate(std::span<const StepChange> samples, const ExtrapolationContext& context);

/// The estimate of three neighbouring rungs. Its relative error is NaN or infinite unless the slope is clearly not 0.
Estimate extrapolate_once(std::span<const StepChange, 3> samples, double value, const Precision& precision);

}  // namespace backplane::gradcheck
