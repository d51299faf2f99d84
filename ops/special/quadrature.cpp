#include "special/quadrature.hpp"

#include <backplane/kernels/detail/wide.hpp>
#include <backplane/kernels/math.hpp>

namespace backplane::kernels {
namespace {

/// Gauss and Legendre's rule on [0, 1].
struct Rule {
  std::array<double, TailNodes::count> nodes{};
  std::array<double, TailNodes::count> weights{};
};

/// Newton's method finds each root of the Legendre polynomial, from just below the last. Dividing out the roots that
/// are known makes it converge to the next one.
constexpr Rule legendre_rule() {
  constexpr std::size_t n = TailNodes::count;
  Rule rule;
  std::array<long double, n> roots{};
  for (std::size_t i = 0; i < n; ++i) {
    long double t = i == 0 ? 1 : roots[i - 1] - 1e-3L;
    long double slope = 0;
    for (int step = 0; step < 16; ++step) {
      long double value = t;
      long double previous = 1;
      for (std::size_t k = 2; k <= n; ++k)
        previous = std::exchange(value, ((2 * k - 1) * t * value - (k - 1) * previous) / k);
      slope = t == 1 ? n * (n + 1) / 2.0L : n * (previous - t * value) / (1 - t * t);
      long double known = 0;
      for (std::size_t j = 0; j < i; ++j) known += 1 / (t - roots[j]);
      t -= value / (slope - value * known);
    }
    roots[i] = t;
    rule.nodes[i] = static_cast<double>((1 - t) / 2);
    rule.weights[i] = static_cast<double>(1 / ((1 - t * t) * slope * slope));
  }
  return rule;
}

constexpr Rule rule = legendre_rule();

/// exp(s) - 1 - s, for s between -2 and 2.
HWY_INLINE Wide expm1mx(Wide s) {
  static constexpr auto terms = simd::series<double, 22>([](int k) { return 1 / simd::factorial(k + 2); });
  return polynomial(s, terms) * s * s;
}

/// Where exp(-slope s - curvature s^2 / 2) has become negligible, allowing for a curvature that fades with s.
double reach(double slope, double curvature, int degree) {
  const double drop = 38 + 2.5 * std::min(degree, 8);
  const auto solve = [&](double c) {
    return drop / (slope / 2 + std::hypot(slope / 2, std::sqrt(c) * std::sqrt(drop / 2)));
  };
  return solve(curvature * std::exp(-solve(curvature) / 3));
}

/// `at(s)` gives the logarithm of the integrand, and its slopes by a and by b.
HWY_INLINE TailNodes nodes_up_to(double length, const auto& at) {
  TailNodes nodes;
  for (std::size_t i = 0; i < TailNodes::count; i += Wide::lanes) {
    const auto [exponent, by_a, by_b] = at(length * Wide::load(&rule.nodes[i]));
    (length * Wide::load(&rule.weights[i]) * exp(exponent)).store(&nodes.weight[i]);
    by_a.store(&nodes.by_a[i]);
    by_b.store(&nodes.by_b[i]);
  }
  return nodes;
}

}  // namespace

TailNodes gamma_tail_nodes(double a, double x, int degree) {
  const double gap = std::abs(a - x);
  const double direction = x < a ? -1 : 1;
  return nodes_up_to(reach(gap, x, degree), [&](Wide s) {
    return std::array{-gap * s - x * expm1mx(direction * s), direction * s, Wide(0)};
  });
}

TailNodes beta_tail_nodes(double a, double b, double x, double y, double gap, int degree) {
  return nodes_up_to(reach(gap, a * x * y + b * x * y, degree), [&](Wide s) {
    // log(y exp(x s) + x exp(-y s)), whose linear terms cancel.
    const Wide bend = log1p(y * expm1mx(x * s) + x * expm1mx(-y * s));
    return std::array{-gap * s - a * bend - b * bend, -y * s - bend, x * s - bend};
  });
}

}  // namespace backplane::kernels
