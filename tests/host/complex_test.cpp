// Complex parameters and arguments in optimisers, transforms and files.
#include <backplane/backplane.hpp>

#include "support/expect.hpp"
#include "support/scratch.hpp"

using namespace std::complex_literals;

BOOST_AUTO_TEST_SUITE(complex_numbers)

namespace {

/// It has no forward rule, and its backward is first-order.
struct TimesI : bp::Function<TimesI> {
  static constexpr auto signature = "times_i(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::complex_dtypes};

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x * 1i; }
  template <class T>
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return grad * -1i;
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(an_optimiser_treats_a_complex_parameter_as_two_real_ones) {
  const bp::Tensor z = bp::tensor({1.0 + 2i, -3i}).requires_grad(true);
  const bp::Tensor pairs = bp::view_as_real(z.detach()).clone().requires_grad(true);
  bp::Adam of_complex({z}, {.learning_rate = 0.1});
  bp::Adam of_pairs({pairs}, {.learning_rate = 0.1});
  for (int step = 0; step < 3; ++step) {
    bp::sum(bp::abs(z - 1)).backward();
    bp::sum(bp::abs(bp::view_as_complex(pairs) - 1)).backward();
    BOOST_TEST(bp::clip_grad_norm({z}, 0.5) == bp::clip_grad_norm({pairs}, 0.5), boost::test_tools::tolerance(1e-12));
    of_complex.step();
    of_pairs.step();
  }
  BOOST_TEST(is_close(bp::view_as_real(z), pairs));
  BOOST_TEST(bp::abs(z[1] + 3i).item() > 0.2);
}

BOOST_AUTO_TEST_CASE(forward_mode_multiplies_by_the_derivative_and_not_by_its_conjugate) {
  const bp::Tensor z = bp::tensor({1.0 + 2i});
  const auto function = [](const bp::Tensor& x) { return TimesI::apply(x * x); };
  BOOST_TEST(is_close(bp::jvp(function, z, bp::tensor({1i})).tangent, {-2.0 - 4i}));
  const bp::DetectAnomalies detecting;
  BOOST_TEST(is_close(bp::jvp(function, z, bp::tensor({1i})).tangent, {-2.0 - 4i}));
}

BOOST_AUTO_TEST_CASE(transforms_refuse_what_has_no_single_meaning) {
  const bp::Tensor z = bp::tensor({1.0 + 2i});
  const auto square = [](const bp::Tensor& x) { return x * x; };
  CHECK_FAILS(bp::grad(square)(z), "must return a real scalar");
  CHECK_FAILS(bp::jacobian(square)(z), "view_as_real");
  BOOST_TEST(is_close(bp::grad([](const bp::Tensor& x) { return bp::imag(x * x); })(z), {4.0 + 2i}));
}

BOOST_AUTO_TEST_CASE(safetensors_hold_complex64_and_refuse_complex128) {
  const Scratch scratch;
  const bp::Tensor z = bp::tensor({{1.0 + 2i, -3i}, {0.5i, 4.0 + 0i}}, bp::complex64).T();
  bp::save_safetensors(scratch.path("z"), {{"z", z}});
  BOOST_TEST(is_close(bp::load_safetensors(scratch.path("z"))["z"], z));
  const bp::Tensor wide = bp::zeros({2, 2}, bp::complex128);
  bp::restore(scratch.path("z"), {{"z", wide}});
  BOOST_TEST(is_close(wide, z.to(bp::complex128)));
  CHECK_FAILS(bp::restore(scratch.path("z"), {{"z", bp::zeros({2, 2})}}), "complex64", "float32");
  CHECK_FAILS(bp::save_safetensors(scratch.path("z"), {{"z", wide}}), "\"z\" is complex128", "save_npz");
}

BOOST_AUTO_TEST_SUITE_END()
