// What the plugin shares with mpi.hpp, which stands in for it where there is no MPI.
#pragma once

#include <algorithm>
#include <array>
#include <backplane/tensor.hpp>
#include <cmath>
#include <cstdlib>

namespace backplane::mpi::detail {

/// A variable that a launcher gives each process.
struct LauncherVariable {
  const char* name;
  /// Its value for a process that is alone: 1 for a count, and 0 for a rank.
  int alone;
  const char* launcher;

  bool is_set() const { return std::getenv(name) != nullptr; }
  bool tells_of_others() const { return is_set() && std::strtol(std::getenv(name), nullptr, 10) > alone; }
};

/// Of the launchers that MPI can ask about the other ranks.
inline constexpr auto process_manager_variables = std::to_array<LauncherVariable>({
    {"OMPI_COMM_WORLD_SIZE", 1, "Open MPI's mpirun"},
    {"PMI_SIZE", 1, "a launcher that speaks PMI, as MPICH's does,"},
    {"MPI_LOCALNRANKS", 1, "MPICH's mpiexec"},
    {"PMI_RANK", 0, "a launcher that speaks PMI, as MPICH's does,"},
    {"PMI_ID", 0, "a launcher that speaks PMI over a port, as MPICH's does,"},
    {"PMIX_RANK", 0, "a launcher that speaks PMIx"},
});

/// A batch script has SLURM_NTASKS too, although it runs once. These tell of a step, which srun starts.
inline constexpr auto slurm_variables = std::to_array<LauncherVariable>({
    {"SLURM_STEP_NUM_TASKS", 1, "Slurm's srun"},
    {"SLURM_PROCID", 0, "Slurm's srun"},
});

inline bool has_process_manager() { return std::ranges::any_of(process_manager_variables, &LauncherVariable::is_set); }

/// A variable which shows that this process is one of several; null if there is none.
inline const LauncherVariable* sign_of_other_ranks() {
  for (const LauncherVariable& variable : process_manager_variables) {
    if (variable.tells_of_others()) return &variable;
  }
  // mpirun may itself be a task of Slurm's, and its own count is then the one that holds.
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMI_SIZE") != nullptr) return nullptr;
  for (const LauncherVariable& variable : slurm_variables) {
    if (variable.tells_of_others()) return &variable;
  }
  return nullptr;
}

/// Whether mpirun or a scheduler started this process as a rank.
inline bool was_launched() { return has_process_manager() || sign_of_other_ranks() != nullptr; }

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
