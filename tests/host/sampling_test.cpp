// Draws are seeded, and have the right distributions.
#include <map>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(sampling)

namespace {

constexpr int64_t draw_count = 24000;

/// Pearson's test: a right sampler fails it for fewer than one seed in a thousand. `chances` has one for each outcome.
void check_frequencies(const bp::Tensor& outcomes, const std::map<int64_t, double>& chances) {
  std::map<int64_t, double> counts;
  for (const int64_t outcome : outcomes.to_vector<int64_t>()) ++counts[outcome];
  BOOST_TEST(counts.size() == chances.size());
  double statistic = 0;
  for (const auto& [outcome, chance] : chances) {
    const double expected = chance * static_cast<double>(outcomes.numel());
    statistic += std::pow(counts[outcome] - expected, 2) / expected;
  }
  const auto freedom = static_cast<double>(chances.size() - 1);
  BOOST_TEST(statistic < freedom + 5 * std::sqrt(2 * freedom) + 4);
}

}  // namespace

BOOST_AUTO_TEST_CASE(random_integers_are_uniform_in_any_range) {
  bp::Generator random(1);
  check_frequencies(bp::randint(-2, 2, {draw_count}, random), {{-2, 0.25}, {-1, 0.25}, {0, 0.25}, {1, 0.25}});
  // A plain remainder of 64 bits would put half of these in the first third.
  constexpr int64_t third = int64_t{1} << 62;
  check_frequencies(bp::floor_divide(bp::randint(INT64_MIN, third, {draw_count}, random), third),
                    {{-2, 1.0 / 3}, {-1, 1.0 / 3}, {0, 1.0 / 3}});
  BOOST_TEST(is_close(bp::randint(1, {2, 1}), {{0}, {0}}));
  CHECK_FAILS(bp::randint(3, 3, {1}), "randint: low must be below high");
}

BOOST_AUTO_TEST_CASE(every_permutation_is_equally_likely) {
  bp::Generator random(2);
  std::vector<bp::Tensor> orders(6000);
  for (bp::Tensor& order : orders) order = bp::randperm(3, random);
  std::map<int64_t, double> chances;
  for (const int64_t digits : {12, 21, 102, 120, 201, 210}) chances[digits] = 1.0 / 6;
  check_frequencies(bp::matmul(bp::stack(orders), bp::tensor({100, 10, 1})), chances);
  BOOST_TEST(bp::randperm(0).numel() == 0);
  CHECK_FAILS(bp::randperm(-1), "randperm: n must be at least 0");
}

BOOST_AUTO_TEST_CASE(draws_with_replacement_follow_the_weights_of_each_row) {
  bp::Generator random(3);
  const bp::Tensor weights = leaf({{0.0, 1.0, 0.0, 3.0, 0.0}, {1.5e308, 1.5e308, 0.0, 0.0, 0.75e308}});
  const bp::Tensor drawn = bp::multinomial(weights, draw_count, true, random);
  check_frequencies(drawn[0], {{1, 0.25}, {3, 0.75}});
  check_frequencies(drawn[1], {{0, 0.4}, {1, 0.4}, {4, 0.2}});
  check_frequencies(bp::multinomial(bp::expand(weights[0], {draw_count, -1}), 1, false, random),
                    {{1, 0.25}, {3, 0.75}});
}

BOOST_AUTO_TEST_CASE(draws_without_replacement_follow_the_weights_that_are_left) {
  const std::map<int64_t, double> shares{{0, 0.1}, {2, 0.3}, {3, 0.6}};
  std::map<int64_t, double> chances;
  for (const auto& [first, of_first] : shares) {
    for (const auto& [second, of_second] : shares) {
      if (first != second) chances[10 * first + second] = of_first * of_second / (1 - of_first);
    }
  }
  bp::Generator random(4);
  for (const double scale : {1.0, 1e-320}) {
    const bp::Tensor weights = bp::expand(bp::tensor({scale, 0.0, 3 * scale, 6 * scale}), {draw_count, -1});
    check_frequencies(bp::matmul(bp::multinomial(weights, 2, false, random), bp::tensor({10, 1})), chances);
  }
}

BOOST_AUTO_TEST_CASE(weights_that_are_no_distribution_are_refused) {
  CHECK_FAILS(bp::multinomial(bp::tensor({1.0, -1.0}), 1), "multinomial: a weight", "-1");
  CHECK_FAILS(bp::multinomial(bp::tensor({1.0, std::nan("")}), 1), "finite");
  CHECK_FAILS(bp::multinomial(bp::tensor({{1.0}, {0.0}}), 1, true), "row 1 has no positive weight");
  CHECK_FAILS(bp::multinomial(bp::zeros({0}), 1), "no positive weight");
  CHECK_FAILS(bp::multinomial(bp::tensor({1.0, 0.0}), 2), "without replacement", "has 1");
  CHECK_FAILS(bp::multinomial(bp::ones({2}), 0), "num_samples");
  CHECK_FAILS(bp::multinomial(bp::ones({1, 1, 1}), 1), "a vector or a matrix");
  CHECK_FAILS(bp::multinomial(bp::arange(3), 1), "floating");
}

BOOST_AUTO_TEST_CASE(a_coin_falls_with_its_own_probability) {
  bp::Generator random(5);
  const bp::Tensor chances = bp::tensor({0.0F, 0.2F, 1.0F}).requires_grad(true);
  const bp::Tensor coins = bp::bernoulli(bp::expand(chances, {draw_count, 3}), random).T();
  BOOST_TEST((coins.dtype() == bp::float32 && !coins.requires_grad()));
  check_frequencies(coins[0], {{0, 1}});
  check_frequencies(coins[1], {{0, 0.8}, {1, 0.2}});
  check_frequencies(coins[2], {{1, 1}});
  CHECK_FAILS(bp::bernoulli(bp::tensor({0.5, 1.5})), "bernoulli: a probability", "1.5");
}

BOOST_AUTO_TEST_CASE(a_seed_repeats_the_draws_and_each_call_moves_on) {
  const auto draws = [] {
    return std::vector{bp::randint(1000, {40}), bp::randperm(40), bp::multinomial(bp::ones({99}), 40),
                       bp::bernoulli(bp::full({40}, 0.5))};
  };
  bp::manual_seed(6);
  const bp::Tensor first = bp::stack(draws());
  BOOST_TEST(bp::all(bp::any(bp::stack(draws()) != first, 1)).item<bool>());
  bp::manual_seed(6);
  BOOST_TEST(is_close(bp::stack(draws()), first, 0));
}

BOOST_AUTO_TEST_SUITE_END()
