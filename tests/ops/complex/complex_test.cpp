#include "support/expect.hpp"
#include "support/layouts.hpp"

using namespace std::complex_literals;

BOOST_AUTO_TEST_CASE(the_parts_are_views) {
  const bp::Tensor z = bp::zeros({2}, bp::complex64);
  bp::imag(z).copy_from(bp::tensor({1, 2}));
  bp::view_as_real(z)[{1, 0}].copy_from(bp::scalar(5));
  BOOST_TEST(is_close(z, {1i, 5.0 + 2i}));
  BOOST_TEST(bp::view_as_complex(bp::view_as_real(z)).raw_data() == z.raw_data());
}

BOOST_AUTO_TEST_CASE(a_write_through_a_part_makes_a_saved_tensor_stale) {
  const bp::Tensor z = bp::tensor({1.0 + 2i});
  const bp::Tensor loss = bp::real(z * leaf(2.0));
  bp::real(z).copy_from(bp::scalar(0));
  CHECK_FAILS(loss.backward(), "mul", "overwritten");
}

BOOST_AUTO_TEST_CASE(pairs_that_are_not_neighbours_are_copied) {
  BOOST_TEST(is_close(bp::view_as_complex(bp::tensor({{1.0, 2.0}, {3.0, 4.0}}).T()), {1.0 + 3i, 2.0 + 4i}));
}

BOOST_AUTO_TEST_CASE(real_tensors_have_no_imaginary_parts_to_view) {
  CHECK_FAILS(bp::imag(bp::ones({2})), "imag", "complex64 or complex128", "float32");
}

BOOST_AUTO_TEST_CASE(large_strided_arithmetic_agrees_with_its_parts) {
  const WithThreads threads(3);
  bp::Generator random(1);
  const bp::Tensor a = bp::randn({301, 257}, bp::complex128, random).T();
  const bp::Tensor b = bp::flip(bp::randn({301}, bp::complex128, random), 0);
  const bp::Tensor want = bp::make_complex(bp::real(a) * bp::real(b) - bp::imag(a) * bp::imag(b),
                                           bp::real(a) * bp::imag(b) + bp::imag(a) * bp::real(b));
  BOOST_TEST(is_close(a * b, want, 1e-13, 1e-14));
  BOOST_TEST(is_close(bp::matmul(a, b), bp::sum(want, 1), 1e-12, 1e-12));
}

BOOST_AUTO_TEST_CASE(a_large_solve_leaves_a_small_residual) {
  bp::Generator random(1);
  const bp::Tensor a = bp::randn({2, 90, 90}, bp::complex128, random);
  const bp::Tensor b = bp::randn({90, 3}, bp::complex128, random);
  BOOST_TEST(bp::amax(bp::abs(bp::matmul(a, bp::solve(a, b)) - b)).item() < 1e-11);
}

BOOST_AUTO_TEST_CASE(slopes_keep_their_digits_far_from_the_origin) {
  const auto slope = [](bp::Tensor (*function)(const bp::Operand&), std::complex<double> at) {
    const bp::Tensor z = bp::scalar(at).requires_grad(true);
    return bp::conj(bp::grad(bp::real(function(z)), z));
  };
  BOOST_TEST(is_close(slope(bp::tanh, 30.0 + 1i), 1.0 / std::pow(std::cosh(30.0 + 1i), 2), 1e-12, 0));
  BOOST_TEST(is_close(slope(bp::tan, 1.0 - 30i), 1.0 / std::pow(std::cos(1.0 - 30i), 2), 1e-12, 0));
  BOOST_TEST(is_close(slope(bp::sigmoid, -1000.0 + 1i), 0i, 0, 0));
}

BOOST_AUTO_TEST_CASE(on_a_branch_cut_the_slope_is_that_of_the_side_which_the_zero_picks) {
  using Function = bp::Tensor (*)(const bp::Operand&);
  for (const Function function : std::initializer_list<Function>{bp::asin, bp::acos, bp::acosh, bp::asinh, bp::atan,
                                                                 bp::atanh, bp::sqrt, bp::rsqrt, bp::log1p}) {
    const auto slopes = [&](double part) {
      const bp::Tensor along = bp::tensor({2.0, 2.0, -2.0, -2.0, 0.5, 0.5, -0.5, -0.5});
      const bp::Tensor across = bp::tile(bp::tensor({part, -part}), 4);
      const bp::Tensor z = bp::cat({bp::make_complex(along, across), bp::make_complex(across, along)});
      const auto loss = [&](const bp::Tensor& x) { return bp::sum(bp::real(function(x))); };
      return bp::cat(
          {bp::grad(loss)(z), bp::jvp([&](const bp::Tensor& x) { return function(x); }, z, bp::ones_like(z)).tangent});
    };
    BOOST_TEST(is_close(slopes(0), slopes(1e-10), 1e-8, 1e-8));
  }
}
