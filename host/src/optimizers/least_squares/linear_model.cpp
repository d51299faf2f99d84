#include "optimizers/least_squares/linear_model.hpp"

#include <backplane/ops.hpp>

#include "optimizers/variables.hpp"

namespace backplane::host::fitting {
namespace {

/// Each is cut or padded with zeros to `size` elements.
std::vector<Vector> rows_of(const Tensor& matrix, std::size_t size) {
  const Vector elements = to_vector({matrix});
  std::vector<Vector> rows;
  for (int64_t i = 0; i < matrix.size(0); ++i) {
    rows.emplace_back(elements.begin() + i * matrix.size(1), elements.begin() + (i + 1) * matrix.size(1)).resize(size);
  }
  return rows;
}

/// The damping at which the step, with the elements s c / (s² + damping), has the length 1. The reciprocal of the
/// length is nearly linear in the damping, and concave, so Newton's method on it climbs to the root in a few steps.
double damping_for_unit_length(const Vector& values, const Vector& coefficients) {
  double damping = std::numeric_limits<double>::min();
  for (std::size_t k = 0; k < values.size(); ++k)
    damping = std::max(damping, values[k] * (std::abs(coefficients[k]) - values[k]));
  for (int round = 0; round < 50; ++round) {
    double squared_length = 0;
    double decline = 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double denominator = values[k] * values[k] + damping;
      const double element = values[k] * coefficients[k] / denominator;
      squared_length += element * element;
      decline += element * element / denominator;
    }
    if (squared_length < 1.01) break;
    damping += (std::sqrt(squared_length) - 1) * squared_length / decline;
  }
  return damping;
}

double unit_for(double scale) { return scale > 0 ? scale : 1; }

void add_scaled(Vector& step, const Indices& variables, const Vector& scales, double weight, const Vector& direction) {
  for (std::size_t j = 0; j < variables.size(); ++j) {
    if (scales[variables[j]] > 0) step[variables[j]] += weight * direction[j] / scales[variables[j]];
  }
}

}  // namespace

LinearModel::LinearModel(const Tensor& columns, const Vector& residuals, double epsilon)
    : residual_length_(length(residuals)), epsilon_(epsilon) {
  // With the residuals as a last column, R's last column is Q^T r.
  const Tensor augmented = cat({columns.to(float64), tensor(residuals, {1, std::ssize(residuals)})});
  columns_ = rows_of(qr(augmented.T())[1].T(), static_cast<std::size_t>(columns.size(0)));
  residuals_ = std::move(columns_.back());
  columns_.pop_back();
  for (const Vector& column : columns_) {
    column_lengths_.push_back(length(column));
    slopes_.push_back(
        sum_over(column.size(), [&](std::size_t i) { return residuals_[i] / unit_for(residual_length_) * column[i]; }));
  }
}

Vector LinearModel::plus_product(Vector start, const Vector& step) const {
  for (std::size_t j = 0; j < step.size(); ++j) add_multiple(start, step[j], columns_[j]);
  return start;
}

double LinearModel::gain(const Vector& step) const {
  const Vector change = plus_product(Vector(step.size()), step);
  const double unit = unit_for(residual_length_);
  return -sum_over(change.size(),
                   [&](std::size_t i) { return change[i] / unit * ((2 * residuals_[i] + change[i]) / unit); });
}

ScaledSvd LinearModel::decompose(const Indices& variables, const Vector& scales) const {
  if (variables.empty()) return {};
  Vector elements;
  for (const std::size_t j : variables) {
    for (const double element : columns_[j]) elements.push_back(element / unit_for(scales[j]));
  }
  const auto [u, s, vh] = svd(tensor(elements, {std::ssize(variables), std::ssize(residuals_)}).T());
  ScaledSvd result{rows_of(u.T(), residuals_.size()), rows_of(vh, variables.size()), to_vector({s})};
  // A Jacobian comes from many operations, so its last quarter of digits may be noise.
  result.noise = std::pow(epsilon_, 0.75) * result.values.front();
  while (result.rank < variables.size() && result.values[result.rank] > result.noise) ++result.rank;
  return result;
}

Vector LinearModel::gauss_newton(const Indices& variables, Vector step) const {
  const Vector remaining = plus_product(residuals_, step);
  const ScaledSvd parts = decompose(variables, column_lengths_);
  for (std::size_t k = 0; k < parts.rank; ++k)
    add_scaled(step, variables, column_lengths_, -inner(parts.left[k], remaining) / parts.values[k], parts.right[k]);
  return step;
}

Vector LinearModel::damped(const Indices& variables, Vector step, const Vector& scales, double radius) const {
  const Vector remaining = plus_product(residuals_, step);
  const ScaledSvd parts = decompose(variables, scales);
  Vector coefficients;
  for (const Vector& left : parts.left) coefficients.push_back(inner(left, remaining) / radius);
  const double damping = damping_for_unit_length(parts.values, coefficients);
  for (std::size_t k = 0; k < parts.values.size(); ++k) {
    const double value = parts.values[k];
    add_scaled(step, variables, scales, -radius * (value * coefficients[k] / (value * value + damping)),
               parts.right[k]);
  }
  return step;
}

}  // namespace backplane::host::fitting
