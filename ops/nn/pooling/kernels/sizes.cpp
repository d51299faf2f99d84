#include "nn/pooling/kernels/sizes.hpp"

namespace backplane::kernels {

Pooling::Pooling(int64_t dims, Dims x, Dims kernel, std::optional<Dims> stride, Dims padding, Dims dilation,
                 bool ceil_mode)
    : Window(sliding_window(dims, x, {kernel, stride && !stride->empty() ? *stride : kernel, padding, dilation},
                            ceil_mode)),
      planes(x.first(x.rank() - rank).product()) {
  require(x.last(rank + 1)[0] > 0, "an image must have channels, but x is ", x);
  for (const WindowAxis& along : {depth, vertical, horizontal}) {
    require(along.padding <= along.kernel / 2, "padding must be at most half of kernel_size, but they are ", padding,
            " and ", kernel);
    // Only taps that are further apart than the input is long can step over it.
    for (int64_t out = 0; along.dilation > along.input && out < along.output && along.position(out, 0) < 0; ++out) {
      require(!along.inputs_of(out).empty(), "with dilation ", dilation, " and padding ", padding,
              ", a window holds no element of images of ", x.last(rank));
    }
  }
}

}  // namespace backplane::kernels
