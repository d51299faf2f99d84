// With u = v^-1, a change e of the matrix moves value j by (u e v)_jj, and adds to vector j each other vector i times
// (u e v)_ij / (w_j - w_i).
//
// Rounding splits a repeated value, and that of a defective matrix by as much as a root of epsilon, so that these
// formulas give finite numbers that mean nothing. No fixed gap tells such values from distinct ones. Instead each value
// gets its own error bound, and two count as repeated if their bounds overlap.
#include "linalg/eig_gradient.hpp"

#include <backplane/function.hpp>

#include "linalg/complex_matrices.hpp"
#include "linalg/divided_differences.hpp"
#include "linalg/formulas.hpp"

namespace backplane::linalg {
namespace {

constexpr double no_derivative = std::numeric_limits<double>::quiet_NaN();

bool is_any_set(const Tensor& mask) { return any(mask).item() != 0; }

/// It is NaN for a matrix whose vectors are exactly dependent, which inv would refuse along with the whole batch.
Tensor inverse_of_vectors(const Tensor& v) {
  const Tensor dependent = isinf(slogdet(as_right_factor(v.detach().T()).T())[1]);
  return inv(is_any_set(dependent) ? masked_fill(v, per_matrix(dependent), no_derivative) : v);
}

/// True at (i, j) if those are two values that cannot be told apart. The bounds go entry by entry, so that they do not
/// depend on the units of the variables.
Tensor repeated_pairs(const Eigensystem& parts, const Tensor& u) {
  // A gap that is this many times its own error leaves the gradient three digits.
  constexpr double margin = 1000;
  const Tensor a = parts.a.detach();
  const Tensor w = parts.w.detach();
  const Tensor v = parts.v.detach();
  const Tensor residual = abs(matmul(a, v) - v * per_column(w));
  const double rounding = margin * epsilon_of(float64) + 4 * parts.epsilon;
  const Tensor errors = sum(abs(u.detach()).T() * (margin * residual + rounding * matmul(abs(a), abs(v))), -2);
  return !((abs(gaps_between(w)) > sums_of_pairs(errors)) | eye(w.size(-1), boolean));
}

/// Which matrices have no gradient, because of their repeated values. There is one only if the vectors of those are
/// independent and unused, and the function treats the values alike.
Tensor lacks_gradient(const Tensor& repeated, const Tensor& u, const Tensor& w_grad, const Tensor& v_grad,
                      double epsilon) {
  // The lengths of u's rows are the values' condition numbers. Rounding leaves a defective one's at 1 / sqrt(epsilon).
  Tensor faults = per_row(!(vector_norm(abs(u.detach()), 2, -1) < 1 / std::sqrt(std::sqrt(epsilon))));
  if (w_grad.defined()) {
    const Tensor scale = per_matrix(largest_magnitude(w_grad));
    faults = faults | (abs(gaps_between(w_grad.detach())) > std::sqrt(epsilon) * scale);
  }
  if (v_grad.defined()) faults = faults | per_column(any(v_grad.detach() != 0, -2));
  return any(repeated & faults, {-2, -1}, true);
}

/// The gradient of vectors that are free in length and phase, given that of the scaled ones. Scaling takes back the
/// change of the length, and of the phase of the largest entry.
Tensor before_scaling(const Tensor& v, const Tensor& grad) {
  const Tensor along = sum(conj(v) * grad, -2, true);
  const Tensor is_largest = per_row(arange(v.size(-1))) == argmax(real(v.detach()), -2, true);
  const Tensor largest = sum(where(is_largest, real(v), 0), -2, true);
  return grad - v * real(along) - where(is_largest, imag(along) / largest, 0) * std::complex(0.0, 1.0);
}

}  // namespace

Tensor eig_gradient(const Eigensystem& parts, const Tensor& w_grad, const Tensor& v_grad) {
  const auto& [a, w, v, epsilon] = parts;
  if (a.numel() == 0 || (!w_grad.defined() && !v_grad.defined())) return {};
  const Tensor u = inverse_of_vectors(v);
  const Tensor repeated = repeated_pairs(parts, u);
  const Tensor vh = adjoint(v);

  Tensor right = w_grad.defined() ? per_row(w_grad) * vh : Tensor();
  if (v_grad.defined()) {
    const Tensor no_gap = repeated | eye(w.size(-1), boolean);
    const Tensor turns = matmul(vh, before_scaling(v, v_grad)) / masked_fill(conj(gaps_between(w)), no_gap, 1);
    right = sum_of_defined(right, matmul(masked_fill(turns, no_gap, 0), vh));
  }
  Tensor gradient = matmul(adjoint(u), right);
  if (is_any_set(repeated)) {
    const Tensor lacking = lacks_gradient(repeated, u, w_grad, v_grad, epsilon);
    gradient = gradient * masked_fill(ones(lacking.shape(), float64), lacking, no_derivative);
    // Where there is a gradient, the terms that were left out are 0, but their derivatives are not.
    gradient = gradient + zeros_without_derivative(real(gradient) + imag(gradient), any(repeated, {-2, -1}, true));
  }
  return is_complex(a.dtype()) ? gradient : real(gradient);
}

}  // namespace backplane::linalg
