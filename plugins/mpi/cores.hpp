#pragma once

#include <mpi.h>

namespace backplane::mpi {

/// Divides backplane's threads among the ranks that may run on the same cores, unless the user has chosen their number.
/// All ranks take part.
void share_cores(MPI_Comm ranks);

}  // namespace backplane::mpi
