// Adaptive steps of Radau IIA, an implicit method of order 5 that damps stiff components completely.
#include <backplane/ops.hpp>

#include "ode/collocation.hpp"
#include "ode/vectors.hpp"

namespace backplane::host::ode {
namespace {

class RadauStepper final : public Stepper {
 public:
  explicit RadauStepper(const StepperSetup& setup)
      : system_(setup.system),
        tolerance_(setup.tolerance),
        will_be_replayed_(setup.will_be_replayed),
        // The estimate of the error has a lower order than the step, so the true error is far below the tolerance.
        newton_tolerance_(std::max(10 * tolerance_.rounding(), std::min(0.03, std::sqrt(tolerance_.relative())))),
        y_(setup.initial),
        slope_(setup.initial_slope) {}

  Attempt attempt(Step step, AttemptOptions options) override {
    step_ = step;
    options_ = options;
    error_ = std::numeric_limits<double>::infinity();
    if (!slope_.defined()) slope_ = system_.slope(0, step.start, y_);
    if (!jacobian_.defined()) update_jacobian();
    Attempt::Failure failure = solve_stages();
    if (failure != Attempt::Failure::none && !has_fresh_jacobian_) {
      update_jacobian();
      failure = solve_stages();
    }
    if (failure != Attempt::Failure::none) return {.failure = failure};
    error_ = estimate_error();
    if (std::isinf(error_)) return {.failure = Attempt::Failure::not_finite};
    if (!options.ignores_derivatives || y_.numel() == tolerance_.row_size() || error_ > 1)
      return {.error = error_, .whole_error = error_};
    options_.ignores_derivatives = false;
    if (!converge_derivatives()) return {.error = error_};
    return {.error = error_, .whole_error = estimate_error()};
  }

  double accept() override {
    if (will_be_replayed_) converge_to_rounding();
    double factor = size_factor();
    // Gustafsson's prediction: where the errors are growing, they will go on.
    if (previous_ && error_ > 0)
      factor *= std::min(1.0, step_.size() / previous_->step.size() * std::pow(previous_->error / error_, 0.25));
    previous_ = {step_, y_, increments_, std::max(error_, 1e-2)};
    y_ = y_ + increments_[collocation::stages - 1];
    slope_ = {};
    has_fresh_jacobian_ = was_rejected_ = false;
    if (iterations_ > 2 && contraction_ > 1e-3) jacobian_ = {};
    // A slightly longer step is not worth new factors.
    return jacobian_.defined() && factor > 1 && factor < 1.2 ? 1 : factor;
  }

  double reject() override {
    was_rejected_ = true;
    return std::isinf(error_) ? 0.5 : size_factor();
  }

  const Tensor& current() const override { return y_; }
  Tensor interpolate(std::span<const double> times) const override {
    return previous_->start + collocation::increments_at(previous_->step, previous_->increments, times);
  }

 private:
  static constexpr int max_iterations = 7;

  struct LastStep {
    Step step;
    Tensor start;
    Tensor increments;
    double error;
  };

  /// It is more cautious if Newton's method was slow.
  double size_factor() const {
    return 0.9 * (2 * max_iterations + 1) / (2 * max_iterations + iterations_) * std::pow(error_, -0.25);
  }

  void update_jacobian() {
    jacobian_ = system_.jacobian(0, step_.start, slice(y_, 0, 0, tolerance_.row_size()));
    has_fresh_jacobian_ = true;
    newton_.reset();
  }

  /// From the last step's cubic, unless that is too far away.
  Tensor predicted_increments() const {
    if (!previous_ || step_.size() / previous_->step.size() > 11)
      return zeros({collocation::stages, y_.numel()}, float64);
    return collocation::increments_at(previous_->step, previous_->increments, collocation::node_times(step_)) -
           previous_->increments[collocation::stages - 1];
  }

  Tensor newton_correction() const {
    return newton_->correction(collocation::residual(system_, step_, y_, increments_));
  }

