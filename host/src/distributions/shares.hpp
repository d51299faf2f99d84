// The term x^a y^b / B(a, b), with y = 1 - x, of which the beta and negative binomial densities are made.
#pragma once

#include "distributions/pointwise.hpp"
#include "distributions/stirling.hpp"

namespace backplane::distributions {

/// Two shares that sum to 1, each with all its digits.
struct Shares {
  double x, y, log_x, log_y;

  Shares swapped() const { return {y, x, log_y, log_x}; }
};

// The ways in which an argument t gives x. `log_slope` is the derivative of log x by t.

struct Probability {
  static Shares shares(double t) { return {t, 1 - t, std::log(t), std::log1p(-t)}; }
  static auto log_slope(auto t) { return 1 / t; }
};

struct OtherProbability {
  static Shares shares(double t) { return Probability::shares(t).swapped(); }
  static auto log_slope(auto t) { return 1 / (t - 1); }
};

struct OtherLogit {
  static Shares shares(double t) {
    const double spread = std::log1p(std::exp(-std::abs(t)));
    return {sigmoid(-t), sigmoid(t), std::min(-t, 0.0) - spread, std::min(t, 0.0) - spread};
  }
  static auto log_slope(auto t) { return -sigmoid(t); }
};

/// That of the mean (a + b) x from a. It is found from the smaller share, which is the more exact.
inline Departure departure_of_share(double a, double b, const Shares& shares) {
  const double total = a + b;
  const double lost = std::min(a, b) - (total - std::max(a, b));
  const double excess = shares.x <= shares.y ? std::fma(total, shares.x, -a) + (lost * shares.x)
                                             : -std::fma(total, shares.y, -b) - (lost * shares.y);
  return {a, excess, shares.log_x + log1p_of_ratio(b, a)};
}

/// The logarithm of x^(a - less) y^(b - less) / B(a, b).
inline double log_beta_term(double a, double b, const Shares& shares, double less) {
  const double smaller = std::min(a, b);
  if (smaller < large_shape) {
    return log_power(a - less, shares.log_x) + log_power(b - less, shares.log_y) +
           (log_gamma_rise(std::max(a, b), smaller) - log_gamma(smaller));
  }
  if (std::isinf(shares.log_x) || std::isinf(shares.log_y)) return impossible;
  const double peak = (std::log(a / (a + b) * b) / 2) - half_log_two_pi + stirling_remainder(a + b) -
                      stirling_remainder(a) - stirling_remainder(b);
  return peak - departure_of_share(a, b, shares).deviance() - departure_of_share(b, a, shares.swapped()).deviance() -
         (less * (shares.log_x + shares.log_y));
}

/// Its derivative by a: log x + digamma(a + b) - digamma(a).
template <class Link>
struct BetaTermByShape {
  static constexpr auto signature = "beta_term_by_shape(Tensor a, Tensor b, Tensor t) -> Tensor";

  static double value(double a, double b, double t) {
    return departure_of_share(a, b, Link::shares(t)).log_ratio() + digamma_gap_rise(a, b);
  }
  static constexpr std::tuple slopes{
      [](auto a, auto b, auto) { return (digamma_gap(a + b, 1) - digamma_gap(a, 1)) - (b / (a + b) / a); },
      [](auto a, auto b, auto) { return digamma_gap(a + b, 1) + (1 / (a + b)); },
      [](auto, auto, auto t) { return Link::log_slope(t); }};
};

}  // namespace backplane::distributions
