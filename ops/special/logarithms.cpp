#include <backplane/kernels/elementwise.hpp>
#include <optional>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

struct Logit : Unary<Logit, std::optional<double>> {
  static constexpr auto signature = "logit(Tensor x, float? eps=None) -> Tensor";
  static constexpr auto description =
      "log(x / (1 - x)), the inverse of sigmoid. With eps, x is first clamped to [eps, 1 - eps]";

  /// As in PyTorch, a negative eps is none.
  static bool clamps(std::optional<double> eps) { return eps.value_or(-1) >= 0; }
  static void check(std::optional<double> eps) { require(!std::isnan(eps.value_or(0)), "eps must not be NaN"); }

  template <class T>
  static simd::Pack<T> value(simd::Pack<T> x, std::optional<double> eps) {
    const double margin = eps.value_or(0);
    if (clamps(eps)) x = where(x < margin, margin, where(x > 1 - margin, 1 - margin, x));
    // The odds less 1, of the likelier side: the odds themselves would round away the digits near a half.
    const simd::Pack<T> smaller = minimum(x, 1 - x);
    simd::Pack<T> size = log1p(abs(2 * x - 1) / smaller);
    const auto overflows = smaller < std::numeric_limits<T>::min();
    if (HWY_UNLIKELY(any(overflows))) size = where(overflows, -log(smaller), size);
    return copy_sign(size, x - 0.5);
  }
  static auto gradient(auto g, auto x, std::optional<double> eps) {
    const double margin = clamps(eps) ? eps.value_or(0) : 0;
    const auto is_outside = (x < margin) | (x > 1 - margin);
    // Two forms of x (1 - x), of which the first keeps the digits of its slope near a half.
    const auto centred = x - 0.5;
    const auto variance = where(abs(centred) < 0.25, 0.25 - centred * centred, x * (1 - x));
    return clamps(eps) ? where(is_outside, 0, g / where(is_outside, 1, variance))
                       : g / where(is_outside, simd::not_a_number<double>, variance);
  }
};

struct XLog1pY : Binary<XLog1pY> {
  static constexpr auto signature = "xlog1py(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "a * log1p(b), and 0 where a is 0 unless b is NaN";

  static auto value(auto a, auto b) { return where((a == 0) & !isnan(b), 0, a * log1p(b)); }
  static auto gradient_a(auto g, auto a, auto b) { return g * log1p(where((a == 0) & (b <= -1), 0, b)); }
  static auto gradient_b(auto g, auto a, auto b) { return g * (a / where((a == 0) & (b == -1), 1, 1 + b)); }
};

const Registered<Logit, XLog1pY> logarithms;

}  // namespace
}  // namespace backplane::kernels
