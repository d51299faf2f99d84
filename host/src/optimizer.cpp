#include <backplane/autograd.hpp>
#include <backplane/optimizer.hpp>
#include <cmath>
#include <unordered_map>

namespace backplane {
namespace {

bool is_writable(const Tensor& tensor) {
  for (int64_t dim = 0; dim < tensor.rank() && tensor.numel() > 0; ++dim) {
    if (tensor.stride(dim) == 0 && tensor.size(dim) > 1) return false;
  }
  return (tensor.handle()->flags & BP_TENSOR_READ_ONLY) == 0;
}

}  // namespace

Optimizer::Optimizer(std::string name, std::vector<Tensor> parameters, double learning_rate,
                     std::vector<std::string> buffer_names)
    : name_(std::move(name)), parameters_(std::move(parameters)), buffer_names_(std::move(buffer_names)) {
  set_learning_rate(learning_rate);
  check_parameters();
  for (const Tensor& parameter : parameters_) {
    ParameterState& state = states_.emplace_back(ParameterState{scalar(0), std::vector<Tensor>(buffer_names_.size())});
    for (Tensor& buffer : state.buffers) buffer = zeros(parameter.shape(), parameter.dtype());
  }
}

Optimizer::~Optimizer() = default;

void Optimizer::check_parameters() const {
  require(!parameters_.empty(), name_, ": needs at least one parameter");
  std::unordered_map<const bp_tensor*, std::size_t> positions;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Tensor& parameter = parameters_[i];
    const std::string which = message(name_, ": parameter ", i);
    require(parameter.defined(), which, " is an undefined tensor");
    require(is_floating(parameter.dtype()), which, " must be floating, but is ", parameter.dtype());
    require(parameter.is_leaf(), which, " must be a leaf, but is a result of ", parameter.grad_fn());
    require(is_writable(parameter), which, " cannot be written: it is a broadcast view or wraps const memory");
    const std::size_t first = positions.emplace(parameter.handle(), i).first->second;
    require(first == i, which, " is parameter ", first, " again, and would be updated twice");
  }
}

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
  require_not_negative("learning_rate", rate);
  learning_rate_ = rate;
}

std::vector<NamedTensor> Optimizer::state() const {
  std::vector<NamedTensor> named;
  for (std::size_t i = 0; i < states_.size(); ++i) {
    named.push_back({message(i, ".steps"), states_[i].steps});
    for (std::size_t k = 0; k < buffer_names_.size(); ++k) {
      named.push_back({message(i, '.', buffer_names_[k]), states_[i].buffers[k]});
    }
  }
  return named;
}

void Optimizer::require_not_negative(const char* option, double value) const {
  require(value >= 0 && std::isfinite(value), name_, ": ", option, " must be finite and not negative, but is ", value);
}

void Optimizer::require_fraction(const char* option, double value) const {
  require(value >= 0 && value < 1, name_, ": ", option, " must be at least 0 and below 1, but is ", value);
}

}  // namespace backplane
