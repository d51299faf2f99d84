#include "ad/support.hpp"
#include "support/expect.hpp"

namespace backplane::ad::testing {
namespace {

constexpr auto polar = [](auto x, auto y) {
  y[0] = x[0] * cos(x[1]);
  y[1] = x[0] * sin(x[1]);
  if (y.size() > 2) y[2] = 7;
};

BOOST_AUTO_TEST_CASE(a_jacobian_is_the_same_by_rows_by_columns_and_by_dual_numbers) {
  const double c = std::cos(0.5);
  const double s = std::sin(0.5);
  for (const std::size_t rows : {2, 3}) {
    const Vector wanted{c, -2 * s, s, 2 * c, 0, 0};
    Vector y(rows);
    Vector matrix(2 * rows, -1);
    jacobian(polar, Vector{2, 0.5}, y, matrix);
    expect_close(matrix, std::span(wanted).first(2 * rows));
    BOOST_TEST(y.back() == (rows == 2 ? 2 * s : 7));

    std::ranges::fill(matrix, -1);
    jacobian(polar, std::array{2.0, 0.5}, y, matrix);
    expect_close(matrix, std::span(wanted).first(2 * rows));
  }
  Vector y(2);
  Vector product(2);
  ad::jvp(polar, Vector{2, 0.5}, Vector{1, 3}, y, product);
  expect_close(product, Vector{c - 6 * s, s + 6 * c});
  ad::vjp(polar, Vector{2, 0.5}, Vector{1, 3}, y, product);
  expect_close(product, Vector{c + 3 * s, -2 * s + 6 * c});
  expect_close(y, Vector{2 * c, 2 * s});
}

BOOST_AUTO_TEST_CASE(a_function_of_real_alone_gets_a_tape_for_static_sizes_too) {
  const std::function<Real(std::span<const Real>)> f = [](auto x) { return x[0] * x[1]; };
  std::array<double, 2> slopes{};
  BOOST_TEST(gradient(f, std::array{2.0, 3.0}, slopes) == 6);
  expect_close(slopes, Vector{3, 2});
}

BOOST_AUTO_TEST_CASE(constants_inputs_and_empty_arguments_have_their_gradients) {
  expect_close(reverse_gradient([](auto /*x*/) { return 4.0; }, {1, 2}), Vector{0, 0});
  expect_close(reverse_gradient([](auto x) { return x[1]; }, {1, 2}), Vector{0, 1});
  BOOST_TEST(reverse_gradient([](auto /*x*/) { return 4.0; }, {}).empty());
}

BOOST_AUTO_TEST_CASE(a_result_of_the_wrong_size_is_refused_by_name) {
  const auto f = [](auto x) { return x[0]; };
  Vector two(2);
  Vector three(3);
  CHECK_FAILS(gradient(f, two, three), "ad::gradient", "has 3 elements, but needs 2");
  CHECK_FAILS(jacobian(polar, two, two, three), "ad::jacobian", "the matrix", "needs 4");
  CHECK_FAILS(ad::hvp(f, two, three, two), "ad::hvp", "the direction");
  CHECK_FAILS(hessian(f, two, three), "ad::hessian", "needs 4");
}

/// The derivative of a function of one number, in reverse mode.
template <class Function, class T>
T reverse(const Function& f, const T& x) {
  std::vector<T> slope(1);
  gradient([&](auto at) { return f(at[0]); }, std::vector{x}, slope);
  return slope[0];
}

BOOST_AUTO_TEST_CASE(an_inner_derivative_does_not_see_the_outer_perturbation) {
  // d/dx (x * d/dy (x + y)) is 1. Confusing the two gives 2.
  const auto over_forward = [](auto x) { return x * derivative([&](auto y) { return x + y; }, x); };
  const auto over_reverse = [](auto x) { return x * reverse([&](auto y) { return x + y; }, x); };
  BOOST_TEST(derivative(over_forward, 1.0) == 1);
  BOOST_TEST(derivative(over_reverse, 1.0) == 1);
  BOOST_TEST(reverse(over_forward, 1.0) == 1);
  BOOST_TEST(reverse(over_reverse, 1.0) == 1);
}

BOOST_AUTO_TEST_CASE(derivatives_nest_four_deep_and_capture_every_level) {
  // The mixed derivative by a, b, c and d of sin(a b c d), all at x.
  const auto third = [](auto a) {
    return derivative(
        [&](auto b) {
          return reverse([&](auto c) { return reverse([&](auto d) { return sin(a * b * c * d); }, decltype(c)(0.9)); },
                         decltype(b)(0.9));
        },
        decltype(a)(0.9));
  };
  const double p = std::pow(0.9, 4);
  expect_close(Vector{reverse(third, 0.9)}, Vector{(1 - 6 * p * p) * std::cos(p) + (p * p * p - 7 * p) * std::sin(p)});
}

BOOST_AUTO_TEST_CASE(an_inner_derivative_in_double_may_not_use_an_outer_number) {
  const auto apart = [](auto x) { return x * reverse([](auto y) { return y * y; }, 3.0) * x; };
  BOOST_TEST(reverse(apart, 2.0) == 24);
  const auto mixed = [](auto x) { return x * reverse([&](auto y) { return x * y; }, 3.0); };
  CHECK_FAILS(reverse(mixed, 2.0), "encloses this one");
}

template <class T>
T kept = 0;

BOOST_AUTO_TEST_CASE(a_dual_number_of_an_earlier_call_is_an_error) {
  const auto f = []<class T>(std::span<const T> x) { return x[0] * x[1] + std::exchange(kept<T>, x[0] * x[0]); };
  std::array<double, 2> slopes{};
  gradient(f, std::array{3.0, 4.0}, slopes);
  expect_close(slopes, Vector{4, 3});
  CHECK_FAILS(gradient(f, std::array{3.0, 4.0}, slopes), "another call of the function");
}

BOOST_AUTO_TEST_CASE(the_upstream_gradient_may_share_memory_with_the_values) {
  Vector both{1};
  Vector product(2);
  ad::vjp([](auto x, auto y) { y[0] = x[0] * x[1]; }, Vector{3, 4}, both, both, product);
  expect_close(product, Vector{4, 3});
}

template <class T>
T rosenbrock(std::span<const T> x) {
  T sum = 0;
  for (std::size_t i = 0; i + 1 < x.size(); ++i) sum += 100 * pow(x[i + 1] - x[i] * x[i], 2) + pow(1 - x[i], 2);
  return sum;
}

BOOST_AUTO_TEST_CASE(lbfgs_takes_scalar_code) {
  const Vector start{-1.2, 1, 0.5};
  const auto typed = lbfgs([]<class T>(std::span<const T> x) { return rosenbrock(x); }, start);
  BOOST_TEST(typed.converged());
  expect_close(typed.point, Vector{1, 1, 1}, 1e-7);
  BOOST_TEST(lbfgs([](auto x) { return rosenbrock(x); }, std::span(start)).point == typed.point);
  // A function that can take tensors still gets them.
  const auto on_tensors = [](auto x) { return bp::square(x[0] - 2); };
  expect_close(lbfgs(on_tensors, Vector{0}).point, Vector{2}, 1e-7);
}

BOOST_AUTO_TEST_CASE(gradcheck_finds_a_derivative_that_scalar_code_drops) {
  const auto dropping = [](auto x) { return x[0] * ad::value(x[1]); };
  BOOST_TEST((gradcheck::check(dropping, Vector{1, 2}).verdict == gradcheck::Verdict::fail));
  const gradcheck::Result right =
      gradcheck::search([](auto x) { return rosenbrock(x); }, Vector{0.3, 2}, {.effort = gradcheck::Effort::quick});
  BOOST_TEST(right.passed(), right);
}

}  // namespace
}  // namespace backplane::ad::testing
