#include <backplane/kernels/elementwise.hpp>

#include "elementwise/integer_power.hpp"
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
  static auto gradient_from_result(auto g, auto y) { return g / (2 * y); }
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
    if (b < 0) return a == 1 || a == -1 ? integer_power(a, b & 1) : 0;
    return integer_power(a, b);
  }
  static auto gradient_a(auto g, auto a, auto b) {
    // a^0 is constant even where a^-1 is not finite. Elsewhere a^-1 stays, since it is the mixed second derivative.
    return g * (b * pow(where((b == 0) & !isfinite(1 / a), 1, a), b - 1));
  }
  static auto gradient_b(auto g, auto a, auto b) { return g * (pow(a, b) * log(where((a == 0) & (b >= 0), 1, a))); }
};

struct Hypot : Binary<Hypot> {
  static constexpr auto signature = "hypot(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "sqrt(a * a + b * b), without overflow. Its gradient at the origin is 0";

  static auto value(auto a, auto b) { return hypot(a, b); }
  static auto gradient_a(auto g, auto a, auto b) {
    const auto length = hypot(a, b);
    return g * (a / where(length == 0, simd::infinity<float>, length));
  }
  static auto gradient_b(auto g, auto a, auto b) { return gradient_a(g, b, a); }
};

const Registered<Square, Sqrt, Rsqrt, Reciprocal, Pow, Hypot> power;

}  // namespace
}  // namespace backplane::kernels
