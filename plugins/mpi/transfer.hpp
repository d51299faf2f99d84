// MPI's collectives on dense tensors of any size. The ranks must have agreed on the call.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane::mpi {

enum class Reduction { sum, max, min };

/// `result` may be `x`. A NaN is the largest number and the smallest.
void reduce_everywhere(const Tensor& x, const Tensor& result, Reduction reduction);
/// Overwrites `x` on the other ranks.
void send_from(int root, const Tensor& x);
/// Fills each row of `rows` with that rank's x.
void gather_rows(const Tensor& x, const Tensor& rows);
/// Fills `result` with the sum of all ranks' row for this rank.
void sum_own_row(const Tensor& rows, const Tensor& result);

}  // namespace backplane::mpi
