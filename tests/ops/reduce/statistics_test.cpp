#include <cmath>
#include <limits>

#include "support/expect.hpp"
#include "support/layouts.hpp"

namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Lines that take selection through each of its ways: ties, keys of every size, and keys that share leading bits.
std::vector<bp::Tensor> awkward_samples(int64_t length) {
  bp::Generator random(1);
  const bp::Tensor normal = bp::randn({length, 3}, bp::float64, random);
  return {normal, normal.to(bp::float32), bp::round(normal), bp::exp(normal * 100) * bp::sign(bp::flip(normal, 0)),
          bp::where(normal > 2, 1e300, 1 + bp::round(normal * 50) * 0x1p-52)};
}

}  // namespace

BOOST_AUTO_TEST_CASE(median_picks_the_element_that_a_stable_sort_has_in_the_middle) {
  const WithThreads threads(2);
  for (const int64_t length : {1, 2, 32, 33, 500, 9000}) {
    std::vector<bp::Tensor> samples = awkward_samples(length);
    samples.push_back((whole_numbers({length, 3}, 41, bp::int64) - 20) * (int64_t{1} << 58));
    for (const bp::Tensor& x : samples) {
      const auto [sorted, order] = bp::sort(x, 0);
      for (const auto& [values, indices] : {bp::median(x, 0), bp::median(x.T(), 1)}) {
        BOOST_TEST(is_close(values, sorted[(length - 1) / 2], 0));
        BOOST_TEST(is_close(indices, order[(length - 1) / 2], 0));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(many_quantiles_at_once_and_their_gradients_are_those_of_a_sort) {
  for (const int64_t length : {9, 129, 4097}) {
    for (const bp::Tensor& sample : awkward_samples(length)) {
      const bp::Tensor x = sample.detach().requires_grad(true);
      const bp::Tensor q = bp::flip(bp::linspace(0, 1, 257, x.dtype()), 0);
      const bp::Tensor got = bp::quantile(x, q, 0, false, "lower");
      const bp::Tensor want = bp::sort(x, 0)[0][bp::floor(q * (length - 1)).to(bp::int64)];
      BOOST_TEST(is_close(got, want, 0));
      BOOST_TEST(is_close(bp::grad(bp::sum(got), x), bp::grad(bp::sum(want), x), 0));
    }
  }
}

BOOST_AUTO_TEST_CASE(quantile_has_a_slope_by_q_at_a_whole_rank) {
  const bp::Tensor q = leaf({0.0, 0.5, 1.0});
  const bp::Tensor values = bp::quantile(bp::tensor({7.0, 1.0, 3.0}, bp::float64), q);
  BOOST_TEST(is_close(values, {1, 3, 7}, 0));
  BOOST_TEST(is_close(bp::grad(bp::sum(values), q), {4, 8, 8}));
}

BOOST_AUTO_TEST_CASE(quantile_is_right_beside_infinities_and_huge_gaps) {
  const bp::Tensor q = bp::linspace(0, 1, 5, bp::float64);
  const bp::Tensor x = bp::tensor({unbounded, 2.0, -unbounded}, bp::float64);
  BOOST_TEST(is_close(bp::quantile(x, q), {-unbounded, -unbounded, 2.0, unbounded, unbounded}));
  BOOST_TEST(bp::quantile(bp::tensor({-1e308, 1e308}, bp::float64), 0.5).item() == 0);
}

BOOST_AUTO_TEST_CASE(a_float32_share_reaches_the_rank_that_it_stands_for) {
  BOOST_TEST(bp::quantile(bp::linspace(0, 10, 11), 0.7, std::nullopt, false, "lower").item() == 7);
}

BOOST_AUTO_TEST_CASE(median_and_quantile_name_what_they_refuse) {
  CHECK_FAILS(bp::quantile(bp::ones({3}), 50), "q must be from 0 to 1", "50");
  CHECK_FAILS(bp::quantile(bp::ones({3}), 0.5, 0, false, "cubic"), "interpolation", "cubic");
  CHECK_FAILS(bp::median(bp::zeros({0}, bp::int64)), "size 0");
}

BOOST_AUTO_TEST_CASE(logcumsumexp_keeps_the_digits_of_small_terms_and_of_gradients_at_large_ones) {
  const bp::Tensor x = leaf({0.0, -50.0, -700.0});
  const bp::Tensor y = bp::logcumsumexp(x, 0);
  BOOST_TEST(is_close(y, {0.0, std::exp(-50.0), std::exp(-50.0)}));
  BOOST_TEST(is_close(bp::grad(bp::sum(y), x), {3.0, 2 * std::exp(-50.0), std::exp(-700.0)}));

  const bp::Tensor large = leaf({-1e300, 1e18, 1e18, 1e18});
  BOOST_TEST(is_close(bp::grad(bp::logcumsumexp(large, 0)[-1], large), {0.0, 1.0 / 3, 1.0 / 3, 1.0 / 3}));
}

BOOST_AUTO_TEST_CASE(logcumsumexp_passes_over_minus_infinity_at_every_order) {
  const bp::Tensor x = leaf({-unbounded, -unbounded, 1.0, -unbounded, 1.0});
  const bp::Tensor y = bp::logcumsumexp(x, 0);
  BOOST_TEST(is_close(y, {-unbounded, -unbounded, 1.0, 1.0, 1 + std::log(2.0)}));
  const bp::Tensor slopes = bp::grad(y[-1], x, {.create_graph = true});
  BOOST_TEST(is_close(slopes, {0.0, 0.0, 0.5, 0.0, 0.5}));
  BOOST_TEST(is_close(bp::grad(slopes[2], x), {0.0, 0.0, 0.25, 0.0, -0.25}));
}

BOOST_AUTO_TEST_CASE(float32_logcumsumexp_does_not_drift_on_a_long_rising_line) {
  const bp::Tensor x = bp::linspace(0, 1, 100000);
  BOOST_TEST(
      is_close(bp::logcumsumexp(x, 0), bp::log(bp::cumsum(bp::exp(x.to(bp::float64)), 0)).to(bp::float32), 2e-7));
}
