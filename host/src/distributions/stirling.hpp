// Terms of densities that do not cancel. With a shape of 1e12, each of lgamma(a), a log x and x is near 1e13, and their
// sum is near 10. Stirling's formula takes the large parts out on paper, and leaves a deviance and a small remainder.
#pragma once

#include <backplane/argument.hpp>
#include <cmath>
#include <limits>

namespace backplane::distributions {

inline constexpr double impossible = -std::numeric_limits<double>::infinity();
inline constexpr double half_log_two_pi = 0.9189385332046728;
/// From here on, Stirling's series has the precision of a double.
inline constexpr double large_shape = 10;

inline bool is_count(double k) { return k >= 0 && std::isfinite(k) && k == std::floor(k); }

/// The logarithm of a power, in which 0^0 is 1.
inline double log_power(double exponent, double log_base) { return exponent == 0 ? 0 : exponent * log_base; }

/// log(1 + n / d), also where the ratio overflows.
inline double log1p_of_ratio(double n, double d) {
  return std::isfinite(n / d) ? std::log1p(n / d) : std::log(n) - std::log(d);
}

/// log(1 + u) - u.
double log1pmx(double u);

double log_gamma(double x);

/// lgamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), for x from large_shape on.
double stirling_remainder(double x);

/// lgamma(x + step) - lgamma(x).
double log_gamma_rise(double x, double step);

/// digamma(x) - log(x), or its derivative of that order.
double digamma_gap(double x, int64_t order = 0);
Tensor digamma_gap(const Tensor& x, int64_t order = 0);

/// digamma_gap(x + step) - digamma_gap(x).
double digamma_gap_rise(double x, double step);

/// n / d - c, right also where the two nearly cancel. 0 / 0 counts as 0: it is the slope of 0 log d.
double quotient_minus(double n, double d, double c);
Tensor quotient_minus(const Operand& n, const Operand& d, const Operand& c);

/// How a mean m differs from a shape or a count a.
struct Departure {
  double a;
  /// m - a, without the rounding of m.
  double excess;
  /// log(m / a), which is used only if the two are far apart.
  double far_log_ratio;

  double log_ratio() const { return is_near() ? std::log1p(excess / a) : far_log_ratio; }
  /// a log(a / m) + m - a.
  double deviance() const { return is_near() ? -a * log1pmx(excess / a) : excess - (a * far_log_ratio); }
  bool is_near() const { return std::abs(excess) < a / 2; }
};

/// That of the mean rate * x.
Departure departure_of_product(double a, double rate, double x);

}  // namespace backplane::distributions
