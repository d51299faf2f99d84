// MPI's collectives on dense tensors of any size. The ranks must have agreed on the call.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane::mpi {

enum class Reduction { sum, max, min };

/// `result` may be `x`. Max and min propagate NaN.
void all_reduce_into(const Tensor& x, const Tensor& result, Reduction reduction);
/// Overwrites `x` on the other ranks.
void broadcast_from(int root, const Tensor& x);
/// Fills each row of `rows` with that rank's x.
void all_gather_into(const Tensor& x, const Tensor& rows);
/// Fills `result` with the sum of all ranks' row for this rank.
void reduce_scatter_into(const Tensor& rows, const Tensor& result);

}  // namespace backplane::mpi
