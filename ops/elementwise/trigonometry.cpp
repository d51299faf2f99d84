#include "kernels/family.hpp"
#include "kernels/sigmoid_slope.hpp"

namespace backplane::kernels {
namespace {

/// 1 - x^2, as an operator of its own. The value needs the form (1 - x) (1 + x) to be accurate near 1, but the
/// derivative of that form would cancel near 0.
struct OneMinusSquare : Unary<OneMinusSquare> {
  static constexpr auto signature = "one_minus_square(Tensor x) -> Tensor";

  static auto value(auto x) { return (1 - x) * (1 + x); }
  static auto gradient(auto g, auto x) { return -2 * g * x; }
};

template <class Value>
Value one_minus_square(const Value& x) {
  if constexpr (std::is_same_v<Value, Tensor>) {
    return OneMinusSquare::apply(x);
  } else {
    return OneMinusSquare::value(x);
  }
}

/// numerator / (a^2 + b^2) without overflow, and 0 at the origin.
template <class Value>
Value over_squares(const Value& numerator, const Value& a, const auto& b) {
  const Value length = hypot(a, b);
  const Value divisor = where(length == 0, simd::infinity<float>, length);
  return numerator / divisor / divisor;
}

struct Sin : Unary<Sin> {
  static constexpr auto signature = "sin(Tensor x) -> Tensor";
  static constexpr auto description = "The sine of x in radians";

  static auto value(auto x) { return sin(x); }
  static auto gradient(auto g, auto x) { return g * cos(x); }
};

struct Cos : Unary<Cos> {
  static constexpr auto signature = "cos(Tensor x) -> Tensor";
  static constexpr auto description = "The cosine of x in radians";

  static auto value(auto x) { return cos(x); }
  static auto gradient(auto g, auto x) { return -g * sin(x); }
};

struct Tan : Unary<Tan> {
  static constexpr auto signature = "tan(Tensor x) -> Tensor";
  static constexpr auto description = "The tangent of x in radians";

  static auto value(auto x) { return tan(x); }
  static auto gradient_from_result(auto g, auto y) { return g * (1 + y * y); }
};

struct Asin : Unary<Asin> {
  static constexpr auto signature = "asin(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse sine, in radians";

  static auto value(auto x) { return asin(x); }
  static auto gradient(auto g, auto x) { return g / sqrt(one_minus_square(x)); }
};

struct Acos : Unary<Acos> {
  static constexpr auto signature = "acos(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse cosine, in radians";

  static auto value(auto x) { return acos(x); }
  static auto gradient(auto g, auto x) { return -g / sqrt(one_minus_square(x)); }
};

struct Atan : Unary<Atan> {
  static constexpr auto signature = "atan(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse tangent, in radians";

  static auto value(auto x) { return atan(x); }
  static auto gradient(auto g, auto x) { return over_squares(g, x, 1); }
};

struct Atan2 : Binary<Atan2> {
  static constexpr auto signature = "atan2(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "The angle of the point (b, a), from -pi to pi";

  static auto value(auto a, auto b) { return atan2(a, b); }
  static auto gradient_a(auto g, auto a, auto b) { return g * over_squares(b, a, b); }
  static auto gradient_b(auto g, auto a, auto b) { return -g * over_squares(a, a, b); }
};

struct Sinh : Unary<Sinh> {
  static constexpr auto signature = "sinh(Tensor x) -> Tensor";
  static constexpr auto description = "The hyperbolic sine";

  static auto value(auto x) { return sinh(x); }
  static auto gradient(auto g, auto x) { return g * cosh(x); }
};

struct Cosh : Unary<Cosh> {
  static constexpr auto signature = "cosh(Tensor x) -> Tensor";
  static constexpr auto description = "The hyperbolic cosine";

  static auto value(auto x) { return cosh(x); }
  static auto gradient(auto g, auto x) { return g * sinh(x); }
};

struct Tanh : Unary<Tanh> {
  static constexpr auto signature = "tanh(Tensor x) -> Tensor";
  static constexpr auto description = "The hyperbolic tangent";

  static auto value(auto x) { return tanh(x); }
  // 1 - y^2 would cancel in the tails.
  static auto gradient(auto g, auto x) { return g * (4 * sigmoid_slope(2 * x)); }
};

struct Asinh : Unary<Asinh> {
  static constexpr auto signature = "asinh(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse hyperbolic sine";

  static auto value(auto x) { return asinh(x); }
  static auto gradient(auto g, auto x) { return g / hypot(x, 1); }
};

struct Acosh : Unary<Acosh> {
  static constexpr auto signature = "acosh(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse hyperbolic cosine";

  static auto value(auto x) { return acosh(x); }
  static auto gradient(auto g, auto x) { return g / sqrt(x - 1) / sqrt(x + 1); }
};

struct Atanh : Unary<Atanh> {
  static constexpr auto signature = "atanh(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse hyperbolic tangent";

  static auto value(auto x) { return atanh(x); }
  static auto gradient(auto g, auto x) { return g / one_minus_square(x); }
};

const Registered<Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh> trigonometry;

}  // namespace
}  // namespace backplane::kernels
