// The minimisers see all variables as one vector of float64, whatever the tensors are.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace backplane::host::fitting {

using Vector = std::vector<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The sum of term(i), in several parts so that the additions overlap.
template <class Term>
double sum_over(std::size_t count, const Term& term) {
  std::array<double, 4> parts{};
  std::size_t i = 0;
  for (; i + parts.size() <= count; i += parts.size()) {
    for (std::size_t lane = 0; lane < parts.size(); ++lane) parts[lane] += term(i + lane);
  }
  for (; i < count; ++i) parts[0] += term(i);
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

inline double inner(const Vector& a, const Vector& b) {
  return sum_over(a.size(), [&](std::size_t i) { return a[i] * b[i]; });
}

inline void add_multiple(Vector& total, double weight, const Vector& vector) {
  for (std::size_t i = 0; i < total.size(); ++i) total[i] += weight * vector[i];
}

inline Vector difference(Vector a, const Vector& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] -= b[i];
  return a;
}

/// NaN if any element is.
inline double max_abs(const Vector& vector) {
  double largest = 0;
  for (const double element : vector) {
    if (std::isnan(element)) return element;
    largest = std::max(largest, std::abs(element));
  }
  return largest;
}

/// The Euclidean norm, also where the squares would overflow or underflow.
inline double length(const Vector& vector) {
  const double unit = max_abs(vector);
  if (!std::isnormal(unit)) return unit;
  return unit *
         std::sqrt(sum_over(vector.size(), [&](std::size_t i) { return vector[i] / unit * (vector[i] / unit); }));
}

/// The bounds of each variable. Both are empty if there are none.
struct Box {
  Vector lower;
  Vector upper;

  double clamp(std::size_t i, double x) const { return lower.empty() ? x : std::clamp(x, lower[i], upper[i]); }
  Vector clamp(Vector point) const {
    for (std::size_t i = 0; i < lower.size(); ++i) point[i] = clamp(i, point[i]);
    return point;
  }
  /// The step from `x` to its bound in that direction. It errs outwards, so that the clamped sum is the bound itself.
  double room(std::size_t i, double x, double direction) const {
    return ((direction < 0 ? lower[i] : upper[i]) - x) * (1 + 2 * std::numeric_limits<double>::epsilon());
  }
  /// Whether `x` is on a bound that `direction` does not lead away from.
  bool blocks(std::size_t i, double x, double direction) const {
    return !lower.empty() && ((x <= lower[i] && direction <= 0) || (x >= upper[i] && direction >= 0));
  }
};

}  // namespace backplane::host::fitting
