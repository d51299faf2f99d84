// What libbackplane_blas.so offers. It is shipped with the plugins that use it, so this may change.
#pragma once

#include <cstdint>

/// The routines that we call, for float and for double, with the number of their arguments. Fortran passes each in one
/// word, and adds a length for each string.
#define BACKPLANE_BLAS_ROUTINES(ROUTINE) \
  ROUTINE(gemm, 15)                      \
  ROUTINE(geqrf, 8)                      \
  ROUTINE(gesdd, 15)                     \
  ROUTINE(gesvd, 16)                     \
  ROUTINE(getrf, 6)                      \
  ROUTINE(orgqr, 9)                      \
  ROUTINE(potrf, 6)                      \
  ROUTINE(syev, 11)                      \
  ROUTINE(syevd, 13)

namespace backplane::blas {

/// What a call has changed of the calling thread's OpenMP settings.
struct HostSettings {
  /// 0 if it is unchanged.
  int threads = 0;
  bool was_dynamic = false;
};

struct Library {
  /// Waits for a turn, and gives BLAS at most `threads`. False if there is no memory for a call.
  bool (*enter)(HostSettings& settings, int threads, int64_t workspace) noexcept;
  void (*leave)(const HostSettings& settings) noexcept;
  /// Waits for all calls, and keeps new ones out until the second. Pairs may nest.
  void (*before_fork)() noexcept;
  void (*after_fork)() noexcept;

#define BACKPLANE_MEMBERS(name, arguments) void (*s##name)(), (*d##name)();
  BACKPLANE_BLAS_ROUTINES(BACKPLANE_MEMBERS)
#undef BACKPLANE_MEMBERS
};

/// OpenBLAS maps this much for each call under way and for each thread of its team, and keeps it.
inline constexpr int64_t buffer_bytes = int64_t{129} << 20;

}  // namespace backplane::blas
