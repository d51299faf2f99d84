#include "inputs.hpp"

#include <cmath>

namespace backplane::bench {
namespace {

int64_t hashed(int64_t index, int64_t seed) {
  constexpr int64_t prime = 1000003;
  const int64_t k = index + 7919 * seed;
  return k * k % prime * 618033 % prime;
}

}  // namespace

Tensor values(Dims shape, int64_t seed, double scale, DType dtype) {
  Tensor result = empty(shape, dtype);
  dispatch_floating(dtype, [&]<class T> {
    T* out = result.mutable_data<T>();
    for (int64_t i = 0; i < result.numel(); ++i) {
      out[i] = static_cast<T>(scale * (static_cast<double>(hashed(i, seed)) / 500001 - 1));
    }
  });
  return result;
}

Tensor labels(Dims shape, int64_t seed, int64_t classes) {
  Tensor result = empty(shape, int64);
  auto* out = result.mutable_data<int64_t>();
  for (int64_t i = 0; i < result.numel(); ++i) out[i] = hashed(i, seed) % classes;
  return result;
}

Tensor Parameters::add(Dims shape, double scale) {
  return all_.emplace_back(values(shape, 10 + std::ssize(all_), scale, dtype_));
}

Layer Parameters::add_layer(Dims shape) {
  const double scale = 1 / std::sqrt(shape.from(1).product());
  return {add(shape, scale), add({shape[0]}, scale)};
}

Layer Parameters::add_norm(int64_t width) {
  return {all_.emplace_back(ones({width}, dtype_)), all_.emplace_back(zeros({width}, dtype_))};
}

}  // namespace backplane::bench
