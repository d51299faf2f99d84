#include "second_order.hpp"

namespace backplane::ad::testing {
namespace {
BOOST_AUTO_TEST_SUITE(special_functions)

BOOST_AUTO_TEST_CASE(polynomials_are_right) {
  const auto sum = [](auto x) {
    return std::hermite(4, x[0]) + std::laguerre(3, x[1]) + std::assoc_laguerre(4, 2, x[2]) + std::legendre(5, x[3]) +
           std::assoc_legendre(4, 1, x[4]) + std::sph_legendre(4, 3, x[5]);
  };
  expect_right_derivatives(sum, {0.3, 1.2, 0.7, 0, -0.4, 2});
  BOOST_TEST(derivative([](auto x) { return std::legendre(5, x); }, 1.0) == 15);
}

BOOST_AUTO_TEST_CASE(bessel_functions_are_right_for_each_kind_of_order) {
  for (const double nu : {0.0, 0.5, 2.0}) {
    const auto sum = [nu](auto x) {
      return std::cyl_bessel_j(nu, x[0]) + std::cyl_neumann(nu, x[1]) + std::cyl_bessel_i(nu, x[2]) +
             std::cyl_bessel_k(nu, x[3]) + std::sph_bessel(nu, x[4]) + std::sph_neumann(nu, x[5]);
    };
    expect_right_derivatives(sum, {1.1, 1.2, 1.3, 1.4, 1.5, 1.6});
  }
  BOOST_TEST(derivative([](auto x) { return std::cyl_bessel_j(1, x); }, 0.0) == 0.5);
}

BOOST_AUTO_TEST_CASE(elliptic_integrals_are_right_at_a_modulus_of_zero_and_past_a_right_angle) {
  const auto sum = [](auto x) {
    return std::comp_ellint_1(x[0]) + 2 * std::comp_ellint_2(x[0]) + std::comp_ellint_3(x[0], x[1]) +
           std::ellint_1(x[0], x[2]) + 3 * std::ellint_2(x[0], x[2]) + std::ellint_3(x[0], x[1], x[2]);
  };
  for (const Vector& point : {Vector{0.6, -1.5, 5}, Vector{0, 0, std::numbers::pi / 2}, Vector{0.3, 0.4, -0.7}}) {
    expect_right_derivatives(sum, point);
  }
}

BOOST_AUTO_TEST_CASE(beta_expint_and_zeta_are_right) {
  const auto sum = [](auto x) {
    return std::beta(x[0], x[1]) + std::expint(x[2]) + std::riemann_zeta(x[3]) + std::riemann_zeta(x[4]);
  };
  expect_right_derivatives(sum, {1.5, 0.7, -0.8, 2.5, -2.5});
  BOOST_TEST(derivative([](auto s) { return std::riemann_zeta(s); }, 0.0) == -std::log(2 * std::numbers::pi) / 2,
             boost::test_tools::tolerance(1e-13));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace
}  // namespace backplane::ad::testing
