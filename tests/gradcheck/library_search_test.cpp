#include <backplane/gradcheck.hpp>
#include <cmath>
#include <set>

#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

BOOST_AUTO_TEST_SUITE(gradcheck_library_search)

namespace {

using Inputs = std::vector<bp::Tensor>;
using Gradients = std::span<const std::span<double>>;
using Doubles = std::span<const double>;

bp::testing::Verdict has_verdict(const gc::Result& result, gc::Verdict wanted) {
  bp::testing::Verdict verdict(result.verdict == wanted);
  verdict.message() << result;
  return verdict;
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

gc::Options quick(gc::Options options = {}) {
  options.effort = gc::Effort::quick;
  return options;
}

gc::VjpFunction elementwise(const std::function<double(double)>& value, const std::function<double(double)>& slope) {
  return {[=](gc::Arrays x) {
            std::vector<double> y(x[0].size());
            std::ranges::transform(x[0], y.begin(), value);
            return y;
          },
          [=](gc::Arrays x, Doubles upstream, Gradients gradients) {
            for (std::size_t i = 0; i < upstream.size(); ++i) gradients[0][i] = upstream[i] * slope(x[0][i]);
          }};
}

gc::VjpFunction sine_times(double factor) {
  return elementwise([](double x) { return std::sin(x); }, [=](double x) { return factor * std::cos(x); });
}

/// y = (a0 b0 + a1, a1 b0), and then whatever `spoil` does to the Jacobians.
gc::JacobianFunction residuals(const std::function<void(double**)>& spoil = {}) {
  return {2, [=](const double* const* x, double* y, double** jacobians) {
            const double* a = x[0];
            const double b = x[1][0];
            y[0] = a[0] * b + a[1];
            y[1] = a[1] * b;
            if (jacobians == nullptr) return true;
            if (jacobians[0] != nullptr) std::ranges::copy(std::array{b, 1.0, 0.0, b}, jacobians[0]);
            if (jacobians[1] != nullptr) std::ranges::copy(std::array{a[0], a[1]}, jacobians[1]);
            if (spoil) spoil(jacobians);
            return true;
          }};
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_search_finds_what_the_example_alone_does_not_show) {
  const auto clipped = elementwise([](double x) { return x * x; }, [](double x) { return 2 * std::min(x, 3.0); });
  BOOST_TEST(has_verdict(gc::check(clipped, {{0.5, 1.5}}), gc::Verdict::pass));
  const gc::Result result = gc::search(clipped, {{0.5, 1.5}});
  BOOST_REQUIRE(has_verdict(result, gc::Verdict::fail));
  const gc::Finding& finding = result.findings.at(0);
  BOOST_TEST(finding.inputs.at(0).to_vector().at(finding.entry->input_element) > 3);
  BOOST_TEST(finding.what_to_look_for.starts_with("Look for "));
  BOOST_TEST(result.largest_size == 2);
}

BOOST_AUTO_TEST_CASE(a_hinted_shape_lets_sizes_grow_and_a_failure_shrink) {
  gc::VjpFunction function = sine_times(1);
  function.vjp = [right = function.vjp](gc::Arrays x, Doubles upstream, Gradients gradients) {
    right(x, upstream, gradients);
    if (x[0].size() > 8) gradients[0][8] = 0;
  };
  BOOST_TEST(has_verdict(gc::search(function, {{0.5, 1.5}}, quick()), gc::Verdict::pass));
  const gc::Result result = gc::search(function, {{0.5, 1.5}}, quick({.hints = {{.args = {{"0", {.shape = "n"}}}}}}));
  BOOST_REQUIRE(has_verdict(result, gc::Verdict::fail));
  BOOST_TEST(result.findings[0].inputs.at(0).numel() == 9);
}

BOOST_AUTO_TEST_CASE(integers_and_unchosen_inputs_stay_as_given_unless_hinted) {
  std::set<double> seen_indices;
  std::set<double> seen_weights;
  const auto function = [&](const Inputs& in) {
    seen_indices.insert(in[1].item());
    seen_weights.insert(in[2].item());
    return bp::sin(in[0]) * in[1] * in[2].detach();
  };
  const Inputs example{bp::tensor({0.3, 0.7}).requires_grad(true), bp::scalar(3, bp::int64), bp::scalar(0.5)};
  BOOST_TEST(has_verdict(gc::search(function, example, quick()), gc::Verdict::pass));
  BOOST_TEST((seen_indices == std::set{3.0} && seen_weights == std::set{0.5}));
  const gc::Hint hint{.args = {{"input1", {.range = {1, 5}}}, {"input2", {.values = {0.5, 2}}}}};
  BOOST_TEST(
      has_verdict(gc::search(function, example, {.hints = {hint}, .effort = gc::Effort::deep}), gc::Verdict::pass));
  BOOST_TEST(bp::message(std::vector(seen_indices.begin(), seen_indices.end())) == "[1, 2, 3, 4]");
  BOOST_TEST(bp::message(std::vector(seen_weights.begin(), seen_weights.end())) == "[0.5, 2]");
}

BOOST_AUTO_TEST_CASE(each_input_keeps_the_dtype_of_the_example) {
  for (const bp::DType second : {bp::float32, bp::float64}) {
    bool kept = true;
    const auto function = [&](const Inputs& in) {
      kept = kept && in[0].dtype() == bp::float32 && in[1].dtype() == second;
      return bp::sin(in[0]) * in[1];
    };
    const Inputs example{bp::tensor({0.3, 0.7}).to(bp::float32), bp::tensor({2.0, 1.5}).to(second)};
    BOOST_TEST(has_verdict(gc::search(function, example, quick()), gc::Verdict::pass));
    BOOST_TEST(kept);
  }
}

BOOST_AUTO_TEST_CASE(an_operator_is_searched_with_its_settings_whether_registered_or_not) {
  const bp::OwnedOperator scaled = bp::make_operator(
      "scaled(Tensor x, float by=1.0) -> Tensor",
      [](bp::Context& /*ctx*/, const bp::Tensor& x, double by) { return x * by; },
      [](const bp::Context& /*ctx*/, const bp::Tensor& grad, double /*by*/) { return grad.clone(); });
  BOOST_TEST(has_verdict(gc::search(scaled, {bp::tensor({0.3, 0.7}), 1.0}, quick()), gc::Verdict::pass));
  const gc::Hint hint{.args = {{"x", {.shape = "n"}}}, .settings = {{"by", {1, 3.0}}}};
  const gc::Result result = gc::search(scaled, {}, quick({.hints = {hint}}));
  BOOST_REQUIRE(has_verdict(result, gc::Verdict::fail));
  BOOST_TEST(contains(result.findings[0].saved_case, R"("by":3.0)"));
  BOOST_TEST(has_verdict(gc::search(bp::Operator("tanh"), Inputs{bp::tensor({0.3})}, quick()), gc::Verdict::pass));
}

BOOST_AUTO_TEST_CASE(a_generator_keeps_every_step_on_its_set) {
  const auto length = [](const Inputs& in) { return bp::sqrt(bp::sum(in[0] * in[0])); };
  const auto on_sphere = [&](const Inputs& in) {
    bp::require(std::abs(length(in).item() - 1) < 1e-9, "it must be a unit vector");
    return bp::sin(in[0]);
  };
  const Inputs example{bp::tensor({0.6, 0.8})};
  const bp::OwnedOperator unit = gc::as_operator([&](const Inputs& in) { return Inputs{in[0] / length(in)}; }, example);
  BOOST_TEST(has_verdict(gc::search(on_sphere, example, quick({.hints = {{.generator = unit}}})), gc::Verdict::pass));
}

BOOST_AUTO_TEST_CASE(a_value_and_its_gradient_are_searched_within_a_range_for_each_element) {
  bool stayed_inside = true;
  const auto value = [&](Doubles x) {
    stayed_inside = stayed_inside && x[0] > 0 && x[1] < 1;
    return std::log(x[0]) * std::sqrt(1 - x[1]);
  };
  for (const double sign : {1, -1}) {
    const auto gradient = [&](Doubles x, std::span<double> slopes) {
      slopes[0] = std::sqrt(1 - x[1]) / x[0];
      slopes[1] = -sign * std::log(x[0]) / (2 * std::sqrt(1 - x[1]));
    };
    const gc::Result result =
        gc::search(value, gradient, std::vector{2.0, 0.5}, quick({.ranges = {{.low = 0}, {.high = 1}}}));
    BOOST_TEST(has_verdict(result, sign > 0 ? gc::Verdict::pass : gc::Verdict::fail));
  }
  BOOST_TEST(stayed_inside);
}

BOOST_AUTO_TEST_CASE(a_dense_jacobian_is_read_by_rows_and_blocks) {
  const std::vector<std::vector<double>> x{{0.5, -1.5}, {2.5}};
  BOOST_TEST(has_verdict(gc::check(residuals(), x), gc::Verdict::pass));
  BOOST_TEST(has_verdict(gc::search(residuals(), x, quick()), gc::Verdict::pass));
  const auto transposed = residuals([](double** jacobians) {
    if (jacobians[0] != nullptr) std::swap(jacobians[0][1], jacobians[0][2]);
  });
  for (const gc::Result& result : {gc::check(transposed, x), gc::search(transposed, x, quick())}) {
    BOOST_REQUIRE(has_verdict(result, gc::Verdict::fail));
    BOOST_TEST(result.findings.size() == 1U);
    BOOST_TEST(result.findings[0].subject == "gradient of x0");
  }
}

BOOST_AUTO_TEST_CASE(a_jacobian_that_holds_only_at_one_value_is_checked_there) {
  // Rotates the angle x by delta. Only the derivative by delta at 0 is given.
  for (const double sign : {1, -1}) {
    const auto plus = [&](const double* const* x, double* y, double** jacobians) {
      y[0] = std::sin(x[0][0] + x[1][0]);
      if (jacobians != nullptr && jacobians[1] != nullptr)
        jacobians[1][0] = std::cos(x[0][0]) * (x[0][0] > 2 ? sign : 1);
      return true;
    };
    const gc::Hint hint{.args = {{"x0", {.constant = true}}, {"x1", {.at = 0}}}};
    const gc::Result result = gc::search(gc::JacobianFunction{1, plus}, {{0.5}, {0}}, {.hints = {hint}});
    BOOST_TEST(has_verdict(result, sign > 0 ? gc::Verdict::pass : gc::Verdict::fail));
  }
}

BOOST_AUTO_TEST_CASE(a_jacobian_that_is_unwritten_or_refused_or_changes_the_outputs_fails) {
  const auto with = [](const std::function<bool(double*, double*)>& jacobian) {
    const auto evaluate = [&](const double* const* x, double* y, double** jacobians) {
      y[0] = 3 * x[0][0];
      return jacobians == nullptr || jacobian(y, jacobians[0]);
    };
    return gc::check(gc::JacobianFunction{1, evaluate}, {{0.5}}).findings.at(0);
  };
  BOOST_TEST(with([](double*, double*) { return true; }).kind == "unwritten");
  BOOST_TEST(contains(with([](double*, double*) { return false; }).message, "returns false"));
  BOOST_TEST(
      contains(with([](double* y, double* slope) { return (*y = *slope = 3) > 0; }).message, "1.5 when they are not"));
  const gc::Result refused = gc::check(gc::JacobianFunction{1, [](auto...) { return false; }}, {{0.5}});
  BOOST_TEST(has_verdict(refused, gc::Verdict::undecided));
  BOOST_TEST(refused.dropped == 1);
}

BOOST_AUTO_TEST_CASE(one_point_gives_every_distinct_fault) {
  const auto both = residuals([](double** jacobians) {
    for (const int block : {0, 1}) {
      if (jacobians[block] != nullptr) jacobians[block][0] *= 2;
    }
  });
  BOOST_TEST(gc::check(both, {{0.5, -1.5}, {2.5}}).findings.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_harmless_error_is_a_warning_and_fails_only_if_strict) {
  const auto softplus = [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); };
  const auto function = elementwise(softplus, [&](double x) { return 1 - std::exp(-softplus(x)); });
  const gc::Result lenient = gc::search(function, {{0.5, -1.0}});
  BOOST_TEST(has_verdict(lenient, gc::Verdict::pass));
  BOOST_TEST(lenient.warnings.at(0).is_warning);
  BOOST_TEST(contains(to_string(lenient), "Warning: "));
  const gc::Result strict = gc::search(function, {{0.5, -1.0}}, {.strict = true});
  BOOST_TEST(has_verdict(strict, gc::Verdict::fail));
  BOOST_TEST(strict.findings.at(0).message == lenient.warnings.at(0).message);
}

BOOST_AUTO_TEST_CASE(a_stated_precision_or_tolerance_is_allowed_for) {
  const gc::VjpFunction rough = sine_times(1 + 1e-5);
  BOOST_TEST(has_verdict(gc::check(rough, {{0.5}}), gc::Verdict::fail));
  BOOST_TEST(has_verdict(gc::check(rough, {{0.5}}, {.precision = gc::NumberFormat::float32}), gc::Verdict::pass));
  const gc::Options accepting = quick({.accept = {.looser_tolerance = "a fast cosine", .rtol = 1e-4}});
  for (const gc::Result& result : {gc::check(rough, {{0.5}}, accepting), gc::search(rough, {{0.5}}, accepting)}) {
    BOOST_TEST(has_verdict(result, gc::Verdict::pass));
    BOOST_TEST(contains(to_string(result), "a fast cosine"));
  }
}

BOOST_AUTO_TEST_CASE(a_guard_can_be_turned_off) {
  const auto leaking = [](const Inputs& in) {
    static Inputs kept;
    kept.push_back(in[0].detach().clone());
    return in[0] * 2;
  };
  BOOST_TEST(gc::check(leaking, {bp::tensor({0.3})}).findings.at(0).kind == "leak");
  BOOST_TEST(has_verdict(gc::check(leaking, {bp::tensor({0.3})}, {.guards = {.leaks = false}}), gc::Verdict::pass));
}

BOOST_AUTO_TEST_CASE(a_random_function_is_pinned_and_the_hosts_stream_is_put_back) {
  bp::manual_seed(5);
  const double next = bp::rand({1}).item();
  bp::manual_seed(5);
  const auto noisy = [](const Inputs& in) { return in[0] * bp::rand(in[0].shape(), bp::float64); };
  BOOST_TEST(has_verdict(gc::search(noisy, {bp::tensor({0.3, 0.7})}, quick()), gc::Verdict::pass));
  BOOST_TEST(bp::rand({1}).item() == next);

  bp::Generator own(1);
  const auto own_noise = [&](const Inputs& in) { return in[0] * own.uniform(); };
  BOOST_TEST(has_verdict(gc::check(own_noise, {bp::tensor({0.3})}), gc::Verdict::undecided));
  const gc::Options pinned{.set_seed = [&](uint64_t seed) { own = bp::Generator(seed); }};
  BOOST_TEST(has_verdict(gc::check(own_noise, {bp::tensor({0.3})}, pinned), gc::Verdict::pass));
}

BOOST_AUTO_TEST_CASE(callbacks_get_the_progress_and_each_finding_twice) {
  std::vector<double> fractions;
  std::vector<std::pair<std::string, bool>> seen;
  gc::Options options = quick();
  options.on_progress = [&](double fraction) { fractions.push_back(fraction); };
  options.on_finding = [&](const gc::Finding& finding, bool is_explained) {
    seen.emplace_back(finding.pattern, is_explained);
  };
  BOOST_TEST(has_verdict(gc::search(sine_times(2), {{0.5, 1.0}}, options), gc::Verdict::fail));
  BOOST_TEST((seen == decltype(seen){{"", false}, {"factor", true}}));
  BOOST_TEST((fractions.size() > 2 && std::ranges::is_sorted(fractions) && fractions.back() == 1));
}

BOOST_AUTO_TEST_CASE(a_stopped_search_keeps_what_it_has_found_and_never_passes) {
  int64_t asked = 0;
  const gc::Result stopped = gc::search(sine_times(1), {{0.5}}, {.should_stop = [&] { return ++asked > 100; }});
  BOOST_TEST(has_verdict(stopped, gc::Verdict::undecided));
  BOOST_TEST(stopped.evaluations == 100);
  BOOST_TEST(contains(stopped.notes.back(), "interrupted"));

  bool found = false;
  const gc::Options until_found{.should_stop = [&] { return found; }, .on_finding = [&](auto&&...) { found = true; }};
  BOOST_TEST(gc::search(sine_times(2), {{0.5}}, until_found).findings.size() == 1U);
  const gc::Options throwing{.on_progress = [](double) { throw std::logic_error("from the host"); }};
  BOOST_CHECK_THROW(gc::search(sine_times(1), {{0.5}}, throwing), std::logic_error);
}

BOOST_AUTO_TEST_CASE(evaluations_are_every_forward_and_a_budget_bounds_them) {
  int64_t calls = 0;
  const auto counting = [&](const Inputs& in) {
    ++calls;
    return bp::sin(in[0]);
  };
  const gc::Result whole = gc::search(counting, {bp::tensor({0.3, 0.7})});
  BOOST_TEST(whole.evaluations == calls);
  BOOST_TEST(gc::search(counting, {bp::tensor({0.3, 0.7})}, {.budget = 100}).evaluations < whole.evaluations / 2);
}

BOOST_AUTO_TEST_CASE(every_report_has_the_findings_and_the_coverage) {
  const std::vector results{gc::search(sine_times(2), {{0.5}}, quick({.seed = 7, .name = "a<b"})),
                            gc::check(sine_times(1), {{0.5}}, {.name = "sine"})};
  const std::string& advice = results[0].findings.at(0).what_to_look_for;
  for (const std::string& report :
       {gc::terminal_report(results), gc::junit_report(results), gc::html_report(results)}) {
    BOOST_TEST((contains(report, advice) && contains(report, "0 dropped, 0 unjudged, largest size 1")), report);
    BOOST_TEST(contains(report, report.starts_with('<') ? "a&lt;b" : "FAIL  a<b"), report);
  }
  const std::string json = gc::json_report(results);
  BOOST_TEST((contains(json, R"("seed": 7)") && contains(json, R"({"name":"sine","verdict":"pass")") &&
              contains(json, advice + '"')),
             json);
  BOOST_TEST(gc::saved_cases(results).starts_with(R"({"op":"a_b","args":{"x0":)"));
}

BOOST_AUTO_TEST_CASE(a_bad_hint_or_example_is_refused_with_its_place) {
  const auto refusal = [](const gc::Options& options) -> std::string {
    try {
      return to_string(gc::search(sine_times(1), {{0.5}}, options));
    } catch (const bp::Error& error) {
      return error.what();
    }
  };
  const auto of_hint = [&](const gc::Hint& hint) { return refusal({.hints = {{}, hint}}); };
  BOOST_TEST(of_hint({.args = {{"x0", {.range = {1, 1}}}}}) ==
             "gradcheck: hints[1].args.x0.range: the range [1, 1] is empty");
  BOOST_TEST(contains(of_hint({.args = {{"x1", {}}}}), R"(did you mean "x0")"));
  BOOST_TEST(contains(of_hint({.settings = {{"x0", {1.0}}}}), "belongs in `args`"));
  BOOST_TEST(contains(of_hint({.examples = {{0.5}}}), "hints[1].examples.0: the example's x0 is not of its type"));
  BOOST_TEST(contains(refusal({.ranges = {{.low = 1}}}), "are not as the hints and the ranges say"));
  BOOST_TEST(contains(refusal({.accept = {.rtol = 0.1}}), "must give a reason"));
}

BOOST_AUTO_TEST_SUITE_END()
