#pragma once

#include <backplane/parallel.hpp>

#include "nn/kernels/window.hpp"

namespace backplane::kernels {

/// The checked sizes of a pooling. A plane is one channel of one image. No window is all padding.
struct Pooling : Window {
  int64_t planes;

  Pooling(int64_t dims, Dims x, Dims kernel, std::optional<Dims> stride, Dims padding, Dims dilation, bool ceil_mode);

  /// Calls visit(some planes) on the host's threads.
  template <class Visit>
  void parallel_for_planes(const Visit& visit) const {
    parallel_for(planes, grain_for(input_area()), [&](int64_t begin, int64_t end) { visit(Interval{begin, end}); });
  }
};

}  // namespace backplane::kernels
