// Learning rates as functions of the step, counted from 0: `adam.set_learning_rate(rate(step))`.
// They have no state, so a run that is continued needs only its step.
#pragma once

#include <cstdint>
#include <functional>

#pragma GCC visibility push(default)
namespace backplane {

using Schedule = std::function<double(int64_t step)>;

namespace schedule {

Schedule constant(double rate);
/// Multiplies by `factor` after each `interval` steps. An interval of 1 is exponential decay.
Schedule step_decay(double start, double factor, int64_t interval = 1);
/// These two go from `start` to `end` in `steps`, and stay there.
Schedule linear(double start, double end, int64_t steps);
Schedule cosine(double start, double end, int64_t steps);
/// Rises evenly for `steps`, and then follows `after` from its step 0.
Schedule warmup(int64_t steps, Schedule after);

}  // namespace schedule
}  // namespace backplane
#pragma GCC visibility pop
