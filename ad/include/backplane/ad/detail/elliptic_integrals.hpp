// Elliptic integrals in any number type, through Carlson's symmetric forms. Formulas for their derivatives would
// divide by the modulus, and so lose all digits near 0.
#pragma once

#include <array>
#include <backplane/ad/smooth_functions.hpp>
#include <numbers>

namespace backplane::ad::detail {

/// Each step brings the arguments four times closer, and the error is the square of their distance. The count is fixed
/// because derivatives may differ where values already agree.
inline constexpr int duplication_steps = 22;

/// The step that leaves a symmetric integral unchanged. It works on the square roots of the arguments: the root of
/// cos^2 would have a kink at a right angle.
template <class T, std::size_t N>
void duplicate(std::array<T, N>& roots) {
  const T shift = roots[0] * roots[1] + roots[1] * roots[2] + roots[2] * roots[0];
  for (T& root : roots) root = sqrt(root * root + shift) / 2;
}

template <class T>
T carlson_rf(std::array<T, 3> roots) {
  for (int step = 0; step < duplication_steps; ++step) duplicate(roots);
  return 3 / (roots[0] + roots[1] + roots[2]);
}

template <class T>
T carlson_rj(std::array<T, 4> roots, bool has_own_pole) {
  const auto& [x, y, z, p] = roots;
  T sum = 0;
  double weight = 1;
  for (int step = 0; step < duplication_steps; ++step, weight /= 4) {
    const T product = (p + x) * (p + y) * (p + z);
    T term = 6 * weight / product;
    if (has_own_pole) {
      const T root = sqrt(1 + (p - x) * (p - y) * (p - z) / product);
      term *= carlson_rf<T>({1, root, root});
    }
    sum += term;
    duplicate(roots);
  }
  return sum + weight * pow((x + y + z + 2 * p) / 5, -3);
}

enum class EllipticKind { first, second, third };

/// From 0 to an angle of at most a right one, which is given by its sine and cosine.
template <class T>
T elliptic_integral(EllipticKind kind, const T& k, const T& nu, const T& sine, const T& cosine) {
  const T root = sqrt(one_minus_square(k * sine));
  const T first = sine * carlson_rf<T>({cosine, root, 1});
  if (kind == EllipticKind::first) return first;
  const T factor = sine * sine * sine / 3;
  if (kind == EllipticKind::second) return first - k * k * factor * carlson_rj<T>({cosine, root, 1, 1}, false);
  return first + nu * factor * carlson_rj<T>({cosine, root, 1, sqrt(1 - nu * sine * sine)}, true);
}

template <class T>
T complete_elliptic_integral(EllipticKind kind, const T& k, const T& nu) {
  return elliptic_integral<T>(kind, k, nu, 1, 0);
}

template <class T>
T incomplete_elliptic_integral(EllipticKind kind, const T& k, const T& nu, const T& angle) {
  const double half_turns = std::round(ad::value(angle) / std::numbers::pi);
  const T rest = angle - half_turns * std::numbers::pi;
  const T part = elliptic_integral(kind, k, nu, sin(rest), cos(rest));
  return half_turns == 0 ? part : part + 2 * half_turns * complete_elliptic_integral(kind, k, nu);
}

}  // namespace backplane::ad::detail
