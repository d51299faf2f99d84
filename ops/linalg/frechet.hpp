// Derivatives of a function of a symmetric matrix, at a diagonal one whose entries may repeat.
#pragma once

#include <backplane/tensors.hpp>

namespace backplane::linalg {

/// x^p, or log(x) if p is 0: its derivatives continue the powers' own, but for a factor p.
struct PowerOrLog {
  double p;

  bool is_log() const { return p == 0; }
};

inline constexpr PowerOrLog logarithm{0};

/// The derivative of f at diag(w) along all the directions, which are dense and symmetric. All are float64, and `w`
/// ascends from 0 or more. Order k takes about k! n^(k + 1) steps.
Tensor frechet_at_diagonal(PowerOrLog f, const Tensor& w, TensorList directions);

}  // namespace backplane::linalg
