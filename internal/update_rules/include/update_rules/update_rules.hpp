// The optimisers' formulas, each as one vectorised pass. A standard plugin compiles them for each CPU level, and the
// host library for any CPU, in case that plugin is absent. Their target turns fused multiply-adds off, so that all of
// these round alike.
#pragma once

#include <backplane/extensions/optimizer_steps.h>

#include <backplane/api.hpp>
#include <cmath>
#include <limits>

namespace backplane::internal {

/// Once its gradient is zero, a running mean decays into the subnormal numbers and stays there, where arithmetic is
/// many times slower.
template <class T>
[[gnu::always_inline]] inline T flush_subnormal(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? 0 : value;
}

/// A decay of 0 adds 0 even to the gradient of an infinite parameter, where the product would be NaN.
template <class T>
[[gnu::always_inline]] inline T with_weight_decay(T gradient, T parameter, T decay) {
  return gradient + (decay != 0 ? decay * parameter : 0);
}

template <class T>
void sgd_update(const bp_sgd_step& step, int64_t begin, int64_t end) {
  auto* const parameter = static_cast<T*>(step.parameter);
  auto* const velocity = static_cast<T*>(step.velocity);
  const auto* const gradient = static_cast<const T*>(step.gradient);
  const T rate = step.learning_rate;
  const T decay = step.weight_decay;
  if (velocity == nullptr) {
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) parameter[i] -= rate * with_weight_decay(gradient[i], parameter[i], decay);
    return;
  }

  const T momentum = step.momentum;
  const T gradient_weight = step.gradient_weight;
  const T look_ahead = step.nesterov != 0 ? momentum : 0;
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) {
    const T g = with_weight_decay(gradient[i], parameter[i], decay);
    const T v = flush_subnormal(momentum * velocity[i] + gradient_weight * g);
    velocity[i] = v;
    parameter[i] -= rate * (look_ahead != 0 ? g + look_ahead * v : v);
  }
}

template <class T>
void adam_update(const bp_adam_step& step, int64_t begin, int64_t end) {
  auto* const parameter = static_cast<T*>(step.parameter);
  auto* const first_moment = static_cast<T*>(step.first_moment);
  auto* const second_moment = static_cast<T*>(step.second_moment);
  const auto* const gradient = static_cast<const T*>(step.gradient);

  const auto steps = static_cast<double>(step.step);
  const T step_size = step.learning_rate / (1 - std::pow(step.beta1, steps));
  const T root_correction = 1 / std::sqrt(1 - std::pow(step.beta2, steps));
  const T first_rate = 1 - step.beta1;
  const T second_rate = 1 - step.beta2;
  const T beta2 = step.beta2;
  const T eps = step.eps;
  const T decay = step.weight_decay;
  const T shrinkage = 1 - step.learning_rate * step.decoupled_decay;
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) {
    const T value = parameter[i];
    const T g = with_weight_decay(gradient[i], value, decay);
    const T m = flush_subnormal(first_moment[i] + first_rate * (g - first_moment[i]));
    const T v = flush_subnormal(beta2 * second_moment[i] + second_rate * g * g);
    first_moment[i] = m;
    second_moment[i] = v;
    parameter[i] = shrinkage * value - step_size * (m / (std::sqrt(v) * root_correction + eps));
  }
}

inline bp_status run_sgd(const bp_sgd_step* step, int64_t begin, int64_t end) noexcept {
  return detail::guarded(
      [&] { dispatch_floating(static_cast<DType>(step->dtype), [&]<class T> { sgd_update<T>(*step, begin, end); }); });
}

inline bp_status run_adam(const bp_adam_step* step, int64_t begin, int64_t end) noexcept {
  return detail::guarded(
      [&] { dispatch_floating(static_cast<DType>(step->dtype), [&]<class T> { adam_update<T>(*step, begin, end); }); });
}

inline constexpr bp_optimizer_steps_extension optimizer_steps{sizeof(bp_optimizer_steps_extension), run_sgd, run_adam};

}  // namespace backplane::internal
