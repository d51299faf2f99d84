// Iterations for a linear system that is known only by its products.
#pragma once

#include "solvers/unknowns.hpp"

namespace backplane::host {

struct KrylovProblem {
  VectorFunction product;
  /// May be empty.
  VectorFunction preconditioner;
  Tensor right_side;
  double tolerance;
  int64_t max_iterations;
  int64_t restart;
};

struct KrylovResult {
  Tensor solution;
  /// The norm of the true residual, over that of the right side.
  double residual = 1;
  int64_t iterations = 0;
  bool converged = false;
};

/// For a symmetric matrix. It may fail if that is indefinite.
KrylovResult conjugate_gradients(const KrylovProblem& problem);
KrylovResult gmres(const KrylovProblem& problem);

}  // namespace backplane::host
