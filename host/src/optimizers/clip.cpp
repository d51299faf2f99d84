#include <backplane/clip.hpp>
#include <backplane/ops.hpp>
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

}  // namespace

double clip_grad_norm(TensorList parameters, double max_norm, double order) {
  require(max_norm >= 0, "clip_grad_norm: max_norm must not be negative, but is ", max_norm);
  require(order > 0, "clip_grad_norm: order must be positive, but is ", order);
  const NoGrad no_grad;
  const std::vector<Tensor> clipped = with_gradients(parameters);
  if (clipped.empty()) return 0;
  std::vector<double> norms;
  for (const Tensor& parameter : clipped) {
    const double norm = vector_norm(parameter.grad(), order).item();
    // The exploding gradients that clipping is for may have a norm beyond float32.
    norms.push_back(std::isinf(norm) ? vector_norm(parameter.grad().to(float64), order).item() : norm);
  }
  const double total = vector_norm(tensor(norms), order).item();
  if (std::isfinite(total) && total > max_norm) {
    change_gradients(clipped, [&](const Tensor& gradient) { return gradient * (max_norm / total); });
  }
  return total;
}

void clip_grad_value(TensorList parameters, double limit) {
  require(limit >= 0, "clip_grad_value: limit must not be negative, but is ", limit);
  const NoGrad no_grad;
  change_gradients(with_gradients(parameters), [&](const Tensor& gradient) { return clamp(gradient, -limit, limit); });
}

}  // namespace backplane
