#pragma once

#include "method/problem.hpp"

namespace backplane::gradcheck {

/// The vector to `target` from the nearest point of the convex hull of `points`, which is not empty.
/// The search ends early once that vector is shorter than `enough`.
Vector offset_from_hull(const std::vector<Vector>& points, const Vector& target, double enough);

double dot(std::span<const double> a, std::span<const double> b);
inline double norm(std::span<const double> a) { return std::sqrt(dot(a, a)); }

}  // namespace backplane::gradcheck
