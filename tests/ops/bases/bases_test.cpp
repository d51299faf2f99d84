// The operators of formulas.cpp, against the same functions made of standard operators.
#include <limits>
#include <optional>

#include "support/expect.hpp"

namespace {

using bp::Tensor;

/// The gradient of sum(y * weights), by the fused backward or by the differentiable one.
Tensor gradient_of(const Tensor& y, const Tensor& x, bool create_graph) {
  const Tensor weights = bp::reshape(1 + bp::arange(y.numel()) / y.numel(), y.shape()).to(y.dtype());
  return bp::grad(bp::sum(y * weights), x, {.create_graph = create_graph});
}

/// Checks the value and both backwards of `ours` against `composed`, each a function of x.
void check_against(const Tensor& input, const auto& ours, const auto& composed) {
  const Tensor x = input.detach().requires_grad(true);
  const double tolerance = x.dtype() == bp::float32 ? 1e-4 : 1e-11;
  BOOST_TEST(is_close(ours(x), composed(x), tolerance, tolerance));
  const Tensor wanted = gradient_of(composed(x), x, false);
  for (const bool create_graph : {false, true}) {
    BOOST_TEST(is_close(gradient_of(ours(x), x, create_graph), wanted, tolerance, tolerance));
  }
}

}  // namespace

struct WithFormulas {
  WithFormulas() { bp::load(BUILD_DIR "/tests/formulas.toml"); }
};

BOOST_FIXTURE_TEST_SUITE(bases, WithFormulas)

BOOST_AUTO_TEST_CASE(a_reduction_matches_its_definition_in_every_layout) {
  bp::Generator generator(1);
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    const Tensor large = bp::rand({37, 50, 21}, dtype, generator) + 0.1;
    for (const Tensor& input : {bp::rand({2, 3, 5}, dtype, generator) + 0.1, large, bp::permute(large, {2, 0, 1})}) {
      for (const bp::Shape& dim : {bp::Shape{0}, bp::Shape{1}, bp::Shape{2}, bp::Shape{2, 0}, bp::Shape{0, 1, 2}}) {
        const auto check = [&](const auto& composed, const char* name, auto... settings) {
          BOOST_TEST_CONTEXT(name << " of " << dtype << input.shape() << " over " << dim) {
            check_against(
                input, [&](const Tensor& x) { return bp::call(name, x, settings..., dim); }, composed);
          }
        };
        check([&](const Tensor& x) { return bp::sum(x * x, dim); }, "sum_of_squares");
        check([&](const Tensor& x) { return -2 * bp::sum(x, dim); }, "scaled_sum", -2.0);
        check([&](const Tensor& x) { return bp::sqrt(bp::mean(x * x, dim) + 0.1); }, "softened_rms", 0.1);
        check([&](const Tensor& x) { return bp::amax(bp::log(x), dim); }, "max_log");
        check([&](const Tensor& x) { return bp::amax(bp::exp(x), dim); }, "max_exp");
        check([&](const Tensor& x) { return bp::exp(2 * bp::amin(x, dim)); }, "exp_of_min", 2.0);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(terms_of_float32_do_not_overflow_before_the_finish) {
  const Tensor x = bp::full({100}, 1e30, bp::float32);
  BOOST_TEST(is_close(bp::call("softened_rms", x), bp::scalar(1e30, bp::float32), 1e-6));
}

BOOST_AUTO_TEST_CASE(a_reduction_that_declares_integers_keeps_them_exact) {
  constexpr int64_t large = (int64_t{1} << 30) + 1;
  const Tensor total = bp::call("sum_of_squares", bp::full({3}, large, bp::int64));
  BOOST_TEST(total.dtype() == bp::int64);
  BOOST_TEST(total.item<int64_t>() == 3 * large * large);
}

BOOST_AUTO_TEST_CASE(ties_share_the_gradient_and_the_others_get_zero_even_where_the_formula_is_not_finite) {
  const Tensor x = leaf({0.0, 4.0, 1.0, 4.0});
  for (const bool create_graph : {false, true}) {
    BOOST_TEST(is_close(gradient_of(bp::call("max_log", x), x, create_graph), {0.0, 0.125, 0.0, 0.125}));
  }
}

BOOST_AUTO_TEST_CASE(over_no_elements_a_sum_is_zero_a_mean_is_nan_and_a_maximum_is_refused) {
  const Tensor x = bp::zeros({2, 0}, bp::float64);
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  BOOST_TEST(is_close(bp::call("sum_of_squares", x, bp::Shape{1}), {0.0, 0.0}));
  BOOST_TEST(is_close(bp::call("softened_rms", x, 0.5, bp::Shape{1}), {nan, nan}));
  CHECK_FAILS(bp::call("max_log", x, bp::Shape{1}), "max_log", "size 0");
}

BOOST_AUTO_TEST_CASE(a_binary_operator_passes_its_setting_to_every_formula) {
  const Tensor row = bp::arange(300).to(bp::float64) / 100;
  const Tensor column = bp::tensor({{1.0}, {-2.0}, {0.5}}).to(bp::float64);
  const auto blend = [](const Tensor& a, const Tensor& b) { return bp::call("blend", a, b, 3.0); };
  const auto composed = [](const Tensor& a, const Tensor& b) { return a * b + 3 * b * b; };
  check_against(
      row, [&](const Tensor& a) { return blend(a, column); }, [&](const Tensor& a) { return composed(a, column); });
  check_against(
      column, [&](const Tensor& b) { return blend(row, b); }, [&](const Tensor& b) { return composed(row, b); });
}

BOOST_AUTO_TEST_CASE(check_refuses_a_setting_before_any_formula_runs) {
  const Tensor x = leaf({1.0});
  CHECK_FAILS(bp::call("blend", x, x, -1.0), "blend", "must not be negative");
  CHECK_FAILS(bp::call("softened_rms", x, 0.0), "softened_rms", "must be positive");
}

BOOST_AUTO_TEST_CASE(the_listed_functions_mean_the_same_on_packs_and_on_tensors) {
  const Tensor x = ((bp::arange(19).to(bp::float64) + 1) / 20).requires_grad(true);
  const Tensor y = bp::call("every_function", x);
  const Tensor on_tensors = gradient_of(y, x, true);
  BOOST_TEST(is_close(gradient_of(y, x, false), on_tensors));
  BOOST_TEST(bp::all(bp::isfinite(on_tensors)).item<bool>());
}

BOOST_AUTO_TEST_SUITE_END()
