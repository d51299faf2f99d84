// Hessians, and the shapes of Jacobians.
#include <backplane/detail/tape.hpp>
#include <backplane/ops.hpp>
#include <limits>

namespace backplane::detail {

Tensor differentiate_gradient(const FlatFunction& gradient, const Leaves& point) {
  const Tape tape("hessian", point, gradient);
  try {
    return tape.jacobian_by_rows();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::first_order_only) throw;
    fail(error.kind(), error.what(), "; {.differences = true} takes differences of gradients instead");
  }
}

Tensor difference_gradients(const FlatFunction& gradient, const Leaves& point, double step) {
  require(step >= 0 && std::isfinite(step), "hessian: step must be finite and not negative, but is ", step);
  Leaves rows;
  for (std::size_t leaf = 0; leaf < point.size(); ++leaf) {
    const Tensor& x = point[leaf];
    const std::vector<double> values = x.to_vector();
    dispatch_floating(x.dtype(), [&]<class T> {
      const double relative_step = step > 0 ? step : std::cbrt(std::numeric_limits<T>::epsilon());
      for (std::size_t i = 0; i < values.size(); ++i) {
        const T value = values[i];
        const T shift = relative_step * std::max<double>(std::abs(value), 1);
        const auto gradient_at = [&](T signed_shift) {
          const Tensor change = zeros(x.shape(), x.dtype());
          change.mutable_data<T>()[i] = signed_shift;
          Leaves shifted = point;
          shifted[leaf] = x + change;
          return join_leaves(gradient(shifted));
        };
        // The two points are rounded, so their distance is not exactly twice the shift.
        const double width = static_cast<double>(value + shift) - static_cast<double>(value - shift);
        require(width != 0, "hessian: a step of ", relative_step, " is lost in the rounding of ", x.dtype());
        rows.push_back((gradient_at(shift) - gradient_at(-shift)) / width);
      }
    });
  }
  if (rows.empty()) return empty({0, 0}, join_leaves(point).dtype());
  const Tensor matrix = stack(rows);
  return (matrix + matrix.T()) / 2;
}

Tensor shape_sides(const Tensor& matrix, const Tensor& rows_like, const Tensor& columns_like) {
  Shape shape = rows_like.defined() ? rows_like.shape() : matrix.shape().first(1);
  shape.append(columns_like.defined() ? columns_like.shape() : matrix.shape().last(1));
  return reshape(matrix, shape);
}

}  // namespace backplane::detail
