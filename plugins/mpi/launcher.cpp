#include "launcher.hpp"

#include <mpi.h>

#include <array>
#include <backplane/error.hpp>
#include <backplane/mpi/detail.hpp>

namespace backplane::mpi {
namespace {

/// Such as "Open MPI v4.1.4".
std::string library_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::string name = text.data();
  std::ranges::replace(name, '\t', ' ');
  return name.substr(0, name.find_first_of(",\n"));
}

/// Such as "Slurm's srun started this process as one of several (SLURM_PROCID=1)"; empty if none did.
std::string launch_among_others() {
  const detail::LauncherVariable* sign = detail::sign_of_other_ranks();
  if (sign == nullptr) return {};
  return message(sign->launcher, " started this process as one of several (", sign->name, '=', std::getenv(sign->name),
                 ')');
}

// Starting MPI may overwrite the launcher's variables. It is never destroyed, since a host may call as it exits.
auto* const launch = new std::string(launch_among_others());

}  // namespace

void check_launcher_before_start() {
  *launch = launch_among_others();
  if (launch->empty() || detail::has_process_manager()) return;
  fail(*launch, ", but offers neither PMI nor PMIx for ", library_name(),
       " to reach the others; use srun --mpi=pmix, or mpirun");
}

void require_launched_alone() {
  if (launch->empty()) return;
  fail(*launch, ", but the plugin's MPI, ", library_name(),
       ", sees only one rank; use the launcher of that MPI, or build backplane with the launcher's");
}

}  // namespace backplane::mpi
