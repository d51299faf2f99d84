// From one output's changes on a ladder to its derivative and that estimate's error.
#pragma once

#include "method/ladder.hpp"

namespace backplane::gradcheck {

struct Sample {
  double step;
  double ahead;
  double behind;
};

struct SampleContext {
  double value;
  Precision precision;
  double fine_step;
  /// At least 1.
  double largest_input;
  Noise noise;
};

/// `samples` go from the largest step down. The result is that of Ladder::estimates.
std::vector<Estimate> extrapolate(std::span<const Sample> samples, const SampleContext& context);

}  // namespace backplane::gradcheck
