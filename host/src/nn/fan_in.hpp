// How PyTorch starts the weight and the bias of a linear layer or a convolution.
#pragma once

#include <backplane/create.hpp>
#include <backplane/nn/init.hpp>
#include <cmath>

namespace backplane::host {

/// `weight` is the shape of the layer's weight, whose dims after the first give the fan in.
inline Tensor uniform_for_fan_in(Dims shape, Dims weight) {
  const double bound = 1 / std::sqrt(std::max<int64_t>(weight.from(1).product(), 1));
  return nn::init::uniform(empty(shape), -bound, bound);
}

inline Tensor first_bias(int64_t outputs, const Tensor& weight, bool wanted) {
  return wanted ? uniform_for_fan_in({outputs}, weight.shape()) : Tensor();
}

}  // namespace backplane::host
