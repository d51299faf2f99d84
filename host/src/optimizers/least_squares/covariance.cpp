#include "optimizers/least_squares/covariance.hpp"

namespace backplane::host::fitting {
namespace {

/// Whether a variable has no part in the directions along which the residuals stay the same. Rounding mixes some of
/// every variable into those, the more so the weaker the other directions are.
bool is_determined(const ScaledSvd& parts, std::size_t variable) {
  if (parts.rank == 0) return false;
  const double mixing = std::min(parts.noise / parts.values[parts.rank - 1], 1e-3);
  return std::all_of(parts.right.begin() + static_cast<std::ptrdiff_t>(parts.rank), parts.right.end(),
                     [&](const Vector& direction) { return std::abs(direction[variable]) <= mixing; });
}

}  // namespace

Uncertainty uncertainty_at(const LinearisedPoint& fit, const Box& box, int64_t residual_count, bool unit_variance) {
  const std::size_t size = fit.point.size();
  const Vector& scales = fit.model.column_lengths();
  const ScaledSvd parts = fit.model.decompose(fit.free, scales);
  Uncertainty result{Vector(size * size, not_a_number), Vector(size, not_a_number), static_cast<int64_t>(parts.rank)};
  const auto spare = static_cast<double>(residual_count - result.rank);
  const double deviation = unit_variance ? 1 : fit.residual_length / std::sqrt(spare);

  // The covariance of two variables is the product of their factors. One that has no error to speak of has none.
  std::vector<std::optional<Vector>> factors(size);
  for (std::size_t i = 0; i < box.lower.size(); ++i) {
    if (box.lower[i] == box.upper[i]) factors[i] = Vector(parts.rank);
  }
  for (std::size_t j = 0; j < fit.free.size(); ++j) {
    const std::size_t i = fit.free[j];
    if (is_determined(parts, j) && scales[i] > 0 && std::isfinite(deviation)) {
      Vector& factor = factors[i].emplace();
      for (std::size_t k = 0; k < parts.rank; ++k)
        factor.push_back(deviation / scales[i] * (parts.right[k][j] / parts.values[k]));
    } else {
      result.standard_errors[i] = result.covariance[i * size + i] = infinity;
    }
  }
  for (std::size_t i = 0; i < size; ++i) {
    const std::optional<Vector>& own = factors[i];
    if (!own) continue;
    result.standard_errors[i] = length(*own);
    for (std::size_t j = 0; j < size; ++j) {
      if (const std::optional<Vector>& other = factors[j]) result.covariance[i * size + j] = inner(*own, *other);
    }
  }
  return result;
}

}  // namespace backplane::host::fitting
