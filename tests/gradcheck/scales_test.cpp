// `check` on inputs whose scales differ widely. Every function here is a sum of terms in u = x / scale, so each slope
// can be resolved by a step of that input's own scale.
#include <backplane/gradcheck.hpp>
#include <cmath>

#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

BOOST_AUTO_TEST_SUITE(gradcheck_scales)

namespace {

using Numbers = std::vector<double>;

struct Term {
  double (*value)(double u);
  double (*slope)(double u);
};

constexpr Term log_term{[](double u) { return std::log(u); }, [](double u) { return 1 / u; }};
constexpr Term square_term{[](double u) { return u * u; }, [](double u) { return 2 * u; }};
constexpr Term sine_term{[](double u) { return std::sin(u); }, [](double u) { return std::cos(u); }};
constexpr Term atan_term{[](double u) { return std::atan(u); }, [](double u) { return 1 / (1 + u * u); }};
constexpr std::array all_terms{log_term, square_term, sine_term, atan_term};
constexpr std::array all_scales{1e-300, 1e-150, 1e-40, 1e-18, 1e-9, 1e9, 1e18, 1e40, 1e150, 1e300};

struct TermSum {
  std::vector<Term> terms;
  Numbers scales;
  Numbers x;

  /// With one slope multiplied by `factor`.
  gc::Result check(std::size_t spoiled = 0, double factor = 1) const {
    const auto value = [&](std::span<const double> at) {
      double total = 0;
      for (std::size_t i = 0; i < at.size(); ++i) total += terms[i].value(at[i] / scales[i]);
      return total;
    };
    const auto gradient = [&](std::span<const double> at, std::span<double> slopes) {
      for (std::size_t i = 0; i < at.size(); ++i) slopes[i] = terms[i].slope(at[i] / scales[i]) / scales[i];
      slopes[spoiled] *= factor;
    };
    return gc::check(value, gradient, x);
  }
};

/// Each term is at a u between 0.5 and 1.2, where no slope is small.
TermSum term_sum(const Numbers& scales) {
  TermSum sum{.terms = {}, .scales = scales, .x = {}};
  bp::Generator random(scales.size());
  for (std::size_t i = 0; i < scales.size(); ++i) {
    sum.terms.push_back(all_terms[i % all_terms.size()]);
    sum.x.push_back(scales[i] * (0.5 + 0.7 * random.uniform()));
  }
  return sum;
}

void expect_resolved(const gc::Result& result) {
  BOOST_TEST(result.passed(), result);
  BOOST_TEST(result.unjudged == 0, result);
}

void expect_fault_at(const gc::Result& result, std::size_t element) {
  const bool found = result.verdict == gc::Verdict::fail && result.findings.at(0).entry &&
                     std::cmp_equal(result.findings[0].entry->input_element, element);
  BOOST_TEST(found, "element " << element << " is wrong: " << result);
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_flipped_slope_of_a_huge_input_is_found_beside_an_ordinary_one) {
  const TermSum sum{{square_term, log_term}, {1, 1e18}, {1.5, 4e18}};
  expect_resolved(sum.check());
  expect_fault_at(sum.check(1, -1), 1);
}

BOOST_AUTO_TEST_CASE(a_missing_slope_of_a_tiny_input_is_found_beside_an_ordinary_one) {
  const TermSum sum{{log_term, square_term}, {1, 1}, {1e-27, 3}};
  expect_resolved(sum.check());
  expect_fault_at(sum.check(0, 0), 0);
}

BOOST_AUTO_TEST_CASE(each_slope_is_judged_at_any_scale) {
  for (const double scale : all_scales) {
    const TermSum sum = term_sum({scale, scale, scale, scale, 1, 1 / scale});
    BOOST_TEST_CONTEXT("scale " << scale) {
      expect_resolved(sum.check());
      for (std::size_t i = 0; i < sum.x.size(); ++i) {
        for (const double factor : {-1.0, 0.0, 1.001}) expect_fault_at(sum.check(i, factor), i);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(one_input_of_another_scale_is_judged_among_hundreds) {
  for (const double scale : all_scales) {
    for (const std::size_t odd : {0, 201, 398}) {
      Numbers scales(400, 1);
      scales[odd] = scale;
      const TermSum sum = term_sum(scales);
      BOOST_TEST_CONTEXT("scale " << scale << " at " << odd) {
        expect_resolved(sum.check());
        expect_fault_at(sum.check(odd, -1), odd);
        expect_fault_at(sum.check(7, 0), 7);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(hundreds_of_inputs_may_each_have_a_scale_of_their_own) {
  Numbers scales;
  for (int exponent = -300; exponent <= 300; exponent += 2) scales.push_back(std::pow(10.0, exponent));
  const TermSum sum = term_sum(scales);
  expect_resolved(sum.check());
  for (const std::size_t i : {0, 75, 150, 226, 300}) {
    for (const double factor : {-1.0, 0.0, 2.0}) expect_fault_at(sum.check(i, factor), i);
  }
}

BOOST_AUTO_TEST_CASE(a_tiny_input_of_a_function_of_ordinary_scale_is_still_judged) {
  for (const double tiny : {1e-300, 1e-40, 1e-18}) {
    const TermSum sum{{sine_term, square_term}, {1, 1}, {tiny, 3}};
    expect_resolved(sum.check());
    expect_fault_at(sum.check(0, 2), 0);
  }
}

BOOST_AUTO_TEST_CASE(a_slope_that_no_step_can_resolve_is_counted) {
  // Neighbouring doubles near 1e30 are many periods of the sine apart.
  const gc::Result result = TermSum{{square_term, sine_term}, {1, 1}, {1.5, 1e30}}.check();
  BOOST_TEST((result.verdict == gc::Verdict::undecided), result);
  BOOST_TEST(result.unjudged > 0, result);
}

BOOST_AUTO_TEST_SUITE_END()
