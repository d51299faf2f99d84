#include "support/expect.hpp"

using namespace std::complex_literals;

BOOST_AUTO_TEST_SUITE(complex_tensors)

namespace {

struct OnlyReal : bp::Function<OnlyReal> {
  static constexpr auto signature = "only_real(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.dtypes = bp::all_dtypes};

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x; }
};

struct ElementSize : bp::Function<ElementSize> {
  static constexpr auto signature = "element_size(Tensor x) -> Tensor<int64>";
  static constexpr bp::Traits traits{.dtypes = bp::complex_dtypes};

  template <class T>
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) {
    return bp::scalar(sizeof(x.data<T>()->real()));
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(promotion_keeps_both_the_precision_and_the_imaginary_part) {
  BOOST_TEST(bp::promote(bp::int64, bp::complex64) == bp::complex64);
  BOOST_TEST(bp::promote(bp::float32, bp::complex64) == bp::complex64);
  BOOST_TEST(bp::promote(bp::float64, bp::complex64) == bp::complex128);
  BOOST_TEST(ElementSize::apply(bp::ones({1}, bp::float32)).item() == 4);
  BOOST_TEST(ElementSize::apply(bp::ones({1}, bp::float64)).item() == 8);
}

BOOST_AUTO_TEST_CASE(a_complex_number_takes_the_precision_of_the_tensor_beside_it) {
  BOOST_TEST((bp::ones({2}) * 1i).dtype() == bp::complex64);
  BOOST_TEST((bp::ones({2}, bp::float64) * 1if).dtype() == bp::complex128);
  BOOST_TEST((bp::ones({2}, bp::complex64) * 0.1).dtype() == bp::complex64);
  BOOST_TEST((bp::ones({2}) * bp::scalar(1i)).dtype() == bp::complex128);
}

BOOST_AUTO_TEST_CASE(an_operator_that_has_not_declared_complex_dtypes_never_gets_one) {
  CHECK_FAILS(OnlyReal::apply(bp::tensor({1i})), "only_real", "was given complex128");
}

BOOST_AUTO_TEST_CASE(no_conversion_drops_imaginary_parts) {
  const bp::Tensor z = bp::tensor({1.0 + 2i});
  CHECK_FAILS(z.to(bp::float64), "would drop the imaginary parts");
  CHECK_FAILS(z.item(), "would drop the imaginary parts");
  CHECK_FAILS(z.to_vector<int>(), "would drop the imaginary parts");
  const bp::Tensor target = bp::zeros({1});
  CHECK_FAILS(target.copy_from(z), "would drop the imaginary parts");
  CHECK_FAILS((leaf(1.0) * 2).backward(bp::scalar(1i)), "would drop the imaginary parts");
  BOOST_TEST(z.item<std::complex<float>>() == 1.0F + 2if);
}

BOOST_AUTO_TEST_CASE(a_complex_result_is_no_loss) {
  CHECK_FAILS((leaf(1.0) * 1i).backward(), "complex128", "a loss must be real");
}

BOOST_AUTO_TEST_CASE(the_gradient_of_a_real_loss_points_uphill) {
  const bp::Tensor z = bp::tensor({3.0 - 4i}).requires_grad(true);
  bp::real(z * bp::conj(z)).backward();
  BOOST_TEST(is_close(z.grad(), {6.0 - 8i}));
}

BOOST_AUTO_TEST_CASE(a_real_input_of_a_complex_operator_gets_a_real_gradient) {
  const bp::Tensor x = leaf(2.0);
  const bp::Tensor slope = bp::grad(bp::imag(x * x * (1.0 + 3i)), x, {.create_graph = true});
  BOOST_TEST(is_close(slope, 12.0));
  BOOST_TEST(is_close(bp::grad(slope, x), 6.0));
}

BOOST_AUTO_TEST_CASE(a_view_in_another_dtype_stays_inside_the_storage) {
  const bp::Tensor reals = bp::tensor({0.0, 1.0, 2.0, 3.0, 4.0, 5.0});
  const bp::Tensor odd = reals.as_strided({5}, {1}, 1);
  BOOST_TEST(is_close(odd.as_strided(bp::complex128, {2}, {1}).clone(), {1.0 + 2i, 3.0 + 4i}));
  CHECK_FAILS(odd.as_strided(bp::complex128, {3}, {1}), "reaches outside");
  CHECK_FAILS(odd.as_strided(bp::complex128, {1}, {1}, -1), "reaches outside");
  CHECK_FAILS(reals.as_strided(bp::complex64, {1}, {1}), "float64 cannot be viewed as complex64");
}

BOOST_AUTO_TEST_CASE(they_print_as_in_numpy) {
  BOOST_TEST(bp::to_string(bp::tensor({1.5 + 2i, -30.0 - 0.25i})) == "[  1.5+2.j   -30. -0.25j]");
}

BOOST_AUTO_TEST_CASE(a_standard_normal_one_has_variance_one) {
  bp::Generator random(1);
  const bp::Tensor parts = bp::view_as_real(bp::randn({20000}, bp::complex128, random));
  BOOST_TEST(is_close(bp::var(parts, 0), {0.5, 0.5}, 0.05));
}

BOOST_AUTO_TEST_CASE(anomaly_mode_finds_a_nan_in_an_imaginary_part) {
  const bp::DetectAnomalies detecting;
  const bp::Tensor z = bp::tensor({std::complex(0.0, HUGE_VAL)});
  CHECK_FAILS(z - z, "sub", "NaN");
}

BOOST_AUTO_TEST_SUITE_END()
