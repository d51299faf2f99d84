#include "second_order.hpp"

namespace backplane::ad::testing {
namespace {
BOOST_AUTO_TEST_SUITE(complex_numbers)

using namespace std::complex_literals;

template <class T>
T both_parts(const std::complex<T>& z) {
  return z.real() + 0.37 * z.imag() + 0.1 * z.real() * z.imag();
}

template <class T>
std::complex<T> each_function(const std::complex<T>& z, int which) {
  using F = std::complex<T> (*)(const std::complex<T>&);
  const std::array<F, 16> functions{std::exp,  std::log,   std::log10, std::sqrt, std::sin,  std::cos,
                                    std::tan,  std::sinh,  std::cosh,  std::tanh, std::asin, std::acos,
                                    std::atan, std::asinh, std::atanh, std::proj};
  return which < 16 ? functions.at(which)(z) : std::acosh(z + 1.5);
}

BOOST_AUTO_TEST_CASE(each_function_is_right_on_both_axes_too) {
  for (int which = 0; which <= 16; ++which) {
    for (const Vector& point : {Vector{-1.3, 2.4}, Vector{0.5, 0}, Vector{0, -0.5}}) {
      BOOST_TEST_CONTEXT("function " << which << " at " << point[0] << ", " << point[1]) {
        expect_right_derivatives([=](auto x) { return both_parts(each_function(std::complex(x[0], x[1]), which)); },
                                 point);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(powers_are_right_where_imaginary_parts_are_zero) {
  const auto powers = [](auto x) {
    const std::complex z(x[0], x[1]);
    const std::complex w(x[2], x[3]);
    return both_parts(std::pow(z, w) + std::pow(z, x[2]) + std::pow(x[0], w) + std::pow(z, -2) + std::pow(z, 2.5) +
                      std::pow(2.0, w) + std::pow(z, 1.0 + 2i) + std::pow(1.0 + 2i, x[2]));
  };
  expect_right_derivatives(powers, {1.5, 0, 2, 0});
  expect_right_derivatives([](auto x) { return both_parts(std::pow(1i * x[0] + x[1], 2)) + x[0]; }, {0, 0});
}

BOOST_AUTO_TEST_CASE(constants_mix_as_with_complex_double) {
  const auto mixed = []<class T>(std::span<const T> x) {
    std::complex<T> z = 1.0;
    z += x[0] * 1i;
    z *= 2.0 - 1i;
    z /= 3;
    z = (2.0 + z) / (1i - x[1]) - 1.0 / z + std::polar(2.0, x[1]) * std::conj(z) + (1.0 + 1i) * z;
    return z == 0.0 ? 0 : both_parts(z) + std::abs(z) * std::arg(z) + std::norm(x[0]) + std::real(x[1]);
  };
  expect_right_derivatives(mixed, {2, 0});
}

BOOST_AUTO_TEST_CASE(the_sign_of_zero_picks_the_side_of_a_branch_cut) {
  for (const double side : {0.0, -0.0}) {
    const std::complex<Dual<>> root = std::sqrt(std::complex<Dual<>>(Dual<>::variable(-4), side));
    BOOST_TEST(root.imag().value() == std::copysign(2, side));
    BOOST_TEST(root.imag().tangent() == -std::copysign(0.25, side));
  }
}

BOOST_AUTO_TEST_CASE(large_numbers_do_not_overflow) {
  const std::complex<Dual<>> large(Dual<>::variable(1e200), 1e200);
  BOOST_TEST((large / std::complex<Dual<>>(1e200, 1e200)).real().tangent() == 5e-201,
             boost::test_tools::tolerance(1e-14));
  BOOST_TEST(std::tanh(std::complex<Dual<>>(Dual<>::variable(800), 1)).real().tangent() == 0);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace
}  // namespace backplane::ad::testing
