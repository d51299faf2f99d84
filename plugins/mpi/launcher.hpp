// A process whose MPI does not understand its launcher starts as rank 0 of 1, without a word.
#pragma once

namespace backplane::mpi {

/// Throws if the launcher offers MPI no way to reach the other ranks, since Open MPI would then end the process.
void check_launcher_before_start();

/// For a process that MPI found to be alone: throws if its launcher started others too.
void require_launched_alone();

}  // namespace backplane::mpi
