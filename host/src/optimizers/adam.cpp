#include <backplane/optimizer.hpp>
#include <cmath>

#include "checks.hpp"
#include "optimizers/update_loop.hpp"

namespace backplane {

Adam::Adam(std::vector<Tensor> parameters, const AdamOptions& options)
    : Adam("Adam", std::move(parameters), options, false) {}

AdamW::AdamW(std::vector<Tensor> parameters, const AdamWOptions& options)
    : Adam("AdamW", std::move(parameters),
           {options.learning_rate, options.beta1, options.beta2, options.eps, options.weight_decay}, true) {}

Adam::Adam(std::string name, std::vector<Tensor> parameters, const AdamOptions& options, bool decouples_decay)
    : Optimizer(std::move(name), std::move(parameters), options.learning_rate, {"first_moment", "second_moment"}),
      options_(options),
      decouples_decay_(decouples_decay) {
  host::require_fraction(this->name(), "beta1", options.beta1);
  host::require_fraction(this->name(), "beta2", options.beta2);
  host::require_not_negative(this->name(), "weight_decay", options.weight_decay);
  host::require_positive(this->name(), "eps", options.eps);
}

void Adam::apply(const Update& update) {
  dispatch_floating(update.parameter.dtype(), [&]<class T> {
    T* const parameter = update.parameter.mutable_data<T>();
    T* const first_moment = update.buffers[0].mutable_data<T>();
    T* const second_moment = update.buffers[1].mutable_data<T>();
    const T* const gradient = update.gradient.data<T>();

    const auto step = static_cast<double>(update.step);
    const T step_size = learning_rate() / (1 - std::pow(options_.beta1, step));
    const T root_correction = 1 / std::sqrt(1 - std::pow(options_.beta2, step));
    const T first_rate = 1 - options_.beta1;
    const T second_rate = 1 - options_.beta2;
    const T beta2 = options_.beta2;
    const T eps = options_.eps;
    const T decay = decouples_decay_ ? 0 : options_.weight_decay;
    const T kept = decouples_decay_ ? 1 - learning_rate() * options_.weight_decay : 1;

    host::update_elements(update.parameter.numel(), [=](int64_t i) {
      const T value = parameter[i];
      const T g = gradient[i] + (decay != 0 ? decay * value : 0);
      const T m = host::without_subnormals(first_moment[i] + first_rate * (g - first_moment[i]));
      const T v = host::without_subnormals(beta2 * second_moment[i] + second_rate * g * g);
      first_moment[i] = m;
      second_moment[i] = v;
      parameter[i] = kept * value - step_size * (m / (std::sqrt(v) * root_correction + eps));
    });
  });
}

}  // namespace backplane
