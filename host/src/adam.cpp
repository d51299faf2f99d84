#include <backplane/optimizer.hpp>
#include <cmath>

#include "update_loop.hpp"

namespace backplane {

Adam::Adam(std::vector<Tensor> parameters, const AdamOptions& options)
    : Optimizer("Adam", std::move(parameters), options.learning_rate, {"first_moment", "second_moment"}),
      options_(options) {
  require_fraction("beta1", options.beta1);
  require_fraction("beta2", options.beta2);
  require_not_negative("weight_decay", options.weight_decay);
  require(options.eps > 0 && std::isfinite(options.eps), "Adam: eps must be finite and positive, but is ", options.eps);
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
    const T decay = options_.weight_decay;

    host::update_elements(update.parameter.numel(), [=](int64_t i) {
      const T value = parameter[i];
      const T g = gradient[i] + (decay != 0 ? decay * value : 0);
      const T m = host::without_subnormals(first_moment[i] + first_rate * (g - first_moment[i]));
      const T v = host::without_subnormals(beta2 * second_moment[i] + second_rate * g * g);
      first_moment[i] = m;
      second_moment[i] = v;
      parameter[i] = value - step_size * (m / (std::sqrt(v) * root_correction + eps));
    });
  });
}

}  // namespace backplane
