// The workloads of one operator each. `Times` is 1 for the usual size, or 10.
#include <backplane/ops.hpp>

#include "inputs.hpp"
#include "workloads.hpp"

namespace backplane::bench {
namespace {

/// The backward starts from a fixed gradient, so that no loss is timed with the operator.
[[maybe_unused]] Workload operator_call(std::vector<Tensor> parameters, const std::function<Tensor()>& call) {
  return {.parameters = std::move(parameters), .loss = call, .upstream = values(call().shape(), 3)};
}

// conv_transpose2d

// interpolate, grid_sample and group_norm

template <int64_t Times>
Workload lstm_call() {
  const std::vector<Tensor> in{values({50, 16 * Times, 128}, 1), values({1024, 128}, 10, 0.0625),
                               values({1024, 256}, 11, 0.0625), values({1024}, 12, 0.0625), values({1024}, 13, 0.0625)};
  return operator_call(in, [=] { return lstm_layer(in[0], in[1], in[2], in[3], in[4])[0]; });
}

// stft

}  // namespace

std::span<const NamedWorkload> operator_workloads() {
  static const std::vector<NamedWorkload> both_sizes{
      // {"conv_transpose2d", conv_transpose2d_call<1>}, {"conv_transpose2d_x10", conv_transpose2d_call<10>},

      // interpolate, grid_sample and group_norm

      {"lstm", lstm_call<1>},
      {"lstm_x10", lstm_call<10>},

      // stft
  };
  return both_sizes;
}

}  // namespace backplane::bench
