// Scalar functions as operators, and operators in scalar code.
#include "ad/support.hpp"
#include "support/expect.hpp"

namespace backplane::ad::testing {
namespace {

void expect_second_order(Operator op, const std::vector<Tensor>& example) {
  const gradcheck::Result result = gradcheck::search(op, example, {.effort = gradcheck::Effort::quick});
  BOOST_TEST((result.passed() && result.order == 2), result);
}

OwnedOperator blend() {
  return make_elementwise("blend(Tensor a, Tensor b, float weight=0.5, int times=2) -> Tensor",
                          [](auto a, auto b, double weight, int times) { return times * sin(a * b) + weight * a; });
}

BOOST_AUTO_TEST_CASE(an_elementwise_function_broadcasts_and_passes_gradcheck) {
  const Tensor a = leaf({{1.0}, {2.0}});
  const Tensor b = leaf({0.1, 0.2, 0.3});
  BOOST_TEST(is_close(blend()(a, b, 3, 4), 4 * bp::sin(a * b) + 3 * a));
  BOOST_TEST((blend()(a.to(float32), 2).dtype() == float32));
  expect_second_order(blend(), {a, b});
  CHECK_FAILS(blend()(a, b, 1, int64_t{1} << 40), "blend", "does not fit");
}

BOOST_AUTO_TEST_CASE(a_function_of_arrays_returns_a_shape_and_passes_gradcheck) {
  const OwnedOperator scaled_rows = ad::make_operator("scaled_rows(Tensor m, Tensor v) -> Tensor", [](auto m, auto v) {
    require(m.shape().rank() == 2 && m.shape()[0] == std::ssize(v), "needs a row for each of v");
    std::vector result(m.begin(), m.end());
    for (std::size_t i = 0; i < m.size(); ++i) result[i] *= exp(v[i / m.shape()[1]]) * m[0];
    return Array(result, m.shape());
  });
  const Tensor m = leaf({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  const Tensor v = leaf({0.1, -0.2});
  BOOST_TEST(is_close(scaled_rows(m, v), m * bp::exp(bp::unsqueeze(v, 1))));
  expect_second_order(scaled_rows, {m, v});
  CHECK_FAILS(scaled_rows(v, v), "scaled_rows: needs a row");
}

BOOST_AUTO_TEST_CASE(a_scalar_operator_has_its_second_derivatives_in_every_order_of_the_two_modes) {
  const OwnedOperator of_arrays = ad::make_operator("blend(Tensor a, Tensor b) -> Tensor", [](auto a, auto b) {
    return std::array{2 * sin(a[0] * b[0]) + 0.5 * a[0], 2 * sin(a[1] * b[1]) + 0.5 * a[1]};
  });
  const Tensor x = tensor({0.3, -0.8});
  const Tensor v = tensor({1.0, 2.0});
  const auto loss_of = [](auto op) { return [op](const Tensor& at) { return sum(square(op(at, bp::exp(at)))); }; };
  const auto by_tensors = [](const Tensor& a, const Tensor& b) { return 2 * bp::sin(a * b) + 0.5 * a; };
  const auto slope_of = [&](auto f) { return [=](const Tensor& at) { return bp::jvp(f, at, v).tangent; }; };
  const Tensor wanted = grad(slope_of(loss_of(by_tensors)))(x);
  for (const OwnedOperator& op : {blend(), of_arrays}) {
    const auto f = loss_of(op);
    BOOST_TEST(is_close(grad(slope_of(f))(x), wanted));
    BOOST_TEST(is_close(bp::jvp(grad(f), x, v).tangent, wanted));
    BOOST_TEST(is_close(bp::jvp(slope_of(f), x, v).tangent, sum(wanted * v)));
  }
}

BOOST_AUTO_TEST_CASE(a_derivative_beyond_those_that_were_compiled_is_an_error) {
  const Tensor x = leaf(0.5);
  const Tensor first = grad(blend()(x, x), x, {.create_graph = true});
  const Tensor second = grad(first, x, {.create_graph = true});
  CHECK_FAILS_AS(grad(second, x), first_order_only);

  const OwnedOperator cube =
      ad::make_operator("cube(Tensor x) -> Tensor", [](std::span<const Real> at) { return pow(at[0], 3); });
  const Tensor slope = grad(cube(x), x, {.create_graph = true});
  BOOST_TEST(slope.item() == 0.75);
  CHECK_FAILS_AS(grad(slope, x), first_order_only);
}

BOOST_AUTO_TEST_CASE(a_function_that_changes_before_its_backward_is_an_error) {
  double factor = 2;
  const OwnedOperator scale = make_elementwise("scale(Tensor x) -> Tensor", [&](auto x) { return factor * x; });
  const Tensor y = scale(leaf(1.0));
  factor = 3;
  CHECK_FAILS(y.backward(), "scale", "another result");
}

BOOST_AUTO_TEST_CASE(a_signature_that_does_not_fit_the_function_is_refused) {
  const auto f = [](auto x, double scale) { return scale * x; };
  CHECK_FAILS(make_elementwise("f(Tensor x) -> Tensor", f), "has 1 parameters", "takes 2");
  CHECK_FAILS(make_elementwise("f(Tensor x, Tensor scale) -> Tensor", f), "the C++ type of scale");
  CHECK_FAILS(make_elementwise("f(Tensor x, str scale) -> Tensor", f), "scale is none of those");
  CHECK_FAILS(make_elementwise("f(Tensor x, float scale) -> Tensor[]", f), "returns one Tensor");
}

/// The solution of a system of two equations, by an operator or by Cramer's rule.
struct SolvedNorm {
  bool uses_operator;

  template <class T>
  T operator()(std::span<const T> p) const {
    const std::array<T, 4> a{3 + p[0], p[1], 1, 2 * p[0] * p[2]};
    const std::array<T, 2> b{p[2], sin(p[1])};
    if (uses_operator) {
      const Array<T> x = ad::call("solve", Array(a, {2, 2}), b);
      return hypot(x[0], x[1]) * p[0];
    }
    const T determinant = a[0] * a[3] - a[1] * a[2];
    return hypot((b[0] * a[3] - a[1] * b[1]) / determinant, (a[0] * b[1] - b[0] * a[2]) / determinant) * p[0];
  }
};

BOOST_AUTO_TEST_CASE(an_operator_in_scalar_code_has_its_derivatives_in_every_number_type) {
  const Vector x{0.7, -0.4, 1.3};
  expect_right_gradient(SolvedNorm{true}, x);
  Vector wanted(9);
  Vector got(9);
  hessian(SolvedNorm{false}, x, wanted);
  hessian(SolvedNorm{true}, x, got);
  expect_close(got, wanted);
  ad::hvp(SolvedNorm{true}, x, Vector{1, 0, 0}, std::span(got).last(3));
  expect_close(std::span(got).last(3), std::span(wanted).first(3));
  const gradcheck::Result both_ways = gradcheck::check(SolvedNorm{true}, x);
  BOOST_TEST((both_ways.passed() && both_ways.order == 2), both_ways);
}

BOOST_AUTO_TEST_CASE(an_operators_memory_counts_and_its_work_is_not_on_the_tape) {
  Tape tape;
  const std::vector<Real> a = tape.inputs(Vector(2500, 0.5));
  const std::size_t before = tape.bytes();
  const Array<Real> product = ad::call("matmul", Array(a, {50, 50}), Vector(50, 2.0));
  BOOST_TEST(tape.bytes() - before > a.size() * sizeof(double));
  BOOST_TEST(tape.bytes() - before < a.size() * 40);
  BOOST_TEST(tape.gradient(product[1])[50] == 2);

  const auto largest = ad::call_list("topk", std::array<Real, 2>{a[0], 3 * a[1]}, 1);
  BOOST_TEST((largest[1][0] == 1 && tape.gradient(largest[0][0])[1] == 3));
  CHECK_FAILS(ad::call("topk", a, 1), "call_list");
  CHECK_FAILS(ad::call("mul", a, leaf(2.0)), "requires a gradient");
  CHECK_FAILS(ad::call("leaky_relu", a, a[0]), "is no Tensor");
}

BOOST_AUTO_TEST_CASE(a_first_order_operator_serves_both_modes_but_no_hessian) {
  const OwnedOperator square = backplane::make_operator(
      "square(Tensor x) -> Tensor",
      [](Context& context, const Tensor& x) {
        context.save(x);
        return x * x;
      },
      [](const Context& context, const Tensor& upstream) { return upstream * 2 * context.saved(0).item(); });
  const auto f = [&](auto x) { return ad::call(square, x[0] * x[1])[0]; };
  expect_right_gradient(f, {2, 3});
  Vector out(4);
  CHECK_FAILS_AS(hessian(f, Vector{2, 3}, out), first_order_only);
  CHECK_FAILS_AS(ad::hvp(f, Vector{2, 3}, Vector{1, 0}, std::span(out).first(2)), first_order_only);
}

BOOST_AUTO_TEST_CASE(an_operator_whose_backward_detaches_its_upstream_gradient_still_serves_forward_mode) {
  for (const double factor : {3.0, 0.0}) {
    const OwnedOperator scaled = backplane::make_operator(
        "scaled(Tensor x) -> Tensor", [=](Context& /*context*/, const Tensor& x) { return factor * x; },
        [=](const Context& /*context*/, const Tensor& upstream) { return factor * upstream.detach(); });
    expect_close(forward_gradient([&](auto x) { return ad::call(scaled, x)[1]; }, {2, 5}), Vector{0, factor});
  }
}

BOOST_AUTO_TEST_CASE(a_random_operator_keeps_its_draw_or_is_refused) {
  const OwnedOperator noisy = backplane::make_operator(
      "noisy(Tensor x) -> Tensor",
      [](Context& context, const Tensor& x) {
        const Tensor noise = randn(x.shape(), x.dtype());
        context.save_constant(noise);
        return x * noise;
      },
      [](const Context& context, const Tensor& upstream) { return upstream * context.saved(0); });
  const auto f = [&](auto x) {
    const auto kept = ad::call(noisy, x);
    return std::accumulate(kept.begin(), kept.end(), x[0] * 0);
  };
  const Vector x(64, 1.0);
  Vector slopes(64);
  const double sum = gradient(f, x, slopes);
  BOOST_TEST(sum == std::accumulate(slopes.begin(), slopes.end(), 0.0));
  CHECK_FAILS(forward_gradient(f, x), "noisy", "random");
}

}  // namespace
}  // namespace backplane::ad::testing
