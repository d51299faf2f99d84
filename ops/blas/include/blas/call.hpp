// The way to BLAS and LAPACK for the plugins that come with backplane.
//
// These link neither. The first Call loads support/libbackplane_blas.so, which does. So a host that needs no
// factorisation pays nothing, and we can look at the process first: OpenBLAS hangs as it loads if memory is short, and
// the host may have another LAPACK with the same names. That library also decides who may call when, for all plugins.
#pragma once

#include "blas/routines.hpp"

namespace backplane::blas {

/// The routines of routines.hpp may be called while one of these lives. A fork waits for it, and so may other calls, so
/// call nothing of backplane meanwhile.
class [[nodiscard]] Call {
 public:
  /// `work` counts multiply-adds, and decides on threads. `workspace` counts the bytes that will be allocated
  /// meanwhile.
  explicit Call(double work, int64_t workspace = 0);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { library_.leave(settings_); }

 private:
  const Library& library_;
  HostSettings settings_;
};

}  // namespace backplane::blas
