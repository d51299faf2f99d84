// A workload in libtorch, and its data, which ../README.md defines.
#pragma once

#include <torch/types.h>

#include <cmath>
#include <functional>
#include <string>
#include <vector>

using at::Tensor;
using Tensors = std::vector<Tensor>;

struct Workload {
  Tensors params;
  std::function<Tensor()> loss;
  std::function<void()> update = [] {};
  /// If it is defined, `loss` gives a result of any shape, and this is its gradient.
  Tensor upstream = {};
};

struct Entry {
  std::string name;
  std::function<Workload()> make;
};

/// `layout` is that of their images.
std::vector<Entry> operator_entries(at::MemoryFormat layout);

inline Tensor hashed(int64_t count, int64_t seed) {
  constexpr int64_t prime = 1000003;
  Tensor result = at::empty({count}, at::kLong);
  int64_t* h = result.data_ptr<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t k = i + 7919 * seed;
    h[i] = k * k % prime * 618033 % prime;
  }
  return result;
}

inline Tensor values(at::IntArrayRef shape, int seed, double scale = 1, at::ScalarType type = at::kFloat) {
  Tensor h = hashed(c10::multiply_integers(shape), seed).to(at::kDouble);
  return h.div_(500001).sub_(1).mul_(scale).to(type).view(shape);
}

inline Tensor labels(int64_t count, int seed, int64_t classes) { return hashed(count, seed) % classes; }

// Appends a weight [out, ...] and its bias [out], each seeded by its position in the list.
inline void add_layer(Tensors& p, at::IntArrayRef shape, at::ScalarType type = at::kFloat) {
  const double scale = 1 / std::sqrt(c10::multiply_integers(shape.slice(1)));
  p.push_back(values(shape, 10 + p.size(), scale, type));
  p.push_back(values({shape[0]}, 10 + p.size(), scale, type));
}

inline void add_norm(Tensors& p, int64_t width) {
  p.push_back(at::ones({width}));
  p.push_back(at::zeros({width}));
}
