#include "differences/hull.hpp"

#include <algorithm>

namespace backplane::gradcheck {

// Pairwise Frank-Wolfe: each step moves weight from the worst point in use to the best of all.
Vector offset_from_hull(const std::vector<Vector>& points, const Vector& target, double enough) {
  constexpr int max_steps = 2000;
  // The search has converged once a step gains less than this fraction of the squared distance.
  constexpr double min_relative_gain = 1e-4;
  Vector weights(points.size());
  weights[0] = 1;
  Vector offset(target.size());
  std::ranges::transform(target, points[0], offset.begin(), std::minus<>());
  Vector along(target.size());
  for (int step = 0; step < max_steps && norm(offset) > enough; ++step) {
    Vector gains(points.size());
    std::size_t best = 0;
    std::size_t worst = points.size();
    for (std::size_t k = 0; k < points.size(); ++k) {
      gains[k] = dot(points[k], offset);
      if (gains[k] > gains[best]) best = k;
      if (weights[k] > 0 && (worst == points.size() || gains[k] < gains[worst])) worst = k;
    }
    const double gain = gains[best] - gains[worst];
    if (!(gain > min_relative_gain * dot(offset, offset))) break;
    std::ranges::transform(points[best], points[worst], along.begin(), std::minus<>());
    const double moved = std::min(weights[worst], gain / dot(along, along));
    weights[worst] -= moved;
    weights[best] += moved;
    for (std::size_t j = 0; j < offset.size(); ++j) offset[j] -= moved * along[j];
  }
  return offset;
}

}  // namespace backplane::gradcheck
