// The ranks of this job, and the start and the end of MPI. Only operators that are declared not thread-safe use
// this, so its state needs no lock.
#pragma once

#include <mpi.h>

#include <cstdint>

namespace backplane::mpi {

struct World {
  int rank = 0;
  int size = 1;
};

/// Starts MPI if a launcher started the process and the host has not done so. With neither, it is rank 0 of 1.
World world();

/// The plugin's own copy of MPI_COMM_WORLD, for a world of several ranks. All ranks take part in the first call.
MPI_Comm communicator();

/// Throws MPI's own text for any status but success.
void check(int status);

}  // namespace backplane::mpi
