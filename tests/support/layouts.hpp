// The same values in different arrangements of memory, for kernels that take strides and threads.
#pragma once

#include <backplane/backplane.hpp>
#include <vector>

#include "probe/layout.hpp"

namespace backplane::testing {

/// Copies of x: dense, column-major, reversed in every dim, and spaced out.
inline std::vector<Tensor> in_every_layout(const Tensor& x) {
  using gradcheck::Layout;
  std::vector<Tensor> copies;
  for (const Layout layout : {Layout::dense, Layout::transposed, Layout::reversed, Layout::spaced})
    copies.push_back(gradcheck::laid_out(x.clone(), layout));
  return copies;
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
