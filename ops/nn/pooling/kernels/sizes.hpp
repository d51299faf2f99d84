#pragma once

#include <backplane/parallel.hpp>

#include "nn/kernels/window.hpp"

namespace backplane::kernels {

/// The checked sizes of a pooling. A plane is one channel of one image. No window is all padding.
struct Pooling : Window {
  int64_t planes;

  Pooling(Dims x, Dims kernel, std::optional<Dims> stride, Dims padding)
      : Window(x, kernel, stride && !stride->empty() ? *stride : kernel, padding, {1}),
        planes(x.first(x.rank() - 2).product()) {
    require(x.last(3)[0] > 0, "an image must have channels, but x is ", x);
    require(vertical.padding <= vertical.kernel / 2 && horizontal.padding <= horizontal.kernel / 2,
            "padding must be at most half of kernel_size, but they are ", padding, " and ", kernel);
  }

  /// Calls visit(some planes) on the host's threads.
  template <class Visit>
  void parallel_for_planes(const Visit& visit) const {
    parallel_for(planes, grain_for(input_area()), [&](int64_t begin, int64_t end) { visit(Interval{begin, end}); });
  }
};

}  // namespace backplane::kernels
