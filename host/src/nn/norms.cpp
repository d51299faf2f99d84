#include <backplane/checkpoint.hpp>
#include <backplane/nn/layers.hpp>
#include <backplane/ops.hpp>

#include "checks.hpp"
#include "transforms/first_run.hpp"

namespace backplane::nn {

LayerNorm::LayerNorm(int64_t features, const LayerNormOptions& options)
    : weight(add_parameter("weight", options.affine ? ones({features}) : Tensor())),
      bias(add_parameter("bias", options.affine ? zeros({features}) : Tensor())),
      features_(features),
      eps_(options.eps) {
  host::require_positive("LayerNorm", "eps", options.eps);
}

Tensor LayerNorm::forward(Tensor x) const {
  require(x.rank() > 0 && x.size(-1) == features_, "LayerNorm: x must be [..., ", features_, "], but is ", x.shape());
  return layer_norm(std::move(x), weight, bias, eps_);
}

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& options)
    : weight(add_parameter("weight", options.affine ? ones({channels}) : Tensor())),
      bias(add_parameter("bias", options.affine ? zeros({channels}) : Tensor())),
      running_mean(add_buffer("running_mean", zeros({channels}))),
      running_var(add_buffer("running_var", ones({channels}))),
      num_batches_tracked(add_buffer("num_batches_tracked", scalar(0))),
      options_(options) {
  host::require_positive("BatchNorm", "eps", options.eps);
  host::require_in_unit_interval("BatchNorm", "momentum", options.momentum);
}

Tensor BatchNorm::forward(Tensor x) const {
  const int64_t channels = running_mean.numel();
  require(x.rank() >= 2 && x.size(1) == channels, "BatchNorm: x must be [batch, ", channels, ", ...], but is ",
          x.shape());
  if (!is_training() || x.numel() == 0) return with_running_statistics(std::move(x));

  const double count = 1.0 * x.numel() / channels;
  auto [y, batch_mean, batch_var] = batch_norm(std::move(x), weight, bias, options_.eps);
  if (is_recomputing()) return std::move(y);
  const NoGrad no_grad;
  const double share = options_.momentum;
  // All are computed before any is written, so that running out of memory changes none.
  const Tensor mean = (1 - share) * running_mean + share * batch_mean;
  const Tensor variance = (1 - share) * running_var + share * count / (count - 1) * batch_var;
  const Tensor batches = num_batches_tracked + 1;
  for (const Tensor& state : {running_mean, running_var, num_batches_tracked}) host::FirstRun::note_write(state);
  running_mean.copy_from(mean);
  running_var.copy_from(variance);
  num_batches_tracked.copy_from(batches);
  return std::move(y);
}

Tensor BatchNorm::with_running_statistics(Tensor x) const {
  Shape along_channels = Shape::filled(x.rank() - 1, 1);
  along_channels[0] = running_mean.numel();
  const Tensor inverse_deviation = rsqrt(running_var + options_.eps);
  const Tensor scale = weight.defined() ? inverse_deviation * weight : inverse_deviation;
  Tensor y = (std::move(x) - reshape(running_mean, along_channels)) * reshape(scale, along_channels);
  return bias.defined() ? std::move(y) + reshape(bias, along_channels) : y;
}

}  // namespace backplane::nn
