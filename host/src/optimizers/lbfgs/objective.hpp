#pragma once

#include <backplane/exception.hpp>
#include <cstdint>
#include <functional>
#include <optional>

#include "optimizers/vectors.hpp"

namespace backplane::host::fitting {

struct Iterate {
  Vector point;
  double value = 0;
  Vector gradient;
};

/// A function of one vector, within its bounds.
struct Objective {
  /// Fills in the value and the gradient, and rounds the point to the variables' dtypes.
  std::function<void(Iterate&)> evaluate{};
  Box box{};
  /// The machine epsilon of the value's dtype, and of the narrowest variable's.
  double epsilon = 0;
  double point_epsilon = 0;
  int64_t evaluations = 0;
  /// The latest error with which the function refused a point other than the start.
  std::optional<Error> refusal{};

  /// At the nearest point within the bounds. All evaluations come through here.
  Iterate at(Vector point) {
    Iterate result{box.clamp(std::move(point)), 0, {}};
    ++evaluations;
    try {
      evaluate(result);
    } catch (const Error& error) {
      // A step may lead out of the function's domain, where cholesky or odeint refuses its input.
      if (evaluations == 1 || error.kind() != ErrorKind::refused_input) throw;
      refusal = error;
      result.value = not_a_number;
      result.gradient.assign(result.point.size(), not_a_number);
    }
    // An infinite slope against a bound, as that of sqrt at 0, only holds the variable there.
    for (std::size_t i = 0; i < box.lower.size(); ++i) {
      if (std::isinf(result.gradient[i]) && is_held(result, i)) result.gradient[i] = 0;
    }
    return result;
  }

  bool is_held(const Iterate& here, std::size_t i) const { return box.blocks(i, here.point[i], -here.gradient[i]); }

  /// The gradient, with 0 for the variables that it presses against a bound.
  Vector free_gradient(const Iterate& here) const {
    Vector result = here.gradient;
    for (std::size_t i = 0; i < box.lower.size(); ++i) {
      if (is_held(here, i)) result[i] = 0;
    }
    return result;
  }

  /// What rounding does to the value. Near a value of zero, the point's rounding dominates.
  double noise(const Iterate& here) const {
    const auto moved = [&](std::size_t i) { return is_held(here, i) ? 0 : std::abs(here.gradient[i] * here.point[i]); };
    return epsilon * std::abs(here.value) + point_epsilon * sum_over(here.point.size(), moved);
  }
};

}  // namespace backplane::host::fitting