  Attempt::Failure solve_stages() {
    if (!newton_ || std::abs(newton_->step_size() / step_.size() - 1) > 1e-6)
      newton_ = collocation::SimplifiedNewton::make(jacobian_, step_.size());
    if (!newton_) return Attempt::Failure::no_convergence;
    increments_ = predicted_increments();
    contraction_ = 0;
    double previous_size = 0;
    for (iterations_ = 1; iterations_ <= max_iterations; ++iterations_) {
      const Tensor correction = newton_correction();
      if (!is_finite(correction)) return Attempt::Failure::not_finite;
      increments_ = increments_ + correction;
      scales_ = tolerance_.scales(y_, y_ + increments_[collocation::stages - 1]);
      const double size = norm(correction);
      if (size <= tolerance_.rounding()) return Attempt::Failure::none;
      if (iterations_ > 1) {
        contraction_ = size / previous_size;
        // Corrections this small that no longer shrink are the function's own rounding.
        if (contraction_ >= 1)
          return size < newton_tolerance_ ? Attempt::Failure::none : Attempt::Failure::no_convergence;
        const double remaining = size * contraction_ / (1 - contraction_);
        if (remaining < newton_tolerance_) return Attempt::Failure::none;
        if (remaining * std::pow(contraction_, max_iterations - iterations_) > newton_tolerance_) break;
      }
      previous_size = size;
    }
    return Attempt::Failure::no_convergence;
  }

  /// Goes on where the state alone has converged, without counting that against the step.
  bool converge_derivatives() {
    for (int iteration = 0; iteration < max_iterations; ++iteration) {
      const Tensor correction = newton_correction();
      if (!is_finite(correction)) return false;
      increments_ = increments_ + correction;
      if (norm(correction) < std::max(newton_tolerance_, 0.01)) return true;
    }
    return false;
  }

  void converge_to_rounding() {
    for (double previous_size = std::numeric_limits<double>::infinity();;) {
      const Tensor correction = newton_correction();
      const double size = tolerance_.norm(correction, scales_, true);
      if (!(size < 0.9 * previous_size) || !is_finite(correction)) return;
      increments_ = increments_ + correction;
      if (size * std::min(1.0, 10 * contraction_) <= tolerance_.rounding()) return;
      previous_size = size;
    }
  }

  double norm(const Tensor& errors) const { return tolerance_.norm(errors, scales_, options_.ignores_derivatives); }

  /// From the cubic's defect at the step's start, where it was not made to fit.
  double estimate_error() const {
    const Tensor start_slope = collocation::slope_at(step_, increments_, step_.start);
    const Tensor errors = newton_->error_of(slope_ - start_slope);
    double error = norm(errors);
    // A stiff component that starts off its slow solution shows as an error at every step size, though the step damps
    // it. Moving the start by that error takes it out.
    if (error > 1 && std::isfinite(error) && (was_rejected_ || !previous_))
      error = norm(newton_->error_of(system_.slope(System::no_stage, step_.start, y_ + errors) - start_slope));
    if (error > 1 || !options_.interpolates) return error;

    // A stiff component is right at the nodes however long the step is, but not between them. The cubic errs most here.
    const std::array t{step_.time_at(0.86)};
    const Tensor state = y_ + collocation::increments_at(step_, increments_, t)[0];
    const Tensor defect =
        system_.slope(System::no_stage, t[0], state) - collocation::slope_at(step_, increments_, t[0]);
    return std::max(error, norm(newton_->error_of(defect)));
  }

  const System& system_;
  const Tolerance& tolerance_;
  const bool will_be_replayed_;
  const double newton_tolerance_;
  Tensor y_;
  /// These two are undefined when they are due to be computed.
  Tensor slope_;
  Tensor jacobian_;
  bool has_fresh_jacobian_ = false;
  bool was_rejected_ = false;
  std::optional<collocation::SimplifiedNewton> newton_;
  std::optional<LastStep> previous_;

  // The last attempt.
  Step step_{};
  AttemptOptions options_;
  Tensor increments_;
  std::vector<double> scales_;
  int iterations_ = 0;
  /// The ratio of the last two corrections.
  double contraction_ = 0;
  double error_ = 0;
};

std::unique_ptr<Stepper> make_radau_stepper(const StepperSetup& setup) { return std::make_unique<RadauStepper>(setup); }

}  // namespace

constinit const Method radau{collocation::stages, 4, true, make_radau_stepper, collocation::replay};

}  // namespace backplane::host::ode
