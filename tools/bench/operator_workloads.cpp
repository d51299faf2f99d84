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

// lstm

// stft

}  // namespace

std::span<const NamedWorkload> operator_workloads() {
  static const std::vector<NamedWorkload> both_sizes{
      // {"conv_transpose2d", conv_transpose2d_call<1>}, {"conv_transpose2d_x10", conv_transpose2d_call<10>},

      // interpolate, grid_sample and group_norm

      // lstm

      // stft
  };
  return both_sizes;
}

}  // namespace backplane::bench
