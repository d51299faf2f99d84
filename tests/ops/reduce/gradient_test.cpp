#include <cmath>

#include "support/expect.hpp"

namespace {

/// Passes x on, and notes the strides of the gradient that comes back.
struct StrideProbe : bp::Function<StrideProbe> {
  static constexpr auto signature = "stride_probe(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.strided = true};
  static inline std::string seen;

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x; }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    seen = bp::message(grad.strides());
    return grad;
  }
};

bp::Tensor recorded_gradient(const bp::Tensor& y, const bp::Tensor& x) {
  return bp::grad(bp::sum(y), x, {.create_graph = true});
}

bp::Tensor hessian_of_sum(const bp::Tensor& y, const bp::Tensor& x) {
  const bp::Tensor gradient = recorded_gradient(y, x);
  std::vector<bp::Tensor> rows;
  rows.reserve(x.numel());
  for (int64_t i = 0; i < x.numel(); ++i) rows.push_back(recorded_gradient(gradient[i], x));
  return bp::stack(rows);
}

/// Both backwards give `want`.
void check_gradient(const bp::Tensor& y, const bp::Tensor& x, const bp::NestedList& want, double rtol = 1e-12) {
  BOOST_TEST(is_close(recorded_gradient(y, x), want, rtol));
  BOOST_TEST(is_close(bp::grad(bp::sum(y), x), want, rtol));
}

}  // namespace

BOOST_AUTO_TEST_CASE(gradients_of_sum_and_mean_stay_broadcast_views) {
  const bp::Tensor x = bp::ones({3, 4}).requires_grad(true);
  bp::sum(StrideProbe::apply(x), 0).backward(bp::ones({4}));
  BOOST_TEST(StrideProbe::seen == "[0, 1]");
  bp::mean(StrideProbe::apply(x), 1).backward(bp::ones({3}));
  BOOST_TEST(StrideProbe::seen == "[1, 0]");
}

BOOST_AUTO_TEST_CASE(prod_has_exact_higher_derivatives_at_zeros) {
  const bp::Tensor x = leaf({0, 2, 0, 5});
  const bp::Tensor second = hessian_of_sum(bp::prod(x), x);
  BOOST_TEST(is_close(second, {{0, 0, 10, 0}, {0, 0, 0, 0}, {10, 0, 0, 0}, {0, 0, 0, 0}}));
  BOOST_TEST(is_close(bp::grad(second[{0, 1}], x), {0, 0, 5, 0}));
}

BOOST_AUTO_TEST_CASE(cumprod_has_exact_higher_derivatives_at_zeros) {
  // The sum is a + ab + abc + abcd.
  const bp::Tensor x = leaf({0, 2, 0, 5});
  const bp::Tensor second = hessian_of_sum(bp::cumprod(x, 0), x);
  BOOST_TEST(is_close(second, {{0, 1, 12, 0}, {1, 0, 0, 0}, {12, 0, 0, 0}, {0, 0, 0, 0}}));
  BOOST_TEST(is_close(bp::grad(second[{0, 2}], x), {0, 6, 0, 2}));
}

BOOST_AUTO_TEST_CASE(prod_keeps_its_gradient_when_the_product_underflows) {
  const bp::Tensor x = leaf({1e-200, 1e-200, 3});
  check_gradient(bp::prod(x), x, {3e-200, 3e-200, 0});
}

BOOST_AUTO_TEST_CASE(nans_take_the_gradient_of_an_extreme) {
  const bp::Tensor x = leaf({1, NAN, 7, NAN});
  check_gradient(bp::amax(x), x, {0, 0.5, 0, 0.5});
}

BOOST_AUTO_TEST_CASE(equal_elements_have_no_spread_and_no_gradient) {
  // Their sum over three is not 0.1.
  const bp::Tensor x = leaf({0.1, 0.1, 0.1});
  BOOST_TEST(is_close(bp::std_dev(x), 0));
  check_gradient(bp::std_dev(x), x, {0, 0, 0});
  BOOST_TEST(is_close(hessian_of_sum(bp::std_dev(x), x), bp::zeros({3, 3}, bp::float64)));
}

BOOST_AUTO_TEST_CASE(variance_has_an_accurate_gradient_around_a_large_mean) {
  const bp::Tensor x = bp::tensor({1e7F, 1e7F, 1e7F + 1}).requires_grad(true);
  check_gradient(bp::var(x), x, {-2.0 / 9, -2.0 / 9, 4.0 / 9}, 1e-6);
}

BOOST_AUTO_TEST_CASE(logsumexp_shares_its_gradient_among_huge_equals) {
  const bp::Tensor x = leaf({1e50, -INFINITY, 1e50});
  check_gradient(bp::logsumexp(x), x, {0.5, 0, 0.5});
}

BOOST_AUTO_TEST_CASE(norms_neither_overflow_nor_underflow) {
  for (const double scale : {1e200, 1e-200}) {
    const bp::Tensor x = leaf({3 * scale, -4 * scale});
    BOOST_TEST(is_close(bp::vector_norm(x), 5 * scale));
    BOOST_TEST(is_close(bp::vector_norm(x, 3), std::cbrt(91.0) * scale));
    BOOST_TEST(is_close(bp::vector_norm(x, -2), 2.4 * scale));
    check_gradient(bp::vector_norm(x), x, {0.6, -0.8});
    check_gradient(bp::vector_norm(x, -2), x, {0.512, -0.216});
  }
}

BOOST_AUTO_TEST_CASE(every_norm_has_a_zero_gradient_at_the_origin) {
  for (const double ord : {2.0, 1.0, 3.0, 0.5, 0.0, -1.0, HUGE_VAL, -HUGE_VAL}) {
    const bp::Tensor x = leaf({0, 0});
    BOOST_TEST(is_close(bp::vector_norm(x, ord), 0));
    check_gradient(bp::vector_norm(x, ord), x, {0, 0});
  }
}
