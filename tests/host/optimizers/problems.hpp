// Functions that the tests of the minimisers share.
#pragma once

#include "support/expect.hpp"

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

inline bp::Tensor rosenbrock(const bp::Tensor& x) {
  const bp::Tensor head = x[bp::Slice(0, -1)];
  const bp::Tensor valley = x[bp::Slice(1)] - head * head;
  return bp::sum(100 * valley * valley + (1 - head) * (1 - head));
}

inline bp::Tensor usual_start(int64_t size, bp::DType dtype) {
  return bp::tile(bp::tensor({-1.2, 1.0}, dtype), size / 2);
}

struct WrongSquare : bp::Function<WrongSquare> {
  static constexpr auto signature = "wrong_square(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    return x * x;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) { return -2 * ctx.saved(0) * grad; }
};

/// Its backward reads elements, so it cannot be differentiated.
struct FirstOrderSquare : bp::Function<FirstOrderSquare> {
  static constexpr auto signature = "first_order_square(Tensor x) -> Tensor";
  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    return x * x;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return bp::scalar(2 * ctx.saved(0).item() * grad.item());
  }
};

template <class T>
struct Decay {
  T amount, rate;
  BACKPLANE_FIELDS(amount, rate)
};

/// A linear model with correlated columns, and data that it does not fit exactly.
struct Regression {
  bp::Tensor design;
  bp::Tensor observed;

  Regression(int64_t rows, int64_t columns) {
    bp::Generator generator(1);
    design = bp::randn({rows, columns}, bp::float64, generator);
    design = design + bp::randn({rows, 1}, bp::float64, generator) / 2;
    observed = bp::matmul(design, bp::randn({columns}, bp::float64, generator));
    observed = observed + bp::randn({rows}, bp::float64, generator);
  }

  bp::Tensor residuals(const bp::Tensor& x) const {
    return bp::matmul(design.to(x.dtype()), x) - observed.to(x.dtype());
  }
  bp::Tensor loss(const bp::Tensor& x) const { return bp::sum(bp::square(residuals(x))) / 2; }
  bp::Tensor solution() const { return bp::lstsq(design, observed); }
  /// Zero exactly at the minimum within the bounds.
  double projected_slope(const bp::Tensor& x, double lower, double upper) const {
    return bp::amax(bp::abs(bp::clamp(x - bp::matmul(residuals(x), design), lower, upper) - x)).item();
  }
};
