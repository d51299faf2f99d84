// When a velocity or a first moment may be set to zero.
#pragma once

#include "update_rules/packs.hpp"

namespace backplane::internal {

/// Looking for subnormal state takes a fifth of a step's instructions, so only every eighth step does.
inline bool flushes_in(int64_t step) { return step % 8 == 0; }

/// Once its gradient is zero, a running mean decays into the subnormal numbers and stays there, where arithmetic is
/// many times slower. So a subnormal one becomes 0 if all the steps that it would still give are too small to change
/// the parameter, or if rounding has ended its decay.
template <class T>
class RunningMeanFlush {
 public:
  /// A step is at most `rate / divisor` times the mean. A schedule may yet raise the rate, so it counts as at least 1.
  RunningMeanFlush(double decay, double rate, double divisor)
      : negligible_share_(std::numeric_limits<T>::epsilon() / 4 * (1 - decay) * divisor / std::max(rate, 1.0)) {}

  HWY_INLINE Pack<T> operator()(Pack<T> mean, Pack<T> previous, Pack<T> gradient, Pack<T> parameter) const {
    const auto is_negligible = abs(mean) <= abs(parameter) * negligible_share_;
    const auto is_stuck = (mean == previous) & (gradient == 0);
    return where(is_subnormal(mean) & (is_negligible | is_stuck), Pack<T>(0), mean);
  }

 private:
  double negligible_share_;
};

}  // namespace backplane::internal
