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
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Tensor& parameter = parameters_[i];
    const Tensor gradient = parameter.grad();
    if (!gradient.defined()) continue;
    int64_t& steps = *states_[i].steps.mutable_data<int64_t>();
    const Update update{parameter.contiguous(), gradient.contiguous(), states_[i].buffers, steps + 1};
    apply(update);
    if (!parameter.is_contiguous()) parameter.copy_from(update.parameter);
    steps = update.step;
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
