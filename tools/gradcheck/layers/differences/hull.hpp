// The distance of a point from a convex hull.
#pragma once

#include "probe/problem.hpp"

namespace backplane::gradcheck {

/// The vector to `target` from the nearest point of the convex hull of `points`, which is not empty.
/// The search ends early once that vector is shorter than `enough`.
Vector offset_from_hull(const std::vector<Vector>& points, const Vector& target, double enough);

}  // namespace backplane::gradcheck
