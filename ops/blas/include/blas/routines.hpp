// What libbackplane_blas.so offers. It is shipped with the plugins that use it, so this may change.
#pragma once

#include <cstdint>

#define BACKPLANE_REAL_ROUTINES(ROUTINE, name, arguments) ROUTINE(s##name, arguments) ROUTINE(d##name, arguments)

/// The routines that we call, with the number of their arguments. Fortran passes each in one word, and adds a length
/// for each string.
#define BACKPLANE_BLAS_ROUTINES(ROUTINE)      \
  BACKPLANE_REAL_ROUTINES(ROUTINE, gemm, 15)  \
  BACKPLANE_REAL_ROUTINES(ROUTINE, geqrf, 8)  \
  BACKPLANE_REAL_ROUTINES(ROUTINE, gesdd, 15) \
  BACKPLANE_REAL_ROUTINES(ROUTINE, gesvd, 16) \
  BACKPLANE_REAL_ROUTINES(ROUTINE, getrf, 6)  \
  BACKPLANE_REAL_ROUTINES(ROUTINE, orgqr, 9)  \
  BACKPLANE_REAL_ROUTINES(ROUTINE, potrf, 6)  \
  BACKPLANE_REAL_ROUTINES(ROUTINE, syev, 11)  \
  BACKPLANE_REAL_ROUTINES(ROUTINE, syevd, 13) \
  ROUTINE(dgeev, 16)                          \
  ROUTINE(dgesvj, 17)                         \
  ROUTINE(zgeev, 16)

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

#define BACKPLANE_MEMBERS(name, arguments) void (*name)();  // NOLINT(bugprone-macro-parentheses): it is declared here
  BACKPLANE_BLAS_ROUTINES(BACKPLANE_MEMBERS)
#undef BACKPLANE_MEMBERS
};

/// OpenBLAS maps this much for each call under way and for each thread of its team, and keeps it.
inline constexpr int64_t buffer_bytes = int64_t{129} << 20;

}  // namespace backplane::blas
