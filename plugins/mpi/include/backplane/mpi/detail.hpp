// What the plugin shares with mpi.hpp, which stands in for it where there is no MPI.
#pragma once

#include <backplane/tensor.hpp>
#include <cmath>
#include <cstdlib>

namespace backplane::mpi::detail {

/// Whether mpirun, or a scheduler that speaks PMIx or PMI, started this process.
inline bool was_launched() {
  const std::array variables{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"};
  return std::ranges::any_of(variables, [](const char* name) { return std::getenv(name) != nullptr; });
}

inline void check_reduction(std::string_view reduction, DType dtype) {
  require(reduction == "sum" || reduction == "mean" || reduction == "max" || reduction == "min",
          R"(reduction must be "sum", "mean", "max" or "min", but is ")", reduction, '"');
  require(reduction != "mean" || is_floating(dtype), "a mean needs a floating x, but it is ", dtype);
}

inline void check_root(int64_t root, int64_t ranks) {
  require(root >= 0 && root < ranks, "root must be a rank from 0 to ", ranks - 1, ", but is ", root);
}

inline void check_rows(const Tensor& x, int64_t ranks) {
  require(x.rank() > 0 && x.size(0) == ranks, "x must have a row for each rank, ", ranks, ", but is ", x.shape());
}

inline void check_weights(double total, double own) {
  require(total > 0 && std::isfinite(total),
          "the ranks' weights must be finite, not negative and not all 0; this rank's is ", own);
}

}  // namespace backplane::mpi::detail
