#pragma once

#include "blas/routines.hpp"

namespace backplane::blas {

/// Loads libbackplane_blas.so so that it calls a BLAS and a LAPACK with 32-bit integers, or throws.
const Library& load_library();

}  // namespace backplane::blas
