#include <backplane/formulas/gradients.hpp>
#include <backplane/formulas/integer_power.hpp>
#include <backplane/kernels/elementwise.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

struct Square : Unary<Square> {
  static constexpr auto signature = "square(Tensor x) -> Tensor";
  static constexpr auto description = "x * x";
  static constexpr Traits traits{.dtypes = numeric_dtypes, .strided = true};

  static auto value(auto x) { return x * x; }
  static auto gradient(auto g, auto x) { return g * x * 2; }
};

struct Sqrt : Unary<Sqrt> {
  static constexpr auto signature = "sqrt(Tensor x) -> Tensor";
  static constexpr auto description = "The square root";

  static auto value(auto x) { return sqrt(x); }
  static constexpr auto gradient_from_result = formulas::sqrt_gradient_from_result;
};

struct Rsqrt : Unary<Rsqrt> {
  static constexpr auto signature = "rsqrt(Tensor x) -> Tensor";
  static constexpr auto description = "1 / sqrt(x)";

  static auto value(auto x) { return rsqrt(x); }
  static auto gradient_from_result(auto g, auto y) { return -0.5 * g * y * y * y; }
};

struct Reciprocal : Unary<Reciprocal> {
  static constexpr auto signature = "reciprocal(Tensor x) -> Tensor";
  static constexpr auto description = "1 / x";

  static auto value(auto x) { return 1 / x; }
  static auto gradient_from_result(auto g, auto y) { return -g * y * y; }
};

struct Pow : Binary<Pow> {
  static constexpr auto signature = "pow(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "a to the power b. Integers stay integers, so a negative power truncates";
  static constexpr Traits traits{.dtypes = numeric_dtypes, .strided = true, .broadcasts = true, .refuses = boolean};

  static auto value(auto a, auto b) { return pow(a, b); }
  static int64_t value(int64_t a, int64_t b) {
    // Only 1 and -1 have reciprocals that are integers: themselves.
    if (b < 0) return a == 1 || a == -1 ? formulas::integer_power(a, b & 1) : 0;
    return formulas::integer_power(a, b);
  }
  static constexpr auto gradient_a = formulas::pow_gradient_a;
  static constexpr auto gradient_b = formulas::pow_gradient_b;
};

struct Hypot : Binary<Hypot> {
  static constexpr auto signature = "hypot(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "sqrt(a * a + b * b), without overflow. Its gradient at the origin is 0";

  static auto value(auto a, auto b) { return hypot(a, b); }
  static constexpr auto gradient_a = formulas::hypot_gradient_a;
  static constexpr auto gradient_b = formulas::hypot_gradient_b;
};

const Registered<Square, Sqrt, Rsqrt, Reciprocal, Pow, Hypot> power;

}  // namespace
}  // namespace backplane::kernels
