#include "ode/integration.hpp"

#include <backplane/ops.hpp>

#include "checks.hpp"
#include "ode/vectors.hpp"
#include "solvers/unknowns.hpp"

namespace backplane::host::ode {
namespace {

constexpr double time_epsilon = std::numeric_limits<double>::epsilon();

const Method& method_named(OdeMethod method) {
  require(method == OdeMethod::dormand_prince || method == OdeMethod::radau, "odeint: there is no method number ",
          static_cast<int>(method));
  return method == OdeMethod::radau ? radau : dormand_prince;
}

std::vector<double> checked_times(const Tensor& tensor) {
  require(tensor.defined(), "odeint: times is undefined");
  require(tensor.rank() == 1 && tensor.numel() > 0 && !is_complex(tensor.dtype()),
          "odeint: times must be a real vector that starts with the initial time, but is ", tensor.dtype(), ' ',
          tensor.shape());
  std::vector<double> times = tensor.detach().to_vector();
  for (std::size_t i = 0; i < times.size(); ++i)
    require(std::isfinite(times[i] - times[0]), "odeint: times must be finite, but times[", i, "] is ", times[i]);
  const bool rises = times.back() >= times.front();
  for (std::size_t i = 1; i < times.size(); ++i) {
    require(rises ? times[i] >= times[i - 1] : times[i] <= times[i - 1],
            "odeint: times must all rise or all fall, but times[", i, "] = ", times[i], " follows ", times[i - 1]);
  }
  return times;
}

/// Shorter steps would have stages at the same time.
double min_step_size(double t) { return std::max(10 * time_epsilon * std::abs(t), 1e-290); }

/// Step sizes come from a fixed ladder. Small changes of the inputs then change no step, so the values depend on the
/// inputs only through the equations, as the gradients do.
double on_ladder(double size) {
  constexpr double rungs_in_an_octave = 8;
  return std::exp2(std::round(rungs_in_an_octave * std::log2(size)) / rungs_in_an_octave);
}

class Integrator {
 public:
  Integrator(const Problem& problem, const System& system, const IntegrationOptions& options)
      : problem_(problem), system_(system), options_(options), t_(problem.times.front()) {}

  Integration run(const Tensor& initial) {
    const Tensor slope = system_.slope(0, t_, initial);
    require(is_finite(slope), "odeint: at t = ", t_, " the function is not finite, at the initial state");
    result_.outputs = empty({std::ssize(problem_.times), initial.numel()}, float64);
    store(0, initial.broadcast_to({static_cast<int64_t>(problem_.outputs_through(t_)), initial.numel()}));
    if (t_ == end() || initial.numel() == 0) return std::move(result_);

    stepper_ = problem_.method.make_stepper({system_, problem_.tolerance, initial, slope, options_.will_be_replayed});
    size_ = first_step_size(initial, slope);
    while (t_ != end()) {
      require_progress();
      try_step();
    }
    return std::move(result_);
  }

 private:
  static constexpr double max_error_while_following = 10;

  double end() const { return problem_.times.back(); }
  double toward_end(double size) const { return t_ + std::copysign(size, end() - t_); }

  /// An Euler step that changes y by a hundredth estimates y'', and that stands in for the derivative in the error.
  double first_step_size(const Tensor& y, const Tensor& slope) const {
    const std::vector<double> scales = problem_.tolerance.scales(y, y);
    const auto norm = [&](const Tensor& x) { return problem_.tolerance.norm(x, scales, true); };
    const double span = std::abs(end() - t_);
    const double floor = 100 * min_step_size(t_);
    const double speed = norm(slope);
    const double guess = std::min(norm(y), speed) < 1e-5 ? 1e-6 * std::min(span, 1.0) : 0.01 * norm(y) / speed;
    const double trial = std::min({std::max(guess, floor), span, problem_.max_step_size});
    const double t = trial == span ? end() : toward_end(trial);
    const double curvature = norm(system_.slope(System::no_stage, t, y + (t - t_) * slope) - slope) / trial;
    if (std::isinf(curvature)) return std::max(trial, floor);
    const double accurate = std::pow(0.01 / std::max(speed, curvature), 1.0 / problem_.method.error_order);
    return std::max(std::min(100 * trial, accurate), floor);
  }

