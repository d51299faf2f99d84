#include <backplane/gradcheck.hpp>
#include <cfenv>
#include <cmath>
#include <cstdlib>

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

/// The identity, whose backward fails.
struct FailsInBackward : bp::Function<FailsInBackward> {
  static constexpr auto signature = "fails_in_backward(Tensor x, int kind, str words) -> Tensor";
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x, int64_t /*kind*/, std::string_view /*words*/) {
    return x.clone();
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& /*grad*/, int64_t kind,
                             std::string_view words) {
    bp::fail(static_cast<bp::ErrorKind>(kind), words);
  }
};

Formula failing_backward(bp::ErrorKind kind, const char* words) {
  return [=](const bp::Tensor& x) { return FailsInBackward::apply(x, static_cast<int64_t>(kind), words); };
}

struct LeavesRoundingChanged : bp::Function<LeavesRoundingChanged> {
  static constexpr auto signature = "leaves_rounding_changed(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.contract_checks = false};
  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) {
    bp::Tensor copy = x.clone();
    std::fesetround(FE_UPWARD);
    return copy;
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad; }
};

const Formula rectified = [](const bp::Tensor& x) { return bp::relu(x); };

}  // namespace

BOOST_AUTO_TEST_CASE(steps_suit_the_dtype_the_size_and_the_domain) {
  BOOST_TEST(passes(check_at(bp::tensor({1.0F}), [](const bp::Tensor& x) { return bp::exp(x); })));
  BOOST_TEST(passes(check_at(bp::tensor({1e12}), [](const bp::Tensor& x) { return x * x; })));
  BOOST_TEST(passes(check_at(bp::tensor({1e-8}), [](const bp::Tensor& x) { return bp::log(x); })));
  BOOST_TEST(passes(check_at(bp::tensor({0.0}), [](const bp::Tensor& x) { return x * x * x; })));
}

