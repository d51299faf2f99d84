// Holds a scalar function's derivatives, in each number type, against finite differences and against each other.
#pragma once

#include <backplane/ad.hpp>
#include <backplane/gradcheck.hpp>
#include <boost/test/unit_test.hpp>
#include <vector>

namespace backplane::ad::testing {

using Vector = std::vector<double>;

inline void expect_close(std::span<const double> got, std::span<const double> wanted, double relative = 1e-12) {
  BOOST_REQUIRE_EQUAL(got.size(), wanted.size());
  double scale = 0;
  for (const double each : wanted) scale = std::max(scale, std::abs(each));
  for (std::size_t i = 0; i < got.size(); ++i) {
    BOOST_TEST((got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= relative * scale),
               "element " << i << " is " << got[i] << ", not " << wanted[i]);
  }
}

template <class Function>
Vector reverse_gradient(const Function& f, const Vector& x) {
  Vector result(x.size());
  gradient(f, x, result);
  return result;
}

template <class Function>
Vector forward_gradient(const Function& f, const Vector& x) {
  Vector result;
  for (std::size_t i = 0; i < x.size(); ++i) {
    std::vector<Dual<>> inputs(x.begin(), x.end());
    inputs[i] = Dual<>::variable(x[i]);
    const Dual<> y = f(std::span<const Dual<>>(inputs));
    result.push_back(y.tangent());
  }
  return result;
}

/// f(span) has the value that it has in double, and gradcheck passes its gradient, with which forward mode agrees.
template <class Function>
void expect_right_gradient(const Function& f, const Vector& x) {
  const auto plain = [&](std::span<const double> at) -> double { return f(at); };
  Vector slopes(x.size());
  expect_close(Vector{gradient(f, x, slopes)}, Vector{plain(x)}, 1e-10);
  expect_close(forward_gradient(f, x), slopes, 1e-9);
  const gradcheck::Result result = gradcheck::check(
      plain, [&](std::span<const double> at, std::span<double> out) { gradient(f, at, out); }, x);
  BOOST_TEST(result.passed(), result);
}

}  // namespace backplane::ad::testing
