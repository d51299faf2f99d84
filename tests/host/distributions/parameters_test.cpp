// What parameters and values may be, and the shapes and dtypes of results.
#include "host/distributions/families.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(parameters)

BOOST_AUTO_TEST_CASE(invalid_parameters_are_refused_by_name) {
  CHECK_FAILS(dist::Normal(0, -1), "Normal: scale must be finite and positive, but is -1");
  CHECK_FAILS(dist::Normal(bp::tensor({0.0, inf}), 1), "Normal: loc must be finite, but its element 1 is inf");
  CHECK_FAILS(dist::LogNormal(0, 0), "LogNormal: scale");
  CHECK_FAILS(dist::StudentT(not_a_number), "StudentT: df");
  CHECK_FAILS(dist::Exponential(0), "Exponential: rate");
  CHECK_FAILS(dist::Gamma(0, 1), "Gamma: concentration");
  CHECK_FAILS(dist::Beta(1, -2), "Beta: concentration0");
  CHECK_FAILS(dist::Bernoulli(1.5), "Bernoulli: probs must be from 0 to 1");
  CHECK_FAILS(dist::Bernoulli::from_logits(not_a_number), "Bernoulli: logits");
  CHECK_FAILS(dist::Poisson(-1e-300), "Poisson: rate");
  CHECK_FAILS(dist::NegativeBinomial(0, 0.5), "NegativeBinomial: total_count");
  CHECK_FAILS(dist::NegativeBinomial(2, 1), "NegativeBinomial: probs must be at least 0 and below 1");
  CHECK_FAILS(dist::NegativeBinomial::from_logits(2, inf), "NegativeBinomial: logits");
  CHECK_FAILS(dist::Gamma(bp::Tensor(), 1), "Gamma: concentration is an undefined tensor");
  CHECK_FAILS(dist::Normal(std::complex(1.0, 2.0), 1), "Normal: loc must be real");
  CHECK_FAILS(dist::Normal(bp::ones({2}), bp::ones({3})), "Normal: scale is [3]", "[2]");
}

BOOST_AUTO_TEST_CASE(calls_that_have_no_meaning_are_refused) {
  CHECK_FAILS(dist::Normal(bp::ones({2}), 1).log_prob(bp::ones({3})), "Normal: value is [3]", "batch shape [2]");
  CHECK_FAILS(dist::Poisson(2).rsample(), "Poisson: has no rsample");
  CHECK_FAILS(dist::Normal(0, 1).sample({-1}), "Normal: sample_shape");
}

BOOST_AUTO_TEST_CASE(a_parameter_that_is_written_to_is_followed_and_checked_again) {
  const bp::Tensor rate = bp::tensor(2.0F);
  const dist::Exponential waiting(rate);
  rate.copy_from(bp::scalar(4));
  BOOST_TEST(is_close(waiting.mean(), 0.25));
  rate.copy_from(bp::scalar(-4));
  CHECK_FAILS(waiting.log_prob(1), "Exponential: rate must be finite and positive, but is -4");
}

BOOST_AUTO_TEST_CASE(numbers_and_integers_have_no_say_in_the_dtype) {
  const dist::Normal plain(0.1, 3);
  BOOST_TEST(is_close(plain.log_prob(bp::tensor(0.1)), -std::log(3 * std::sqrt(2 * std::numbers::pi)), 1e-15));
  BOOST_TEST((plain.log_prob(1).dtype() == bp::float64));
  BOOST_TEST((plain.sample().dtype() == bp::float64));
  BOOST_TEST((plain.cdf(bp::ones({2})).dtype() == bp::float32));
  const dist::Normal single(bp::zeros({2}), 0.1);
  BOOST_TEST((single.log_prob(0.5).dtype() == bp::float32));
  BOOST_TEST((single.rsample().dtype() == bp::float32));
  BOOST_TEST((single.log_prob(bp::tensor(0.5)).dtype() == bp::float64));
}

BOOST_AUTO_TEST_CASE(float32_is_rounded_only_at_the_end) {
  const bp::Tensor count = bp::tensor(int64_t{1'000'050'001});
  BOOST_TEST(
      is_close(dist::Poisson(bp::tensor(1e9F)).log_prob(count), dist::Poisson(1e9).log_prob(count).to(bp::float32), 0));
}

BOOST_AUTO_TEST_CASE(parameters_and_values_broadcast_with_any_strides) {
  for (const auto& family : ordinary_families) {
    Arguments batch = family.leaves();
    batch[0] = batch[0] * bp::tensor({{1.0, 0.0}, {0.5, 0.0}})[{bp::Slice(), bp::Slice(0, 1)}];
    batch.push_back(bp::flip(bp::tensor(family.values), 0));
    for (const auto& each : functions_of_a_value) {
      const bp::Tensor all = call_family(family.name, each.first, batch);
      BOOST_TEST_REQUIRE(all.shape() == bp::Dims({2, 3}));
      Arguments one = batch;
      one[0] = batch[0][{1, 0}];
      one.back() = batch.back()[2];
      BOOST_TEST(is_close(all[{1, 2}], call_family(family.name, each.first, one)), family.name << ' ' << each.first);
      one.back() = bp::empty({0, 3}, bp::float64);
      BOOST_TEST(call_family(family.name, each.first, one).shape() == bp::Dims({0, 3}));
    }
    const auto made = make_family(family.name, batch);
    BOOST_TEST(made->sample({4, 5}).shape() == bp::Dims({4, 5, 2, 1}));
    BOOST_TEST(made->sample({0}).shape() == bp::Dims({0, 2, 1}));
    BOOST_TEST(made->mean().shape() == bp::Dims({2, 1}));
    BOOST_TEST(made->variance().shape() == bp::Dims({2, 1}));
  }
}

BOOST_AUTO_TEST_CASE(moments_that_do_not_exist_are_infinite_or_nan) {
  const dist::StudentT heavy(bp::tensor({1.0, 2.0, 4.0}), 7, 3);
  BOOST_TEST(is_close(heavy.mean(), {not_a_number, 7.0, 7.0}));
  BOOST_TEST(is_close(heavy.variance(), {not_a_number, inf, 18.0}));
}

BOOST_AUTO_TEST_CASE(probs_and_logits_are_given_whichever_made_the_distribution) {
  BOOST_TEST(is_close(dist::Bernoulli(0.75).logits(), std::log(3)));
  BOOST_TEST(is_close(dist::Bernoulli::from_logits(std::log(3)).probs(), 0.75));
  BOOST_TEST(is_close(dist::NegativeBinomial(2, 0.75).logits(), std::log(3)));
  BOOST_TEST(is_close(dist::NegativeBinomial::from_logits(2, std::log(3)).probs(), 0.75));
}

BOOST_AUTO_TEST_SUITE_END()
