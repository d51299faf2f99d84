#include <backplane/schedule.hpp>
#include <numbers>

#include "checks.hpp"

namespace backplane::schedule {
namespace {

/// `ease` maps the fraction of the steps that is done to the fraction of the way from `start` to `end`.
Schedule between(const char* who, double start, double end, int64_t steps, double (*ease)(double)) {
  host::require_not_negative(who, "start", start);
  host::require_not_negative(who, "end", end);
  host::require_at_least(who, "steps", steps, 1);
  return [=](int64_t step) { return std::lerp(start, end, ease(std::clamp(1.0 * step / steps, 0.0, 1.0))); };
}

}  // namespace

Schedule constant(double rate) {
  host::require_not_negative("schedule::constant", "rate", rate);
  return [rate](int64_t /*step*/) { return rate; };
}

Schedule step_decay(double start, double factor, int64_t interval) {
  host::require_not_negative("schedule::step_decay", "start", start);
  host::require_not_negative("schedule::step_decay", "factor", factor);
  host::require_at_least("schedule::step_decay", "interval", interval, 1);
  return [=](int64_t step) {
    const int64_t decays = std::max<int64_t>(step, 0) / interval;
    return start * std::pow(factor, decays);
  };
}

Schedule linear(double start, double end, int64_t steps) {
  return between("schedule::linear", start, end, steps, [](double done) { return done; });
}

Schedule cosine(double start, double end, int64_t steps) {
  return between("schedule::cosine", start, end, steps,
                 [](double done) { return (1 - std::cos(std::numbers::pi * done)) / 2; });
}

Schedule warmup(int64_t steps, Schedule after) {
  host::require_at_least("schedule::warmup", "steps", steps, 0);
  require(after != nullptr, "schedule::warmup: needs a schedule to follow");
  return [steps, after = std::move(after)](int64_t step) {
    return step < steps ? after(0) * (std::max(1.0 * step, 0.0) + 1) / (1.0 * steps + 1) : after(step - steps);
  };
}

}  // namespace backplane::schedule
