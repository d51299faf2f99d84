// The explicit Runge-Kutta pair of Dormand and Prince, of orders 5 and 4, with an interpolant of order 4.
#include <backplane/ops.hpp>

#include "ode/method.hpp"
#include "ode/vectors.hpp"

namespace backplane::host::ode {
namespace dopri {

constexpr int last_stage = 6;
using Weights = std::array<double, last_stage + 1>;
using Slopes = std::array<Tensor, last_stage + 1>;

constexpr Weights nodes{0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};
/// The last row gives the solution, so the last slope of a step is the first of the next.
constexpr std::array<Weights, last_stage + 1> tableau{{
    {},
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
}};
constexpr Weights error_weights{71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40};
/// Of the term θ²(1 - θ)², which raises the cubic through the ends and their slopes to order 4.
constexpr Weights quartic_weights{-12715105075.0 / 11282082432,  0,
                                  87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
                                  701980252875.0 / 199316789632, -1453857185.0 / 822651844,
                                  69997945.0 / 29380423};

namespace {

Tensor stage_state(int stage, Step step, const Tensor& y, const Slopes& slopes) {
  return advanced(y, step.size(), tableau[stage], std::span(slopes).first(stage));
}

/// Fills in the slopes from the second to the last but one, and returns the state at which that was taken.
Tensor evaluate_inner_stages(const System& system, Step step, const Tensor& y, Slopes& slopes) {
  Tensor state;
  for (int stage = 1; stage < last_stage; ++stage) {
    state = stage_state(stage, step, y, slopes);
    slopes[stage] = system.slope(stage, step.time_at(nodes[stage]), state);
  }
  return state;
}

Tensor dense_output(Step step, const Tensor& y, const Slopes& slopes, std::span<const double> times) {
  const Tensor weights = detail::generate({std::ssize(times), last_stage + 1}, [&](int64_t at) {
    const int64_t stage = at % (last_stage + 1);
    const double done = step.fraction_at(times[at / (last_stage + 1)]);
    const double left = 1 - done;
    const double end_slope = stage == 0 ? done * left * left : stage == last_stage ? -done * done * left : 0;
    return step.size() * (done * done * (3 - 2 * done) * tableau[last_stage][stage] + end_slope +
                          done * done * left * left * quartic_weights[stage]);
  });
  return y + matmul(weights, stack(slopes));
}

double squared_distance(const Tensor& a, const Tensor& b) {
  const std::span<const double> first = elements_of(a);
  const std::span<const double> second = elements_of(b);
  double sum = 0;
  for (std::size_t i = 0; i < first.size(); ++i) sum += (first[i] - second[i]) * (first[i] - second[i]);
  return sum;
}

class ExplicitStepper final : public Stepper {
 public:
  explicit ExplicitStepper(const StepperSetup& setup)
      : system_(setup.system),
        tolerance_(setup.tolerance),
        y_(setup.initial),
        slope_(setup.initial_slope),
        zero_(zeros(y_.shape(), float64)) {}

  Attempt attempt(Step step, AttemptOptions options) override {
    step_ = step;
    start_ = y_;
    slopes_[0] = slope_;
    inner_end_ = evaluate_inner_stages(system_, step, y_, slopes_);
    end_ = stage_state(last_stage, step, y_, slopes_);
    slopes_[last_stage] = system_.slope(last_stage, step.end, end_);
    const Tensor errors = advanced(zero_, step.size(), error_weights, slopes_);
    if (!is_finite(errors)) {
      error_ = std::numeric_limits<double>::infinity();
      return {.failure = Attempt::Failure::not_finite};
    }
    const std::vector<double> scales = tolerance_.scales(y_, end_);
    const double whole_error = tolerance_.norm(errors, scales);
    error_ = options.ignores_derivatives ? tolerance_.norm(errors, scales, true) : whole_error;
    return {.error = error_, .whole_error = whole_error};
  }

  double accept() override {
    y_ = end_;
    slope_ = slopes_[last_stage];
    watch_stiffness();
    // Remembering the last error damps the oscillation of the step size at the edge of stability.
    const double factor = safety * std::pow(error_, -0.17) * std::pow(previous_error_, 0.04);
    previous_error_ = std::max(error_, 1e-4);
    return factor;
  }

  double reject() override { return safety * std::pow(error_, -0.2); }
  const Tensor& current() const override { return y_; }
  Tensor interpolate(std::span<const double> times) const override {
    return dense_output(step_, start_, slopes_, times);
  }
  int64_t stiff_steps() const override { return stiff_steps_; }

 private:
  static constexpr double safety = 0.9;

  /// The last two stages are at the same time, so their difference estimates the Jacobian's largest eigenvalue λ. The
  /// method is stable up to |hλ| = 3.3, and accurate only well below that.
  void watch_stiffness() {
    const double rate = std::sqrt(squared_distance(slope_, slopes_[last_stage - 1]) / squared_distance(y_, inner_end_));
    if (std::abs(step_.size()) * rate > 2.5) {
      ++stiff_steps_;
      calm_steps_ = 0;
    } else if (++calm_steps_ > 10) {
      stiff_steps_ = 0;
    }
  }

  const System& system_;
  const Tolerance& tolerance_;
  Tensor y_;
  Tensor slope_;
  Tensor zero_;
  double previous_error_ = 1e-4;
  int64_t stiff_steps_ = 0;
  int64_t calm_steps_ = 0;

  // The last attempt.
  Step step_{};
  Tensor start_;
  Tensor inner_end_;
  Tensor end_;
  Slopes slopes_;
  double error_ = 0;
};

std::unique_ptr<Stepper> make_stepper(const StepperSetup& setup) { return std::make_unique<ExplicitStepper>(setup); }

ReplayedStep replay(const System& system, const Tolerance& /*tolerance*/, Step step, const Tensor& y,
                    std::span<const double> times, int /*order*/) {
  Slopes slopes{system.slope(0, step.start, y)};
  evaluate_inner_stages(system, step, y, slopes);
  const Tensor end = stage_state(last_stage, step, y, slopes);
  if (times.empty()) return {end, {}};
  slopes[last_stage] = system.slope(last_stage, step.end, end);
  return {end, dense_output(step, y, slopes, times)};
}

}  // namespace
}  // namespace dopri

constinit const Method dormand_prince{dopri::last_stage, 5, false, dopri::make_stepper, dopri::replay};

}  // namespace backplane::host::ode
