#include <backplane/optimizer.hpp>

#include "checks.hpp"
#include "optimizers/update_loop.hpp"

namespace backplane {

Sgd::Sgd(std::vector<Tensor> parameters, const SgdOptions& options)
    : Optimizer("Sgd", std::move(parameters), options.learning_rate,
                std::vector<std::string>(options.momentum != 0 ? 1 : 0, "velocity")),
      options_(options) {
  host::require_not_negative(name(), "momentum", options.momentum);
  host::require_not_negative(name(), "weight_decay", options.weight_decay);
  host::require_fraction(name(), "dampening", options.dampening);
  require(!options.nesterov || (options.momentum > 0 && options.dampening == 0),
          "Sgd: nesterov needs a momentum and no dampening, but momentum is ", options.momentum, " and dampening is ",
          options.dampening);
}

void Sgd::apply(const Update& update) {
  dispatch_floating(update.parameter.dtype(), [&]<class T> {
    const int64_t count = update.parameter.numel();
    T* const parameter = update.parameter.mutable_data<T>();
    const T* const gradient = update.gradient.data<T>();
    const T rate = learning_rate();
    const T decay = options_.weight_decay;
    const auto decayed = [=](int64_t i) {
      const T pull = decay * parameter[i];
      return gradient[i] + (decay != 0 ? pull : 0);
    };
    if (update.buffers.empty()) {
      return host::update_elements(count, [=](int64_t i) { parameter[i] -= rate * decayed(i); });
    }

    T* const velocity = update.buffers[0].mutable_data<T>();
    const T momentum = options_.momentum;
    const T intake = update.step == 1 ? 1 : 1 - options_.dampening;
    // Nesterov's step looks ahead: it is gradient + momentum * velocity.
    const T look_ahead = options_.nesterov ? momentum : 0;
    host::update_elements(count, [=](int64_t i) {
      const T g = decayed(i);
      const T v = host::without_subnormals(momentum * velocity[i] + intake * g);
      velocity[i] = v;
      parameter[i] -= rate * (look_ahead != 0 ? g + look_ahead * v : v);
    });
  });
}

}  // namespace backplane
