// What the loops over pairs of points share.
#pragma once

#include <backplane/kernels/math.hpp>

#include "kernels/round_up.hpp"
#include "linalg/matrix.hpp"
#include "linalg/stack.hpp"

namespace backplane::linalg {

/// An exponent in T, where it must not turn infinite.
template <class T>
T finite_exponent(double p) {
  return static_cast<T>(std::min<double>(p, std::numeric_limits<T>::max()));
}

/// x^p for x >= 0. It is accurate for x near 1, where it matters. The unrolled loops share one copy.
template <class T>
HWY_NOINLINE simd::Pack<T> power_near_one(simd::Pack<T> x, T p) {
  return p == 1 ? x : p == 2 ? x * x : p == T{0.5} ? sqrt(x) : exp(p * log(x));
}

/// Points in strips, so that each SIMD lane takes one: [..., n, d] becomes the dense [..., n / lanes, d, lanes].
template <class T>
struct PointStrips {
  static constexpr int64_t lanes = simd::Pack<T>::lanes;

  /// Zeros, with room for the points.
  explicit PointStrips(const Stack& points)
      : count(kernels::divide_up(points.rows, lanes)),
        dims(points.columns),
        storage(zeros({points.count(), count, dims, lanes}, dtype_of<T>)),
        data(storage.mutable_data<T>()) {}

  T* strip(int64_t item, int64_t index) const { return data + (item * count + index) * dims * lanes; }

  /// Calls visit(in_strip, in_points) with the two places of each strip's points.
  template <class Visit>
  void pair_with(const Stack& points, const Visit& visit) const {
    parallel_for(points.count() * count, grain_for(dims * lanes), [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % count * lanes;
        const int64_t width = std::min(lanes, points.rows - first);
        visit(MatrixView<T>{strip(0, task), width, dims, 1, lanes},
              points.at<T>(task / count).block(first, 0, width, dims));
      }
    });
  }
  void read(const Stack& points) const {
    pair_with(points, [](MatrixView<T> own, MatrixView<T> other) { copy_matrix(own, other.as_const()); });
  }
  void write(const Stack& points) const {
    pair_with(points, [](MatrixView<T> own, MatrixView<T> other) { copy_matrix(other, own.as_const()); });
  }

  int64_t count;
  int64_t dims;
  Tensor storage;
  T* data;
};

}  // namespace backplane::linalg
