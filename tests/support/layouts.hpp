// The same values in different arrangements of memory, for kernels that take strides and threads.
#pragma once

#include <backplane/backplane.hpp>
#include <vector>

namespace backplane::testing {

/// Copies of x: dense, column-major, reversed in every dim, and spaced out.
inline std::vector<Tensor> in_every_layout(const Tensor& x) {
  Shape column_major;
  Shape reversed = row_major_strides(x.shape());
  Shape spaced = reversed;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    column_major.push_back(x.shape().first(dim).product());
    reversed[dim] *= -1;
    spaced[dim] *= 3;
  }
  const auto arranged = [&](Dims strides, int64_t offset) {
    Tensor view = empty({3 * x.numel()}, x.dtype()).as_strided(x.shape(), strides, offset);
    view.copy_from(x);
    return view;
  };
  return {x.clone(), arranged(column_major, 0), arranged(reversed, x.numel() - 1), arranged(spaced, 0)};
}

/// Sets the number of threads for a scope.
class [[nodiscard]] WithThreads {
 public:
  explicit WithThreads(int count) { set_threads(count); }
  WithThreads(const WithThreads&) = delete;
  WithThreads& operator=(const WithThreads&) = delete;
  ~WithThreads() { set_threads(before_); }

 private:
  int before_ = threads();
};

/// Whole numbers from 0 to below `limit`, the same on every run. Their sums are exact in any order.
inline Tensor whole_numbers(Dims shape, int64_t limit, DType dtype, uint64_t seed = 1) {
  Generator generator(seed);
  return (rand(shape, float64, generator) * limit).to(int64).to(dtype);
}

}  // namespace backplane::testing

using backplane::testing::in_every_layout;
using backplane::testing::whole_numbers;
using backplane::testing::WithThreads;
