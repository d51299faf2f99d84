#include "optimizers/least_squares/trust_region.hpp"

namespace backplane::host::fitting {

Vector TrustRegion::step(const LinearModel& model, const Box& box, const Vector& point, Indices free,
                         Vector gauss_newton) const {
  Vector fixed(point.size());
  Vector best(point.size());
  for (Vector target = std::move(gauss_newton);; target = model.gauss_newton(free, fixed)) {
    if (!(length_of(target) <= radius)) {
      const double unused = 1 - std::pow(length_of(fixed) / radius, 2);
      if (!(unused > 0)) return best;
      target = model.damped(free, fixed, scales, radius * std::sqrt(unused));
    }
    if (box.lower.empty()) return target;

    Vector projected = target;
    double fraction = infinity;
    std::size_t first_met = 0;
    for (const std::size_t i : free) {
      projected[i] = std::clamp(target[i], box.room(i, point[i], -1), box.room(i, point[i], 1));
      const double reach = (projected[i] - best[i]) / (target[i] - best[i]);
      if (projected[i] == target[i] || !(reach < fraction)) continue;
      fraction = reach;
      first_met = i;
    }
    if (fraction == infinity) return target;
    // The projection meets many bounds at once, but only the way up to the first is sure to lead downhill.
    add_multiple(best, fraction, difference(target, best));
    best[first_met] = projected[first_met];
    if (model.gain(projected) > model.gain(best)) best = projected;
    std::erase_if(free, [&](std::size_t i) {
      const bool has_met_bound = projected[i] != target[i] && best[i] == projected[i];
      if (has_met_bound) fixed[i] = best[i];
      return has_met_bound;
    });
  }
}

}  // namespace backplane::host::fitting
