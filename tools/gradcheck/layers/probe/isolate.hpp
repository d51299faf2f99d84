#pragma once

#include <backplane/function.hpp>

namespace backplane::gradcheck {

/// The identity, with a copy in each direction. Its consumer is then the only owner of the input, and its producer of
/// the gradient, so either may be recycled.
struct Isolate : Function<Isolate> {
  static constexpr auto signature = "isolate(Tensor x) -> Tensor";
  static constexpr Traits traits{.dtypes = gradient_dtypes};

  static Tensor forward(Context& /*ctx*/, const Tensor& x) { return x.clone(); }
  static Tensor backward(const Context& /*ctx*/, const Tensor& grad) { return grad.clone(); }
};

}  // namespace backplane::gradcheck
