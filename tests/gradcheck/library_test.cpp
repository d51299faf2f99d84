#include <backplane/gradcheck.hpp>
#include <cmath>

#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

BOOST_AUTO_TEST_SUITE(gradcheck_library)

namespace {

using Inputs = std::vector<bp::Tensor>;
using Formula = std::function<bp::Tensor(const bp::Tensor&)>;
using Rule = std::function<bp::Tensor(const bp::Tensor& x, const bp::Tensor& grad)>;

/// An operator whose forward and backward a test supplies.
struct Custom : bp::Function<Custom> {
  static constexpr auto signature = "custom(Tensor x) -> Tensor";
  static inline Formula formula;
  static inline Rule rule;

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    return formula(x);
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) { return rule(ctx.saved(0), grad); }
};

gc::Result check_at(const bp::Tensor& x, const Formula& function, const gc::Options& options = {}) {
  return gc::check([&](const Inputs& in) { return function(in[0]); }, {x.named("x")}, options);
}

gc::Result check_rule(const bp::Tensor& x, Formula formula, Rule rule) {
  Custom::formula = std::move(formula);
  Custom::rule = std::move(rule);
  return check_at(x, [](const bp::Tensor& t) { return Custom::apply(t); });
}

bp::testing::Verdict passes(const gc::Result& result) {
  bp::testing::Verdict verdict(result.passed());
  verdict.message() << result;
  return verdict;
}

bp::testing::Verdict fails_as(const gc::Result& result, std::string_view kind) {
  bp::testing::Verdict verdict(result.verdict == gc::Verdict::fail && result.findings.at(0).kind == kind);
  verdict.message() << result;
  return verdict;
}

const Formula rectified = [](const bp::Tensor& x) { return bp::relu(x); };

}  // namespace

BOOST_AUTO_TEST_CASE(steps_suit_the_dtype_the_size_and_the_domain) {
  BOOST_TEST(passes(check_at(bp::tensor({1.0F}), [](const bp::Tensor& x) { return bp::exp(x); })));
  BOOST_TEST(passes(check_at(bp::tensor({1e12}), [](const bp::Tensor& x) { return x * x; })));
  BOOST_TEST(passes(check_at(bp::tensor({1e-8}), [](const bp::Tensor& x) { return bp::log(x); })));
  BOOST_TEST(passes(check_at(bp::tensor({0.0}), [](const bp::Tensor& x) { return x * x * x; })));
}

BOOST_AUTO_TEST_CASE(a_coarse_staircase_from_cancellation_accuses_nobody) {
  const auto cancelling = [](const bp::Tensor& x) { return x * 0.09 + 4000 - 4000; };
  for (const float x : {0.11F, 0.37F, -0.61F, 0.83F})
    BOOST_TEST(check_at(bp::tensor({x}), cancelling).findings.empty());
}

BOOST_AUTO_TEST_CASE(fine_structure_under_a_steady_trend_is_not_taken_for_noise) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    BOOST_TEST(
        check_at(bp::tensor({-4711.3276F}), [](auto& x) { return bp::lgamma(x); }, {.seed = seed}).findings.empty());
    BOOST_TEST(
        check_at(bp::tensor({-998.0087F}), [](auto& x) { return bp::ceil(x); }, {.seed = seed}).findings.empty());
  }
}

BOOST_AUTO_TEST_CASE(a_range_keeps_every_step_inside_it) {
  double lowest = 1;
  const auto watched = [&](const bp::Tensor& x) {
    lowest = std::min(lowest, bp::amin(x.detach()).item());
    return bp::sqrt(x);
  };
  BOOST_TEST(passes(check_at(bp::tensor({1e-3, 2.0}), watched, {.ranges = {{.low = 0}}})));
  BOOST_TEST(lowest > 0);
}

BOOST_AUTO_TEST_CASE(a_kink_is_reported_and_any_slope_between_its_sides_passes) {
  for (const double slope : {0.0, 0.5, 1.0, 2.0, -0.5}) {
    const gc::Result result = check_rule(
        bp::tensor({0.0, 1.0}), rectified,
        [&](const bp::Tensor& x, const bp::Tensor& grad) { return bp::where(x == 0, grad * slope, grad * (x > 0)); });
    BOOST_TEST((slope >= 0 && slope <= 1 ? passes(result) : fails_as(result, "subgradient")));
    BOOST_TEST((!result.passed() || result.kinks == 1));
  }
  BOOST_TEST(passes(check_at(bp::tensor({1.0, 1.0 + 1e-9}), [](const bp::Tensor& x) { return bp::amax(x); })));
}

