// BLAS and LAPACK are built with integers of 32 or of 64 bits, often under the same names. The system's loader binds a
// name to its first definition in the process, so a host's build gets the calls that were meant for the other.
#pragma once

#include <string>

namespace backplane::internal {

struct BlasIntegers {
  /// 32 or 64; 0 if there is no such library.
  int bits = 0;
  std::string file;
};

enum class Routines { blas, lapack };

/// Of the routines that dlsym finds through `handle`.
BlasIntegers blas_integers(void* handle, Routines routines);

/// The handle of the symbols that come first for every library: those of the program and of what it links.
void* global_symbols();

}  // namespace backplane::internal
