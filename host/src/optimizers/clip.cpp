#include <backplane/clip.hpp>
#include <backplane/ops.hpp>
#include <cmath>
#include <unordered_set>

#include "checks.hpp"

namespace backplane {
namespace {

std::vector<Tensor> with_gradients(TensorList parameters) {
  std::vector<Tensor> chosen;
  std::unordered_set<const bp_tensor*> seen;
  for (const Tensor& parameter : parameters) {
    const bool has_gradient = parameter.grad().defined() && parameter.numel() > 0;
    if (has_gradient && seen.insert(parameter.handle()).second) chosen.push_back(parameter);
  }
  return chosen;
}

/// All are computed before any is replaced, so that running out of memory changes nothing.
template <class Change>
void change_gradients(const std::vector<Tensor>& parameters, Change change) {
  std::vector<Tensor> changed;
  changed.reserve(parameters.size());
  for (const Tensor& parameter : parameters) changed.push_back(change(parameter.grad()));
  for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i].set_grad(changed[i]);
}

/// The ratio of a small limit to a huge norm may underflow where the scaled gradient does not.
Tensor scaled(const Tensor& gradient, double limit, double norm) {
  const double ratio = limit / norm;
  if (real_dtype(gradient.dtype()) == float32 ? std::isnormal(static_cast<float>(ratio)) : std::isnormal(ratio))
    return gradient * ratio;
  return (gradient.to(promote(gradient.dtype(), float64)) / norm * limit).to(gradient.dtype());
}

}  // namespace

double clip_grad_norm(TensorList parameters, double max_norm, double order) {
  require(max_norm >= 0, "clip_grad_norm: max_norm must not be negative, but is ", max_norm);
  require(order > 0, "clip_grad_norm: order must be positive, but is ", order);
  const NoGrad no_grad;
  const std::vector<Tensor> clipped = with_gradients(parameters);
  if (clipped.empty()) return 0;
  std::vector<double> norms;
  for (const Tensor& parameter : clipped) {
    const Tensor sizes = is_complex(parameter.dtype()) ? abs(parameter.grad().to(complex128)) : parameter.grad();
    const double norm = vector_norm(sizes, order).item();
    // The norm of float32 gradients may be too large for float32, or so small that it has lost digits.
    const bool is_out_of_range = parameter.dtype() == float32 && norm != 0 && !std::isnormal(static_cast<float>(norm));
    norms.push_back(is_out_of_range ? vector_norm(sizes.to(float64), order).item() : norm);
  }
  const double total = vector_norm(tensor(norms), order).item();
  if (std::isfinite(total) && total > max_norm) {
    change_gradients(clipped, [&](const Tensor& gradient) { return scaled(gradient, max_norm, total); });
  }
  return total;
}

void clip_grad_value(TensorList parameters, double limit) {
  require(limit >= 0, "clip_grad_value: limit must not be negative, but is ", limit);
  const NoGrad no_grad;
  change_gradients(with_gradients(parameters), [&](const Tensor& gradient) { return clamp(gradient, -limit, limit); });
}

}  // namespace backplane