BOOST_AUTO_TEST_CASE(partial_derivatives_that_make_no_gradient_accuse_nobody) {
  const auto median = [](const bp::Tensor& x) { return bp::sort(x)[0][1] + bp::sum(x); };
  for (uint64_t seed = 1; seed <= 20; ++seed)
    BOOST_TEST(passes(check_at(bp::tensor({1.0, 1.0, 1.0, 3.0}), median, {.seed = seed})));
}

BOOST_AUTO_TEST_CASE(nan_both_ways_is_undecided_and_nan_against_a_finite_slope_fails) {
  BOOST_TEST((check_at(bp::tensor({0.5}), [](const bp::Tensor& x) { return bp::acosh(x); }).verdict ==
              gc::Verdict::undecided));
  BOOST_TEST(
      fails_as(check_rule(bp::tensor({0.7}), rectified, [](auto&, auto& grad) { return grad * NAN; }), "not_finite"));
}

BOOST_AUTO_TEST_CASE(a_forward_that_is_mostly_noise_is_undecided) {
  const auto noisy = [](const bp::Tensor& x) { return x + bp::randn(x.shape(), x.dtype()); };
  BOOST_TEST((check_at(bp::tensor({0.3, 0.7}), noisy).verdict == gc::Verdict::undecided));
}

BOOST_AUTO_TEST_CASE(an_ignored_upstream_gradient_fails) {
  const gc::Result result = check_rule(
      bp::tensor({2.0, 3.0}), [](const bp::Tensor& x) { return bp::prod(x); },
      [](auto& x, auto&) { return bp::flip(x, 0); });
  BOOST_TEST(fails_as(result, "nonlinear"));
  BOOST_TEST(result.findings.at(0).pattern == "upstream_ignored");
}

BOOST_AUTO_TEST_CASE(no_absolute_tolerance_hides_a_small_gradient) {
  const gc::Result result = check_rule(
      bp::tensor({0.3, 0.7, 1.9}), [](const bp::Tensor& x) { return 1e-8 * x; },
      [](auto&, auto& grad) { return grad * 0; });
  BOOST_TEST(fails_as(result, "mismatch"));
  BOOST_TEST(result.findings.at(0).pattern == "missing");
}

BOOST_AUTO_TEST_CASE(a_slope_that_is_wrong_at_one_point_only_fails) {
  const gc::Result result = check_rule(
      bp::tensor({0.0, 0.3}), [](const bp::Tensor& x) { return bp::asinh(x); },
      [](auto& x, auto& grad) { return grad * (x != 0) * bp::rsqrt(x * x + 1); });
  BOOST_TEST(fails_as(result, "mismatch"));
  BOOST_TEST(result.findings.at(0).pattern == "special_point");
}

BOOST_AUTO_TEST_CASE(one_wrong_entry_among_ten_thousand_is_located_with_few_evaluations) {
  bp::Generator random(1);
  const bp::Tensor x = bp::randn({10000}, bp::float64, random);
  const bp::Tensor spoiled = 1 + (bp::arange(10000) == 7321).to(bp::float64) * 0.01;
  for (const bool summed : {false, true}) {
    const gc::Result result = check_rule(
        x, [&](const bp::Tensor& t) { return summed ? bp::sum(bp::sin(t)) : bp::sin(t); },
        [&](auto& t, auto& grad) { return grad * bp::cos(t) * spoiled; });
    BOOST_REQUIRE(fails_as(result, "mismatch"));
    BOOST_TEST(result.findings[0].entry->input_element == 7321);
    BOOST_TEST(result.evaluations < 4000);
    BOOST_TEST(to_string(result).size() < 1000U);
  }
}

