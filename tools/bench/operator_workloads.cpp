// The workloads of one operator each. `Times` is 1 for the usual size, or 10.
#include <backplane/ops.hpp>

#include "inputs.hpp"
#include "workloads.hpp"

namespace backplane::bench {
namespace {

/// The backward starts from a fixed gradient, so that no loss is timed with the operator.
Workload operator_call(std::vector<Tensor> parameters, const std::function<Tensor()>& call) {
  return {.parameters = std::move(parameters), .loss = call, .upstream = values(call().shape(), 3)};
}

/// As in DCGAN's generator.
template <int64_t Times>
Workload conv_transpose2d_call() {
  const Tensor x = values({4 * Times, 64, 32, 32}, 1), weight = values({64, 32, 4, 4}, 10, 0.0625);
  const Tensor bias = values({32}, 11);
  return operator_call({x, weight, bias}, [=] { return conv_transpose2d(x, weight, bias, 2, 1); });
}

/// As in a U-Net's decoder.
template <int64_t Times>
Workload conv_transpose2d_2x2_call() {
  const Tensor x = values({4 * Times, 128, 32, 32}, 1), weight = values({128, 64, 2, 2}, 10, 0.0625);
  const Tensor bias = values({64}, 11);
  return operator_call({x, weight, bias}, [=] { return conv_transpose2d(x, weight, bias, 2); });
}

template <int64_t Times>
Workload interpolate_call() {
  const Tensor x = values({4 * Times, 32, 64, 64}, 1);
  return operator_call({x}, [=] { return interpolate(x, {128, 128}, std::nullopt, "bilinear"); });
}

template <int64_t Times>
Workload grid_sample_call() {
  const Tensor x = values({4 * Times, 16, 64, 64}, 1);
  const Tensor grid = values({4 * Times, 64, 64, 2}, 2, 1.05);
  return operator_call({x, grid}, [=] { return grid_sample(x, grid); });
}

template <int64_t Times>
Workload group_norm_call() {
  const Tensor x = values({4 * Times, 128, 32, 32}, 1);
  const Tensor weight = values({128}, 10);
  const Tensor bias = values({128}, 11);
  return operator_call({x, weight, bias}, [=] { return group_norm(x, 32, weight, bias); });
}

template <int64_t Times>
Workload lstm_call() {
  const std::vector<Tensor> in{values({50, 16 * Times, 128}, 1), values({1024, 128}, 10, 0.0625),
                               values({1024, 256}, 11, 0.0625), values({1024}, 12, 0.0625), values({1024}, 13, 0.0625)};
  return operator_call(in, [=] { return lstm_layer(in[0], in[1], in[2], in[3], in[4])[0]; });
}

template <int64_t Times>
Workload stft_call() {
  const Tensor x = values({8 * Times, 16000}, 1);
  const Tensor window = values({512}, 2);
  return operator_call({x}, [=] { return view_as_real(stft(x, 512, 128, 512, window)); });
}

}  // namespace

std::span<const NamedWorkload> operator_workloads() {
  static const std::vector<NamedWorkload> both_sizes{
      {"conv_transpose2d", conv_transpose2d_call<1>},
      {"conv_transpose2d_x10", conv_transpose2d_call<10>},
      {"conv_transpose2d_2x2", conv_transpose2d_2x2_call<1>},
      {"conv_transpose2d_2x2_x10", conv_transpose2d_2x2_call<10>},

      {"interpolate", interpolate_call<1>},
      {"interpolate_x10", interpolate_call<10>},
      {"grid_sample", grid_sample_call<1>},
      {"grid_sample_x10", grid_sample_call<10>},
      {"group_norm", group_norm_call<1>},
      {"group_norm_x10", group_norm_call<10>},

      {"lstm", lstm_call<1>},
      {"lstm_x10", lstm_call<10>},

      {"stft", stft_call<1>},
      {"stft_x10", stft_call<10>},
  };
  return both_sizes;
}

}  // namespace backplane::bench
