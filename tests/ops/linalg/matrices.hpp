// Inputs and plain references for the linear algebra tests.
#pragma once

#include <limits>

#include "support/expect.hpp"

namespace backplane::testing::matrices {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Seeds the generator, and sets the number of threads for one test.
template <int Threads>
class Seeded {
 public:
  Seeded() {
    manual_seed(1);
    set_threads(Threads);
  }
  Seeded(const Seeded&) = delete;
  Seeded& operator=(const Seeded&) = delete;
  ~Seeded() { set_threads(threads_before_); }

 private:
  int threads_before_ = threads();
};

inline Tensor random(Dims shape) { return randn(shape, float64); }

inline Tensor positive_definite(int64_t size) {
  const Tensor root = random({size, 2 * size});
  return matmul(root, root.T()) / size;
}

/// A product of matrices that does not go through matmul.
inline Tensor plain_product(const Tensor& a, const Tensor& b) { return sum(unsqueeze(a, -1) * unsqueeze(b, -3), -2); }

/// The gradients from the fast backward agree with those from the differentiable one.
inline Verdict backwards_agree(const Tensor& result, TensorList inputs, double tolerance) {
  const Tensor upstream = randn(result.shape(), result.dtype());
  const auto recorded = grad({result}, inputs, {upstream}, {.create_graph = true});
  const auto fast = grad({result}, inputs, {upstream});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (Verdict verdict = is_close(fast[i], recorded[i], tolerance, tolerance); !verdict) return verdict;
  }
  return true;
}

}  // namespace backplane::testing::matrices

namespace matrices = backplane::testing::matrices;
