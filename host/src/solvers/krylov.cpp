#include "solvers/krylov.hpp"

#include <backplane/ops.hpp>
#include <cmath>

namespace backplane::host {
namespace {

/// Each method runs in cycles, which start from the true residual, since the one that it updates drifts from that.
class KrylovRun {
 public:
  explicit KrylovRun(const KrylovProblem& problem) : problem_(problem) {}

  /// A cycle takes a residual of norm 1 and the norm to reach, and returns a correction.
  KrylovResult run(Tensor (KrylovRun::*cycle)(const Tensor&, double)) {
    const Tensor& b = problem_.right_side;
    const double size = norm(b);
    result_.solution = zeros(b.shape(), b.dtype());
    Tensor residual = b;
    while (result_.residual > problem_.tolerance && has_iterations()) {
      const double scale = result_.residual * size;
      const Tensor next =
          result_.solution + scale * (this->*cycle)(residual / scale, problem_.tolerance / result_.residual / 2);
      residual = b - problem_.product(next);
      const double reached = norm(residual) / size;
      if (!(reached < result_.residual)) break;
      const bool is_slow = reached > result_.residual / 2;
      result_.solution = next;
      result_.residual = reached;
      if (is_slow && is_rounding_error(size)) break;
    }
    result_.converged = result_.residual <= problem_.tolerance || is_rounding_error(size);
    return result_;
  }

  Tensor conjugate_gradients(const Tensor& first_residual, double goal) {
    Tensor residual = first_residual;
    Tensor correction = zeros(residual.shape(), residual.dtype());
    Tensor direction = correction;
    for (double earlier = 1; has_iterations() && norm(residual) > goal;) {
      const Tensor preconditioned = precondition(residual);
      const double current = dot(residual, preconditioned).item();
      direction = preconditioned + current / std::exchange(earlier, current) * direction;
      const Tensor image = multiply(direction);
      const double length = current / dot(direction, image).item();
      if (!std::isfinite(length)) break;
      correction = std::move(correction) + length * direction;
      residual = std::move(residual) - length * image;
    }
    return correction;
  }

  Tensor gmres(const Tensor& residual, double goal) {
    const int64_t most = std::min(problem_.restart, residual.numel());
    const Tensor basis = empty({most, residual.numel()}, residual.dtype());
    // Givens rotations keep the Hessenberg matrix triangular. The last of `rotated` is the residual's norm.
    std::vector<std::vector<double>> columns;
    std::vector<std::pair<double, double>> rotations;
    std::vector<double> rotated{1};
    Tensor next = residual;
    for (int64_t count = 1; count <= most && has_iterations() && std::abs(rotated.back()) > goal; ++count) {
      basis[count - 1].copy_from(next);
      next = multiply(precondition(next));
      std::vector<double> column = orthogonalise(next, slice(basis, 0, 0, count));
      const double remainder = norm(next);
      for (std::size_t i = 0; i < rotations.size(); ++i) rotate(rotations[i], column[i], column[i + 1]);
      const double pivot = std::hypot(column.back(), remainder);
      if (!(pivot > 0) || !std::isfinite(pivot)) break;
      rotations.emplace_back(column.back() / pivot, remainder / pivot);
      column.back() = pivot;
      columns.push_back(std::move(column));
      rotated.push_back(0);
      rotate(rotations.back(), rotated[rotated.size() - 2], rotated.back());
      next = std::move(next) / remainder;
    }
    if (columns.empty()) return zeros(residual.shape(), residual.dtype());
    rotated.pop_back();
    for (std::size_t j = columns.size(); j-- > 0;) {
      rotated[j] /= columns[j][j];
      for (std::size_t i = 0; i < j; ++i) rotated[i] -= columns[j][i] * rotated[j];
    }
    return precondition(matmul(tensor(rotated).to(basis.dtype()), slice(basis, 0, 0, std::ssize(columns))));
  }

 private:
  static void rotate(std::pair<double, double> rotation, double& a, double& b) {
    const auto [cosine, sine] = rotation;
    std::tie(a, b) = std::pair(cosine * a + sine * b, cosine * b - sine * a);
  }

  /// Gram-Schmidt twice over, which is stable and still takes whole matrix products. Returns what it took away.
  static std::vector<double> orthogonalise(Tensor& vector, const Tensor& basis) {
    const Tensor first = matmul(basis, vector);
    vector = vector - matmul(first, basis);
    const Tensor second = matmul(basis, vector);
    vector = std::move(vector) - matmul(second, basis);
    return (first + second).to_vector();
  }

  bool has_iterations() const { return result_.iterations < problem_.max_iterations; }

  Tensor precondition(const Tensor& vector) const {
    return problem_.preconditioner ? problem_.preconditioner(vector) : vector;
  }

  Tensor multiply(const Tensor& vector) {
    ++result_.iterations;
    return problem_.product(vector);
  }

  /// Whether the residual is what a few roundings of the solution would make. That alone would pass the huge
  /// "solution" of a singular system, so it must also be small.
  bool is_rounding_error(double size) const {
    const double epsilon = epsilon_of(result_.solution.dtype());
    if (result_.residual > std::cbrt(epsilon)) return false;
    const Tensor shaken = result_.solution * fixed_noise(result_.solution);
    return result_.residual * size <= 16 * epsilon * norm(problem_.product(shaken));
  }

  const KrylovProblem& problem_;
  KrylovResult result_;
};

}  // namespace

KrylovResult conjugate_gradients(const KrylovProblem& problem) {
  return KrylovRun(problem).run(&KrylovRun::conjugate_gradients);
}

KrylovResult gmres(const KrylovProblem& problem) { return KrylovRun(problem).run(&KrylovRun::gmres); }

}  // namespace backplane::host
