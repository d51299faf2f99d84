#include "ode/tolerance.hpp"

#include "checks.hpp"
#include "ode/vectors.hpp"
#include "solvers/unknowns.hpp"

namespace backplane::host::ode {

Tolerance::Tolerance(const OdeOptions& options, const StateLayout& layout)
    : derivative_factor_(options.gradient_tolerance_factor), absolute_(options.absolute_tolerances) {
  const bool is_single = layout.coarsest_dtype() == float32;
  epsilon_ = epsilon_of(layout.coarsest_dtype());
  relative_ = options.relative_tolerance.value_or(is_single ? 1e-5 : 1e-9);
  require_fraction("odeint", "relative_tolerance", relative_);
  // Below this, the estimates of the error are rounding.
  relative_ = std::max(relative_, 10 * epsilon_);
  require(derivative_factor_ > 0, "odeint: gradient_tolerance_factor must be positive, but is ", derivative_factor_);

  if (absolute_.empty()) {
    const double absolute = options.absolute_tolerance.value_or(is_single ? 1e-7 : 1e-12);
    require_positive("odeint", "absolute_tolerance", absolute);
    absolute_.assign(static_cast<std::size_t>(layout.size()), absolute);
    return;
  }
  require(!options.absolute_tolerance, "odeint: set absolute_tolerance or absolute_tolerances, but not both");
  require(row_size() == layout.size(), "odeint: absolute_tolerances has ", row_size(), " numbers, but the state has ",
          layout.size());
  for (const double absolute : absolute_) require_positive("odeint", "each of absolute_tolerances", absolute);
}

void Tolerance::tighten(double factor) {
  const double tighter = std::max(relative_ * factor, 10 * epsilon_);
  for (double& absolute : absolute_) absolute *= tighter / relative_;
  relative_ = tighter;
}

std::vector<double> Tolerance::scales(const Tensor& y, const Tensor& next_y) const {
  const std::span<const double> before = elements_of(y);
  const std::span<const double> after = elements_of(next_y);
  std::vector<double> result(before.size());
  for (std::size_t first = 0; first < result.size(); first += absolute_.size()) {
    const std::span row(&result[first], absolute_.size());
    double largest = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const double size = std::max(std::abs(before[first + i]), std::abs(after[first + i]));
      largest = std::max(largest, size);
      row[i] = absolute_[i] + relative_ * size;
    }
    if (first == 0) continue;
    // A derivative's units are not the user's choice, so the absolute tolerance may lie below its rounding error.
    for (double& scale : row) scale = derivative_factor_ * scale + 100 * epsilon_ * largest;
  }
  return result;
}

double Tolerance::norm(const Tensor& errors, std::span<const double> scales, bool state_only) const {
  if (scales.empty()) return 0;
  const std::span<const double> all = elements_of(errors);
  const std::size_t vectors = all.size() / scales.size();
  double worst = 0;
  for (std::size_t first = 0; first < (state_only ? absolute_.size() : scales.size()); first += absolute_.size()) {
    double sum = 0;
    for (std::size_t vector = 0; vector < vectors; ++vector) {
      for (std::size_t i = first; i < first + absolute_.size(); ++i) {
        const double ratio = all[vector * scales.size() + i] / scales[i];
        sum += ratio * ratio;
      }
    }
    if (std::isnan(sum)) return std::numeric_limits<double>::infinity();
    worst = std::max(worst, sum);
  }
  return std::sqrt(worst / static_cast<double>(vectors * absolute_.size()));
}

}  // namespace backplane::host::ode