BOOST_AUTO_TEST_CASE(a_coarse_staircase_from_cancellation_is_no_false_positive) {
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

BOOST_AUTO_TEST_CASE(partial_derivatives_that_make_no_gradient_are_no_false_positive) {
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
  bp::Generator own(1);
  const auto noisy = [&](const bp::Tensor& x) { return x + bp::randn(x.shape(), x.dtype(), own); };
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

BOOST_AUTO_TEST_CASE(inputs_can_be_named_for_hints_and_reports) {
  const auto detached = [](const Inputs& in) { return in[0] * in[0].detach(); };
  const Inputs example{bp::tensor({0.3})};
  BOOST_TEST(gc::check(detached, example, {.input_names = {"w"}}).findings.at(0).subject == "gradient of w");
  const gc::Options hinted{.input_names = {"w"}, .hints = {{.args = {{"w", {.shape = "n"}}}}}};
  BOOST_TEST(gc::search(detached, example, hinted).findings.at(0).subject == "gradient of w");
  BOOST_CHECK_THROW(gc::check(detached, example, {.input_names = {"w", "b"}}), bp::Error);

  const gc::VjpFunction product{
      [](gc::Arrays x) { return std::vector{x[0][0] * x[1][0]}; },
      [](gc::Arrays /*x*/, auto upstream, auto gradients) { gradients[0][0] = gradients[1][0] = upstream[0]; }};
  const std::string text = to_string(gc::check(product, {{2.5}, {3.5}}, {.input_names = {"camera"}}));
  for (const char* heading : {"\nFinding: gradient of camera\n", "\nFinding: gradient of x1\n"})
    BOOST_TEST(text.find(heading) != std::string::npos, text);
}

BOOST_AUTO_TEST_CASE(the_processs_settings_are_left_as_they_were) {
  const int threads = bp::threads();
  check_at(bp::tensor({0.3}), rectified);
  BOOST_TEST(bp::threads() == threads);
  BOOST_TEST(bp::api().option(BP_OPTION_SPLIT_ALL_LOOPS) == 0);
  CHECK_FAILS(check_at(bp::tensor({0.3}), rectified, {.ranges = {{1, 1}}}), "empty");
}

BOOST_AUTO_TEST_CASE(the_hosts_own_allocator_is_put_back) {
  static int allocations = 0;
  static const bp_allocator counting{sizeof(bp_allocator), nullptr,
                                     [](void*, std::size_t bytes, bp_dtype) {
                                       ++allocations;
                                       return std::aligned_alloc(64, (bytes / 64 + 1) * 64);
                                     },
                                     [](void*, void* data, std::size_t) { std::free(data); }};
  bp::api().set_allocator(&counting);
  const gc::Result result = check_at(bp::tensor({0.3}), rectified);
  const int before = allocations;
  bp::empty({1000});
  bp::api().set_allocator(nullptr);
  BOOST_TEST(passes(result));
  BOOST_TEST(allocations == before + 1);
  check_at(bp::tensor({0.3}), rectified);
  BOOST_TEST(bp::api().allocator() == nullptr);
}

BOOST_AUTO_TEST_CASE(an_operator_that_opts_out_of_contract_checks_is_checked_and_the_option_is_put_back) {
  for (const int64_t option : {1, 0}) {
    bp::api().set_option(BP_OPTION_CHECK_ALL_CALLS, option);
    const gc::Result result =
        check_at(bp::tensor({0.3}), [](const bp::Tensor& x) { return LeavesRoundingChanged::apply(x); });
    std::fesetround(FE_TONEAREST);
    BOOST_TEST(fails_as(result, "error"));
    BOOST_TEST(bp::api().option(BP_OPTION_CHECK_ALL_CALLS) == option);
  }
}

BOOST_AUTO_TEST_CASE(a_backwards_error_is_judged_by_its_kind_and_not_by_its_words) {
  using enum bp::ErrorKind;
  const bp::Tensor x = bp::tensor({0.3});
  BOOST_TEST(fails_as(check_at(x, failing_backward(stale_saved_tensor, "no")), "mutation"));
  BOOST_TEST(fails_as(check_at(x, failing_backward(refused_input, "x has been overwritten since")), "error"));

  const auto with_second_backward = [&](const Formula& identity) {
    return check_rule(x, rectified, [&](auto&, auto& grad) { return identity(grad); });
  };
  const gc::Result first_order = with_second_backward(failing_backward(first_order_only, "no"));
  BOOST_TEST(passes(first_order));
  BOOST_TEST(first_order.order == 1);
  BOOST_TEST(fails_as(with_second_backward(failing_backward(refused_input, "it is first-order only")), "error"));
}

BOOST_AUTO_TEST_CASE(running_out_of_memory_is_undecided_even_after_the_first_call) {
  int calls = 0;
  const Formula fails_later = [&](const bp::Tensor& x) {
    if (++calls == 12) throw std::bad_alloc();
    return x * x;
  };
  for (const Formula& function : {fails_later, failing_backward(bp::ErrorKind::out_of_memory, "no")}) {
    const gc::Result result = check_at(bp::tensor({0.3}), function);
    BOOST_TEST((result.verdict == gc::Verdict::undecided));
    BOOST_TEST(result.notes.at(0).find("ran out of memory") != std::string::npos);
  }
}

BOOST_AUTO_TEST_CASE(an_interrupt_reaches_the_caller_and_leaves_the_process_as_it_was) {
  const auto is_interrupt = [](const bp::Error& error) { return error.kind() == bp::ErrorKind::interrupted; };
  const Formula in_forward = [](const bp::Tensor&) -> bp::Tensor { bp::fail(bp::ErrorKind::interrupted, "stop"); };
  for (const Formula& function : {in_forward, failing_backward(bp::ErrorKind::interrupted, "stop")}) {
    BOOST_CHECK_EXCEPTION(check_at(bp::tensor({0.3}), function), bp::Error, is_interrupt);
    BOOST_TEST(bp::api().allocator() == nullptr);
    BOOST_TEST(bp::api().option(BP_OPTION_CHECK_ALL_CALLS) == 0);
  }
}

BOOST_AUTO_TEST_CASE(the_example_that_explains_the_ladder_holds) {
  const auto with_slope = [](double slope) {
    return gc::check([](std::span<const double> x) { return std::exp(x[0]); },
                     [&](std::span<const double> x, std::span<double> out) { out[0] = slope * std::exp(x[0] - 1); },
                     std::vector{1.0});
  };
  BOOST_TEST(passes(with_slope(2.7182819)));
  const gc::Result wrong = with_slope(2.718283);
  BOOST_REQUIRE(fails_as(wrong, "mismatch"));
  BOOST_TEST(wrong.findings[0].entry->error < 1e-9);
}

BOOST_AUTO_TEST_SUITE_END()
