#include "optimizers/lbfgs/inverse_hessian.hpp"

namespace backplane::host::fitting {
namespace {

/// The weight of a step in the fitted scales, relative to the next one's.
constexpr double memory = 0.9;
/// Fitted scales are adopted once their advantage in misfit, beyond the handicap in each step, adds up to this.
constexpr double handicap = 1.5;
constexpr double enough_evidence = 6;

/// -log cos² of the angle between s and y in the scaled variables, which is 0 if the diagonal takes y along s.
double misfit(const Vector& scales, const Vector& step, const Vector& change, double product) {
  const double steps = sum_over(step.size(), [&](std::size_t i) { return step[i] / scales[i] * step[i]; });
  const double changes =
      sum_over(step.size(), [&](std::size_t i) { return step[i] == 0 ? 0 : change[i] * scales[i] * change[i]; });
  return std::log(steps / product * (changes / product));
}

/// Steepest descent, scaled so that its largest element is 1. With bounds it is the first step of L-BFGS-B, towards the
/// projection of x - gradient, which often finds most of the bounds that will hold.
Vector first_direction(const Iterate& from, const Objective& objective) {
  const Box& box = objective.box;
  Vector result = objective.free_gradient(from);
  const double steepest = max_abs(result);
  const bool keeps_length = !box.lower.empty() && steepest > 1e-3;
  for (double& element : result) element /= keeps_length ? -1 : -steepest;
  if (box.lower.empty()) return result;
  for (std::size_t i = 0; i < result.size(); ++i)
    result[i] = std::clamp(result[i], box.room(i, from.point[i], -1), box.room(i, from.point[i], 1));
  const bool is_enclosed = std::isfinite(max_abs(box.lower)) && std::isfinite(max_abs(box.upper));
  const double divisor = is_enclosed ? 1 : std::max(length(result), 1.0);
  for (double& element : result) element /= divisor;
  return result;
}

}  // namespace

InverseHessian::InverseHessian(std::size_t size, int64_t capacity) : capacity_(capacity), scales_(size) { restart({}); }

Vector InverseHessian::diagonal() const {
  if (factor_ == 0) return {};
  Vector result = scales_;
  for (double& element : result) element *= factor_;
  return result;
}

void InverseHessian::restart(Vector diagonal) {
  secants_.clear();
  factor_ = diagonal.empty() ? 0 : 1;
  scales_ = diagonal.empty() ? Vector(scales_.size(), 1) : std::move(diagonal);
  fitted_scales_ = scales_;
  step_squares_.assign(scales_.size(), 0);
  change_squares_.assign(scales_.size(), 0);
  evidence_ = 0;
}

void InverseHessian::update(const Iterate& before, const Iterate& after) {
  Secant secant{difference(after.point, before.point), difference(after.gradient, before.gradient)};
  secant.product = inner(secant.step, secant.change);
  // The curvature condition: unless s.y is clearly positive, the approximation would not stay positive definite.
  if (!(secant.product > -1e-10 * inner(secant.step, before.gradient)) || !std::isnormal(secant.product)) return;
  learn_scales(secant);
  const double factor =
      1 / sum_over(scales_.size(), [&](std::size_t i) {
        return secant.step[i] == 0 ? 0 : secant.change[i] / secant.product * scales_[i] * secant.change[i];
      });
  if (!std::isnormal(factor)) return;
  factor_ = factor;
  secants_.push_back(std::move(secant));
  if (std::ssize(secants_) > capacity_) secants_.pop_front();
}

void InverseHessian::learn_scales(const Secant& secant) {
  const auto& [step, change, product] = secant;
  const double advantage = misfit(scales_, step, change, product) - misfit(fitted_scales_, step, change, product);
  if (std::isfinite(advantage)) evidence_ = std::max(0.0, evidence_ + advantage - handicap);
  for (std::size_t i = 0; i < step.size(); ++i) {
    if (step[i] != 0) {
      step_squares_[i] = memory * step_squares_[i] + step[i] / product * step[i];
      change_squares_[i] = memory * change_squares_[i] + change[i] / product * change[i];
    }
    const double fitted = std::sqrt(step_squares_[i]) / std::sqrt(change_squares_[i]);
    fitted_scales_[i] = std::isnormal(fitted) ? fitted : scales_[i] * (factor_ > 0 ? factor_ : 1);
  }
  if (evidence_ < enough_evidence) return;
  scales_ = fitted_scales_;
  evidence_ = 0;
}

/// The two-loop recursion.
Vector InverseHessian::unbounded_step(const Vector& gradient) const {
  Vector result(gradient.size());
  add_multiple(result, -1, gradient);
  Vector weights(secants_.size());
  for (std::size_t k = secants_.size(); k-- > 0;) {
    weights[k] = inner(secants_[k].step, result) / secants_[k].product;
    add_multiple(result, -weights[k], secants_[k].change);
  }
  for (std::size_t i = 0; i < result.size(); ++i) result[i] *= factor_ * scales_[i];
  for (std::size_t k = 0; k < secants_.size(); ++k)
    add_multiple(result, weights[k] - inner(secants_[k].change, result) / secants_[k].product, secants_[k].step);
  return result;
}

Vector InverseHessian::direction(const Iterate& from, const Objective& objective) const {
  if (factor_ == 0) return first_direction(from, objective);
  if (objective.box.lower.empty()) return unbounded_step(from.gradient);
  return bounded_step(from, objective.box, diagonal(), secants_);
}

}  // namespace backplane::host::fitting
