// An implicit step, taken again so that it can be differentiated.
//
// The stage equations are solved without a graph. At their solution, one recorded step of Newton's method changes no
// value and has the solution's exact first derivatives. Each further step with the same matrix gains one more order.
#include <backplane/ops.hpp>

#include "ode/collocation.hpp"
#include "ode/vectors.hpp"

namespace backplane::host::ode::collocation {
namespace {

Tensor solve_flattened(const Tensor& matrix, const Tensor& residual) {
  return reshape(solve(matrix, reshape(residual, {-1})), residual.shape());
}

/// Corrects increments from zero until they are right to rounding. The result is undefined if they do not get there, or
/// if a correction is more than `max_contraction` times the one before.
Tensor iterate(const Tolerance& tolerance, const Tensor& y, double max_contraction,
               const std::function<Tensor(const Tensor&)>& correction_at) {
  constexpr int max_iterations = 60;
  // A function may be much rougher than its result's last digit. That is harmless well within the tolerance.
  const double noise = std::max(1e-2, 10 * tolerance.rounding());
  Tensor increments = zeros({stages, y.numel()}, float64);
  double previous_size = std::numeric_limits<double>::infinity();
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const Tensor correction = correction_at(increments);
    if (!is_finite(correction)) break;
    increments = increments + correction;
    const double size = tolerance.norm(correction, tolerance.scales(y, y + increments[stages - 1]));
    if (size <= tolerance.rounding() || (size < noise && size > previous_size / 2)) return increments;
    if (size > max_contraction * previous_size) break;
    previous_size = size;
  }
  return {};
}

Tensor solve_increments(const System& system, const Tolerance& tolerance, Step step, const Tensor& y) {
  Tensor increments;
  if (const auto newton = SimplifiedNewton::make(system.jacobian(0, step.start, y), step.size())) {
    increments =
        iterate(tolerance, y, 0.7, [&](const Tensor& at) { return newton->correction(residual(system, step, y, at)); });
  }
  if (increments.defined()) return increments;
  // The first integration had a better guess to start from.
  increments = iterate(tolerance, y, std::numeric_limits<double>::infinity(), [&](const Tensor& at) {
    return solve_flattened(newton_matrix(system, step, y, at), residual(system, step, y, at));
  });
  require(increments.defined(), "odeint: the implicit step from t = ", step.start, " to ", step.end,
          " did not converge; tighten the tolerances");
  return increments;
}

}  // namespace

ReplayedStep replay(const System& system, const Tolerance& tolerance, Step step, const Tensor& y,
                    std::span<const double> times, int order) {
  const bool is_recorded = is_recording();
  Tensor increments;
  Tensor matrix;
  {
    const InferenceMode constants;
    increments = solve_increments(system, tolerance, step, y.detach());
    if (is_recorded) matrix = newton_matrix(system, step, y.detach(), increments);
  }
  for (int i = 0; is_recorded && i < order; ++i)
    increments = increments + solve_flattened(matrix, residual(system, step, y, increments));
  return {y + increments[stages - 1], times.empty() ? Tensor() : y + increments_at(step, increments, times)};
}

}  // namespace backplane::host::ode::collocation