  void try_step() {
    const Step step{t_, size_ >= std::abs(end() - t_) ? end() : toward_end(size_)};
    const double size = std::abs(step.size());
    const std::span<const double> times = problem_.times_within(step);
    const bool interpolates = !times.empty() && (times.front() != step.end || options_.needs_slopes);
    // Where the function has a kink, the slope of a derivative jumps, and t may be too coarse to resolve that.
    const bool is_unresolved = size < 100 * min_step_size(t_);
    const Attempt attempt =
        stepper_->attempt(step, {.interpolates = interpolates, .ignores_derivatives = follows_state_ || is_unresolved});
    if (follows_state_ && !is_unresolved && attempt.error <= 1 && attempt.whole_error > max_error_while_following) {
      follows_state_ = false;
      return;
    }
    failure_ = attempt.failure;
    if (attempt.error > 1) {
      size_ = size * std::clamp(stepper_->reject(), 0.2, 0.9);
      ++result_.rejected_steps;
      steps_since_rejection_ = 0;
      return;
    }
    const Tensor start = stepper_->current();
    const double factor = std::clamp(stepper_->accept(), 0.2, steps_since_rejection_ == 0 ? 1.0 : 10.0);
    size_ = size * factor;
    if (!times.empty()) store(problem_.outputs_through(t_), stepper_->interpolate(times));
    if (!options_.will_be_replayed && problem_.takes_side_steps(step, false)) take_side_steps(step, start);
    if (options_.on_step) options_.on_step({step, start, stepper_->current(), steps_since_rejection_});
    t_ = step.end;
    ++result_.steps;
    ++steps_since_rejection_;
  }

  void take_side_steps(Step step, const Tensor& start) const {
    for (std::size_t output = problem_.outputs_through(step.start); const double t : problem_.times_within(step)) {
      if (t == step.end) return;
      const Tensor state = problem_.method.replay(system_, problem_.tolerance, {step.start, t}, start, {}, 0).state;
      store(output++, unsqueeze(state, 0));
    }
  }

  void store(std::size_t first, const Tensor& vectors) const {
    const auto row = static_cast<int64_t>(first);
    const Tensor rows = slice(result_.outputs, 0, row, row + vectors.size(0));
    rows.copy_from(vectors);
  }

  void require_progress() {
    size_ = std::min(on_ladder(size_), problem_.max_step_size);
    const bool is_at_limit = result_.steps + result_.rejected_steps >= problem_.max_steps;
    const double steps_to_go = std::abs(end() - t_) / size_;
    const bool is_hopeless = steps_to_go > 10 * static_cast<double>(problem_.max_steps);
    if (stepper_->stiff_steps() >= (is_at_limit ? 15 : 1000) && (is_at_limit || is_hopeless)) {
      give_up(message("the problem is stiff: stability holds the steps to ", size_, ", and max_steps = ",
                      problem_.max_steps, " of them do not reach t = ", end(), "; use OdeMethod radau"));
    }
    if (is_at_limit) {
      give_up(message("the limit of max_steps = ", problem_.max_steps, " was reached, with steps of ", size_,
                      " on the way to t = ", end()));
    }
    if (size_ >= min_step_size(t_) || steps_to_go <= 1) return;
    if (failure_ == Attempt::Failure::not_finite) give_up("the function is not finite, however short the next step is");
    const Tensor state = slice(stepper_->current(), 0, 0, problem_.tolerance.row_size());
    give_up(message("the step size underflowed",
                    failure_ == Attempt::Failure::no_convergence ? ", since Newton's method does not converge" : "",
                    "; the solution may be singular there, and its largest element is ", largest(state)));
  }

  [[noreturn]] void give_up(const std::string& cause) const {
    fail("odeint: at t = ", t_, options_.will_be_replayed ? ", while integrating the derivatives, " : " ", cause);
  }

  const Problem& problem_;
  const System& system_;
  const IntegrationOptions& options_;
  std::unique_ptr<Stepper> stepper_;
  double t_;
  /// Of the next attempt, without its sign.
  double size_ = 0;
  /// The state alone chooses the steps for as long as they nearly suit the derivatives. Usually that is to the end, and
  /// the gradients are then exactly those of the values.
  bool follows_state_ = true;
  int64_t steps_since_rejection_ = 1;
  Attempt::Failure failure_ = Attempt::Failure::none;
  Integration result_;
};

}  // namespace

Problem::Problem(const Tensor& output_times, const OdeOptions& options, const StateLayout& layout)
    : method(method_named(options.method)),
      tolerance(options, layout),
      times(checked_times(output_times)),
      max_step_size(options.max_step_size),
      max_steps(options.max_steps),
      checkpoints(options.checkpoints) {
  require(max_step_size > 0, "odeint: max_step_size must be positive, but is ", max_step_size);
  require_at_least("odeint", "max_steps", max_steps, 1);
  require_at_least("odeint", "checkpoints", checkpoints, 2);
}

std::size_t Problem::outputs_through(double t) const {
  const auto beyond = times.back() >= times.front() ? std::ranges::upper_bound(times, t)
                                                    : std::ranges::upper_bound(times, t, std::greater());
  return static_cast<std::size_t>(beyond - times.begin());
}

std::span<const double> Problem::times_within(Step step) const {
  const std::size_t first = outputs_through(step.start);
  return std::span(times).subspan(first, outputs_through(step.end) - first);
}

bool Problem::takes_side_steps(Step step, bool is_by_times) const {
  constexpr std::size_t max_side_steps = 4;
  return method.has_coarse_interpolant && (is_by_times || times_within(step).size() <= max_side_steps);
}

Integration integrate(const Problem& problem, const System& system, const Tensor& initial,
                      const IntegrationOptions& options) {
  return Integrator(problem, system, options).run(initial);
}

}  // namespace backplane::host::ode
