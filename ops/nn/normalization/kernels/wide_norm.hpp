// A norm of one row or channel in a type with a wider range, for when its variance has overflowed or underflowed.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "nn/normalization/kernels/moments.hpp"

namespace backplane::kernels {

/// The elements that share their statistics: equally spaced runs of adjacent ones.
struct NormGroup {
  int64_t first;
  int64_t length;
  int64_t runs = 1;
  int64_t stride = 0;

  /// Calls visit(offset, the element's number within the group).
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int64_t run = 0; run < runs; ++run) {
      for (int64_t i = 0; i < length; ++i) visit(first + run * stride + i, run * length + i);
    }
  }
};

/// Either may be null. Element k of a group takes their element k / repeats * step.
template <class T>
struct NormParameters {
  const T* weight;
  const T* bias;
  int64_t step;
  int64_t repeats = 1;
};

/// Returns the mean and the variance. `y` may be `x`.
template <class T>
[[gnu::noinline, gnu::cold]] std::array<T, 2> normalise_widely(const T* x, T* y, NormGroup group, Centring centring,
                                                               double eps, NormParameters<T> parameters) {
  using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;
  const auto average = [&](const auto& term) {
    Wider total = 0;
    group.for_each([&](int64_t at, int64_t /*k*/) { total += term(Wider{x[at]}); });
    return total / static_cast<Wider>(group.length * group.runs);
  };
  const bool centres = centring == Centring::yes;
  const Wider centre = centres ? average([](Wider value) { return value; }) : 0;
  const Wider remainder = centres ? average([&](Wider value) { return value - centre; }) : 0;
  const auto centred = [&](Wider value) { return (value - centre) - remainder; };
  const Wider variance = average([&](Wider value) { return centred(value) * centred(value); });
  const Wider scale = 1 / std::sqrt(variance + eps);
  group.for_each([&](int64_t at, int64_t k) {
    const int64_t own = k / parameters.repeats * parameters.step;
    Wider value = centred(x[at]) * scale;
    if (parameters.weight != nullptr) value *= parameters.weight[own];
    y[at] = static_cast<T>(parameters.bias != nullptr ? value + parameters.bias[own] : value);
  });
  // An infinite mean leaves a remainder of NaN.
  return {static_cast<T>(std::isfinite(centre) ? centre + remainder : centre), static_cast<T>(variance)};
}

}  // namespace backplane::kernels
