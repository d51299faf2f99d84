// Calls that reach every library below us: OpenMP, BLAS, LAPACK, the loader and the file system.
#pragma once

#include <backplane/backplane.hpp>

namespace backplane::testing {

/// Sets our thread count for a scope.
class KernelThreads {
 public:
  explicit KernelThreads(int count) { set_threads(count); }
  KernelThreads(const KernelThreads&) = delete;
  KernelThreads& operator=(const KernelThreads&) = delete;
  ~KernelThreads() { api().set_option(BP_OPTION_THREADS, earlier_); }

 private:
  int earlier_ = threads();
};

/// The gradient of a loss whose loops and factorisations are large enough for threads.
inline Tensor workout() {
  constexpr int64_t n = 104;
  Generator generator(1);
  const Tensor x = randn({n, n}, float64, generator).requires_grad(true);
  const Tensor positive = matmul(x, x.T()) / n + eye(n, float64);
  const Tensor corner = positive[{Slice(0, 24), Slice(0, 24)}];
  const Tensor wide = tanh(x.broadcast_to({8, n, n}));
  const Tensor small = sum(eigvalsh(corner)) + sum(svdvals(corner)) + sum(square(qr(corner)[1])) + trace(inv(corner));
  (small + sum(cholesky(positive)) + sum(solve(positive, x)) + slogdet(positive)[1] + mean(wide)).backward();
  return x.grad();
}

}  // namespace backplane::testing

using backplane::testing::KernelThreads;
using backplane::testing::workout;
