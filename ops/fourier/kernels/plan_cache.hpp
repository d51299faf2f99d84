// Keeps the plans that were used last: at most 32, and 64 MiB.
#pragma once

#include <cstddef>
#include <memory>

namespace backplane::kernels {

struct CachedPlan {
  std::shared_ptr<void> plan;
  /// Roughly what it holds.
  std::size_t bytes = 0;
};

using MakePlan = CachedPlan (*)(std::size_t length);

/// What `make(length)` returns, or returned before. Any thread may ask, also in the child of a fork.
std::shared_ptr<void> cached_plan(MakePlan make, std::size_t length);

}  // namespace backplane::kernels
