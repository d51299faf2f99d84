#include "ode/collocation.hpp"

#include <backplane/ops.hpp>

#include "ode/vectors.hpp"

namespace backplane::host::ode::collocation {
namespace {

using Matrix = std::array<std::array<double, stages>, stages>;

/// (4 ∓ √6) / 10, and 1.
constexpr std::array<double, stages> nodes{0.1550510257216822, 0.6449489742783178, 1};
constexpr Matrix a_inverse{{{3.224744871391589, 1.1678400846904056, -0.25319726474218085},
                            {-3.5678400846904057, 0.775255128608411, 1.0531972647421808},
                            {5.531972647421808, -7.531972647421808, 5}}};

/// A⁻¹ has the eigenvalues γ and α ± iβ. In this basis it is [[γ, 0, 0], [0, α, -β], [0, β, α]].
constexpr double gamma = 3.637834252744496;
constexpr double alpha = 2.6810828736277523;
constexpr double beta = 3.0504301992474105;
constexpr Matrix basis{{{0.09443876248897524, -0.1412552950209542, -0.030029194105147424},
                        {0.2502131229653333, 0.20412935229379994, 0.3829421127572619},
                        {1, 1, 0}}};
constexpr Matrix basis_inverse{{{4.178718591551905, 0.32768282076106237, 0.5233764454994495},
                                {-4.178718591551905, -0.32768282076106237, 0.47662355450055044},
                                {-0.5028726349457868, 2.571926949855605, -0.5960392048282249}}};

Tensor as_tensor(const Matrix& matrix, double divisor = 1) {
  return detail::generate({stages, stages}, [&](int64_t at) { return matrix[at / stages][at % stages] / divisor; });
}

struct ValueAndSlope {
  double value;
  double slope;
};

/// The cubic that is 1 at one node, and 0 at the other two and at the step's start.
ValueAndSlope lagrange_basis(int64_t node, double x) {
  ValueAndSlope product{x / nodes[node], 1 / nodes[node]};
  for (int other = 0; other < stages; ++other) {
    if (other == node) continue;
    const double gap = nodes[node] - nodes[other];
    const double factor = (x - nodes[other]) / gap;
    product = {product.value * factor, product.slope * factor + product.value / gap};
  }
  return product;
}

}  // namespace

std::array<double, stages> node_times(Step step) { return {step.time_at(nodes[0]), step.time_at(nodes[1]), step.end}; }

Tensor residual(const System& system, Step step, const Tensor& y, const Tensor& increments) {
  const std::vector<Tensor> states = unbind(y + increments);
  std::array<Tensor, stages> slopes;
  for (int i = 0; i < stages; ++i) slopes[i] = system.slope(i + 1, step.time_at(nodes[i]), states[i]);
  return stack(slopes) - matmul(as_tensor(a_inverse, step.size()), increments);
}

Tensor newton_matrix(const System& system, Step step, const Tensor& y, const Tensor& increments) {
  const int64_t n = y.numel();
  const Tensor matrix = zeros({stages * n, stages * n}, float64);
  auto* const entries = matrix.mutable_data<double>();
  for (int i = 0; i < stages; ++i) {
    const Tensor jacobian = system.jacobian(i + 1, step.time_at(nodes[i]), y + increments[i]);
    const std::span<const double> slopes = elements_of(jacobian);
    for (int64_t row = 0; row < n; ++row) {
      double* const line = entries + (i * n + row) * stages * n;
      for (int j = 0; j < stages; ++j) line[j * n + row] = a_inverse[i][j] / step.size();
      for (int64_t column = 0; column < n; ++column) line[i * n + column] -= slopes[row * n + column];
    }
  }
  return matrix;
}

Tensor increments_at(Step step, const Tensor& increments, std::span<const double> times) {
  const auto weight = [&](int64_t at) {
    return lagrange_basis(at % stages, step.fraction_at(times[at / stages])).value;
  };
  return matmul(detail::generate({std::ssize(times), stages}, weight), increments);
}

Tensor slope_at(Step step, const Tensor& increments, double t) {
  const auto weight = [&](int64_t node) { return lagrange_basis(node, step.fraction_at(t)).slope / step.size(); };
  return matmul(detail::generate({stages}, weight), increments);
}

std::optional<SimplifiedNewton> SimplifiedNewton::make(const Tensor& jacobian, double step_size) {
  const Tensor identity = eye(jacobian.size(0), float64);
  SimplifiedNewton newton;
  newton.step_size_ = step_size;
  try {
    newton.real_inverse_ = inv(gamma / step_size * identity - jacobian.T());
    const Tensor inverse = inv(scalar(std::complex(alpha, beta) / step_size) * identity - jacobian.T());
    const Tensor re = real(inverse);
    const Tensor im = imag(inverse);
    newton.complex_inverse_ = cat({cat({re, im}, 1), cat({-im, re}, 1)});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused_input) throw;
    return std::nullopt;
  }
  return newton;
}

Tensor SimplifiedNewton::correction(const Tensor& residual) const {
  const int64_t n = real_inverse_.size(0);
  const std::vector<Tensor> parts = unbind(reshape(matmul(as_tensor(basis_inverse), residual), {stages, -1, n}));
  const Tensor pair = matmul(cat({parts[1], parts[2]}, 1), complex_inverse_);
  const Tensor solved = stack({matmul(parts[0], real_inverse_), slice(pair, 1, 0, n), slice(pair, 1, n)});
  return matmul(as_tensor(basis), reshape(solved, {stages, -1}));
}

Tensor SimplifiedNewton::error_of(const Tensor& defect) const {
  return reshape(matmul(reshape(defect, {-1, real_inverse_.size(0)}), real_inverse_), {-1});
}

}  // namespace backplane::host::ode::collocation
