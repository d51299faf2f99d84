#include "nn/convolution/kernels/sizes.hpp"

namespace backplane::kernels {
namespace {

Dims kernel_size_of(Dims weight) {
  require(weight.rank() == 4, "weight must be [out, in / groups, height, width], but is ", weight);
  return weight.last(2);
}

}  // namespace

Convolution::Convolution(Dims x, Dims weight, Dims stride, Dims padding, Dims dilation, int64_t group_count)
    : window(x, kernel_size_of(weight), stride, padding, dilation),
      images(x.rank() == 4 ? x[0] : 1),
      groups(group_count),
      in(weight[1]),
      patch(weight.from(1).product()) {
  require(groups >= 1, "groups must be at least 1, but is ", groups);
  require(weight[0] >= groups && weight[0] % groups == 0, "weight is ", weight,
          ", and its output channels do not divide into ", groups, " groups");
  const int64_t channels = x.last(3)[0];
  require(channels % groups == 0 && channels / groups == in, "x is ", x, " and weight is ", weight,
          ", but x must have ", in, " channels in each of ", groups, " groups");
  out = weight[0] / groups;
}

}  // namespace backplane::kernels
