// Arithmetic on the dense float64 tensors that the steppers work with.
#pragma once

#include <backplane/create.hpp>
#include <functional>

namespace backplane::host::ode {

inline std::span<const double> elements_of(const Tensor& dense) {
  return {dense.data<double>(), static_cast<std::size_t>(dense.numel())};
}

bool is_finite(const Tensor& dense);
/// The slope at a state that is not finite, which the function is spared.
inline Tensor not_a_number_like(const Tensor& y) { return full(y.shape(), std::nan(""), float64); }

/// base + h Σ weights[i] terms[i], over all of `terms`. It is differentiable.
Tensor advanced(const Tensor& base, double h, std::span<const double> weights, std::span<const Tensor> terms);

/// The Jacobian of a function of a vector, as a constant. It has 0 for a slope that is not finite.
Tensor jacobian_at(const std::function<Tensor(const Tensor&)>& function, const Tensor& y);

}  // namespace backplane::host::ode
