#include <backplane/autograd.hpp>
#include <backplane/optimizer.hpp>

#include "checks.hpp"

namespace backplane {

Optimizer::Optimizer(std::string name, std::vector<Tensor> parameters, double learning_rate,
                     std::vector<std::string> buffer_names)
    : name_(std::move(name)), parameters_(std::move(parameters)), buffer_names_(std::move(buffer_names)) {
  set_learning_rate(learning_rate);
  host::require_updatable(name_, parameters_);
  for (const Tensor& parameter : parameters_) {
    ParameterState& state = states_.emplace_back(ParameterState{scalar(0), std::vector<Tensor>(buffer_names_.size())});
    for (Tensor& buffer : state.buffers) buffer = zeros(parameter.shape(), parameter.dtype());
  }
}

Optimizer::~Optimizer() = default;

void Optimizer::step() {
  const NoGrad no_grad;
  // Any memory for dense copies comes first, so that running out of memory updates nothing.
  std::vector<Update> updates;
  updates.reserve(parameters_.size());
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Tensor gradient = parameters_[i].grad();
    Update& update = updates.emplace_back();
    if (!gradient.defined()) continue;
    const Tensor& parameter = parameters_[i];
    update = {parameter.is_contiguous() ? parameter : empty(parameter.shape(), parameter.dtype()),
              gradient.contiguous(), states_[i].buffers, *states_[i].steps.data<int64_t>() + 1};
  }
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (!updates[i].gradient.defined()) continue;
    // Read only now, since a parameter before it may be another view of the same elements.
    const bool is_strided = !parameters_[i].is_contiguous();
    if (is_strided) updates[i].parameter.copy_from(parameters_[i]);
    apply(updates[i]);
    if (is_strided) parameters_[i].copy_from(updates[i].parameter);
    *states_[i].steps.mutable_data<int64_t>() = updates[i].step;
  }
}

void Optimizer::zero_grad() {
  for (const Tensor& parameter : parameters_) parameter.clear_grad();
}

void Optimizer::set_learning_rate(double rate) {
  host::require_not_negative(name_, "learning_rate", rate);
  learning_rate_ = rate;
}

NamedTensors Optimizer::state() const {
  NamedTensors named;
  for (std::size_t i = 0; i < states_.size(); ++i) {
    named.push_back({message(i, ".steps"), states_[i].steps});
    for (std::size_t k = 0; k < buffer_names_.size(); ++k) {
      named.push_back({message(i, '.', buffer_names_[k]), states_[i].buffers[k]});
    }
  }
  return named;
}

}  // namespace backplane
