#pragma once

#include <backplane/core.hpp>

namespace backplane::mpi {

/// The operator behind average_gradients. The tensors at the positions `missing` only give their shape, and count as
/// zeros. A last result says for each tensor whether any rank gave it: if none did, its mean is not computed.
struct Average : Function<Average> {
  static constexpr auto signature =
      "mpi_average(Tensor<float32|float64>[] tensors, int[] missing, float weight) -> const Tensor[]";
  static constexpr auto description = "Weighted means of tensors over the ranks, in one message";
  static constexpr Traits traits{.strided = true, .thread_safe = false};

  static std::vector<Tensor> forward(Context& ctx, TensorList tensors, Dims missing, double weight);
};

}  // namespace backplane::mpi
