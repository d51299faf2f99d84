#include <backplane/optimizer.hpp>

#include "checks.hpp"
#include "optimizers/steps.hpp"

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
  const bp_sgd_step step{.struct_size = sizeof step,
                         .dtype = static_cast<bp_dtype>(real_dtype(update.parameter.dtype())),
                         .parameter = update.parameter.raw_mutable_data(),
                         .gradient = update.gradient.raw_data(),
                         .velocity = update.buffers.empty() ? nullptr : update.buffers[0].raw_mutable_data(),
                         .learning_rate = learning_rate(),
                         .weight_decay = options_.weight_decay,
                         .momentum = options_.momentum,
                         .gradient_weight = update.step == 1 ? 1 : 1 - options_.dampening,
                         .nesterov = options_.nesterov ? 1 : 0,
                         .step = update.step};
  host::run_step(step, host::real_count(update.parameter));
}

}  // namespace backplane
