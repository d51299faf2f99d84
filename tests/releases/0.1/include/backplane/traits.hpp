#pragma once

#include <backplane/dtype.hpp>

namespace backplane {

/// What an operator declares about itself, as `static constexpr Traits traits{.strided = true};`.
struct Traits {
  /// Inputs arrive in one of these: the lowest that holds them all.
  DTypes dtypes = floating_dtypes;
  /// Inputs and upstream gradients may have any strides. Otherwise they arrive dense and row-major.
  bool strided = false;
  /// A gradient may have a shape that its input broadcasts to, and the engine sums it down.
  bool broadcasts = false;
  bool thread_safe = true;
};

}  // namespace backplane