BOOST_AUTO_TEST_CASE(views_are_perturbed_as_independent_copies_and_left_unchanged) {
  const bp::Tensor base = bp::tensor({{0.3, 0.7}, {1.1, -0.4}});
  const auto product = [](const bp::Tensor& x) { return bp::sum(x * x[0]); };
  BOOST_TEST(passes(check_at(base.T(), product)));
  BOOST_TEST(passes(check_at(bp::expand(base[0][1], {2}), product)));
  BOOST_TEST(is_close(base, {{0.3, 0.7}, {1.1, -0.4}}, 0));
}

BOOST_AUTO_TEST_CASE(a_failure_names_the_right_output_and_input_and_all_that_repeats_it) {
  const auto function = [](const Inputs& in) { return Inputs{bp::argmax(in[0]), in[0] + in[1] * in[1].detach()}; };
  const gc::Result result = gc::check(function, {bp::tensor({0.3, 0.7}), bp::tensor({1.3}).named("w")}, {.seed = 5});
  BOOST_REQUIRE(fails_as(result, "mismatch"));
  const gc::Entry entry = *result.findings[0].entry;
  BOOST_TEST((entry.output == 1 && entry.input == 1));
  BOOST_TEST(entry.backward == 1.3);
  BOOST_TEST(std::abs(entry.numeric - 2.6) <= 8 * entry.error);
  for (const char* part : {"output1[", "by w[0]", "1.3 in the backward", "2.6", "step", "seed is 5"}) {
    BOOST_TEST(result.findings[0].message.find(part) != std::string::npos, part);
  }
}

BOOST_AUTO_TEST_CASE(only_inputs_that_require_gradients_are_checked_if_any_does) {
  const auto function = [](const Inputs& in) { return in[0] * in[1].detach(); };
  BOOST_TEST(passes(gc::check(function, {leaf({0.3}), bp::tensor({0.7})})));
  BOOST_TEST(fails_as(gc::check(function, {bp::tensor({0.3}), bp::tensor({0.7})}), "mismatch"));
}

BOOST_AUTO_TEST_CASE(a_wrong_second_derivative_is_found_and_a_missing_one_noted) {
  const auto square = [](const bp::Tensor& x) { return x * x; };
  const gc::Result wrong =
      check_rule(bp::tensor({0.3}), square, [](auto& x, auto& grad) { return 2 * grad * x.detach(); });
  BOOST_TEST(fails_as(wrong, "mismatch"));
  BOOST_TEST(wrong.findings.at(0).order == 2);
  const gc::Result raw =
      check_rule(bp::tensor({0.3}), square, [](auto& x, auto& grad) { return grad * (2 * x.item()); });
  BOOST_TEST(passes(raw));
  BOOST_TEST(raw.order == 1);
  BOOST_TEST(check_at(bp::tensor({0.3}), square).order == 2);
}

BOOST_AUTO_TEST_CASE(a_pair_of_callbacks_on_doubles_is_checked) {
  const auto rosenbrock = [](std::span<const double> x) {
    return 100 * std::pow(x[1] - x[0] * x[0], 2) + std::pow(1 - x[0], 2);
  };
  const auto with_factor = [&](double factor, bool writes_all) {
    const auto gradient = [&](std::span<const double> x, std::span<double> out) {
      out[0] = -factor * x[0] * (x[1] - x[0] * x[0]) - 2 * (1 - x[0]);
      if (writes_all) out[1] = 200 * (x[1] - x[0] * x[0]);
    };
    return gc::check(rosenbrock, gradient, std::vector{-1.2, 1.0});
  };
  BOOST_TEST(passes(with_factor(400, true)));
  BOOST_TEST(fails_as(with_factor(400.001, true), "mismatch"));
  BOOST_TEST(fails_as(with_factor(400, false), "unwritten"));
}

BOOST_AUTO_TEST_CASE(the_processs_settings_are_left_as_they_were) {
  const int threads = bp::threads();
  check_at(bp::tensor({0.3}), rectified);
  BOOST_TEST(bp::threads() == threads);
  BOOST_TEST(bp::api().option(BP_OPTION_SPLIT_ALL_LOOPS) == 0);
  CHECK_FAILS(check_at(bp::tensor({0.3}), rectified, {.ranges = {{1, 1}}}), "empty");
}

BOOST_AUTO_TEST_SUITE_END()
