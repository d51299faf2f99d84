// A gradient that cannot be given is an error, and only in a pass that wants it.
#include "support/expect.hpp"
#include "support/layouts.hpp"

BOOST_AUTO_TEST_SUITE(missing_gradients)

namespace {

/// The identity for gradients, with any forward.
bp::OwnedOperator with_forward(const std::function<bp::Tensor(const bp::Tensor&)>& forward) {
  return bp::make_operator(
      "shift(Tensor x) -> Tensor", [=](bp::Context& /*ctx*/, const bp::Tensor& x) { return forward(x); },
      [](const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad; });
}

bp::OwnedOperator lookup_with(const std::function<bp::Tensors<2>(const bp::Tensor&)>& backward) {
  return bp::make_operator(
      "lookup(Tensor<int64> rows, Tensor x) -> Tensor",
      [](bp::Context& /*ctx*/, const bp::Tensor& /*rows*/, const bp::Tensor& x) { return x.clone(); },
      [=](const bp::Context& /*ctx*/, const bp::Tensor& grad) { return backward(grad); });
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_use_of_a_captured_tensor_is_found) {
  const WithThreads threads(2);
  const bp::Tensor w = leaf({3.0});
  const bp::Tensor result_of_w = 2 * w;
  const bp::OwnedOperator inner = with_forward([&](const bp::Tensor& x) { return x + w; });
  const std::vector<std::function<bp::Tensor(const bp::Tensor&)>> forwards{
      [&](const bp::Tensor& x) { return x + w; },
      [&](const bp::Tensor& x) { return x + result_of_w; },
      [&](const bp::Tensor& x) { return x + w.item(); },
      [&](const bp::Tensor& x) { return x + *w.data<double>(); },
      [&](const bp::Tensor& x) { return x + w.clone(); },
      [&](const bp::Tensor& x) { return x + w.as_strided({1}, {1}); },
      [&](const bp::Tensor& x) {
        return bp::sum(bp::cat({x, w}), 0, true);
      },
      [&](const bp::Tensor& /*x*/) { return bp::Tensor(w); },
      [&](const bp::Tensor& x) { return inner(x); },
      [&](const bp::Tensor& x) {
        const bp::Tensor y = x.clone();
        y.add_from(w);
        return bp::Tensor(y);
      },
      [&](const bp::Tensor& x) {
        std::array<double, 2> parts{};
        bp::parallel_for(2, 1, [&](int64_t begin, int64_t /*end*/) { parts.at(begin) = begin == 1 ? w.item() : 0; });
        return x + parts[1];
      }};
  for (const auto& forward : forwards) {
    BOOST_TEST_INFO_SCOPE("forward " << &forward - forwards.data());
    const bp::OwnedOperator op = with_forward(forward);
    const bp::Tensor x = leaf({1.0});
    CHECK_FAILS(op(x).backward(), "the forward of shift", "[1]", "pass it as an argument");
    CHECK_FAILS_AS(bp::grad(op(x.detach()) + w, w), broken_contract);
    BOOST_TEST(is_close(bp::grad(op(x), x), {1.0}));
    BOOST_TEST(!x.grad().defined());
  }
}

BOOST_AUTO_TEST_CASE(a_forward_may_use_constants_and_graphs_of_its_own) {
  const bp::Tensor w = leaf({3.0});
  const std::vector<std::function<bp::Tensor(const bp::Tensor&)>> forwards{
      [&](const bp::Tensor& x) { return x + w.detach(); },
      [&](const bp::Tensor& x) { return x + static_cast<double>(w.numel()); },
      [](const bp::Tensor& x) { return bp::grad([](const bp::Tensor& y) { return y * y / 2; })(x); },
      [](const bp::Tensor& x) {
        const bp::GradMode recording(true);
        return bp::grad(bp::sum(x * x), x, {.create_graph = true}) / 2;
      }};
  for (const auto& forward : forwards) {
    const bp::Tensor x = leaf({1.0});
    const bp::Tensor y = with_forward(forward)(x);
    BOOST_TEST(y.grad_fn() == "shift");
    y.backward();
    BOOST_TEST(is_close(x.grad(), {1.0}));
  }
}

BOOST_AUTO_TEST_CASE(a_gradient_in_the_place_of_an_index_is_an_error_that_names_it) {
  const bp::Tensor rows = bp::tensor({0});
  const bp::Tensor x = leaf({1.0});
  const auto swapped = lookup_with([](const bp::Tensor& grad) -> bp::Tensors<2> { return {grad, {}}; });
  CHECK_FAILS(swapped(rows, x).backward(), "lookup backward", "a gradient for rows", "int64");
  const auto right = lookup_with([](const bp::Tensor& grad) -> bp::Tensors<2> { return {{}, grad}; });
  BOOST_TEST(is_close(bp::grad(right(rows, x), x), {1.0}));
  const auto zeros = lookup_with([&](const bp::Tensor& grad) -> bp::Tensors<2> { return {0 * rows, grad}; });
  BOOST_TEST(is_close(bp::grad(zeros(rows, x), x), {1.0}));
}

BOOST_AUTO_TEST_CASE(tensors_are_written_in_every_way_that_an_array_is) {
  const bp::Tensor x = bp::scalar(1.0);
  const bp::Tensors<3> short_list{x, {}};
  const bp::Tensors<2> double_braces{{x, 2 * x}};
  const bp::Tensors<2> from_array = std::array{x, 3 * x};
  const std::array<bp::Tensor, 2>& to_array = from_array;
  const auto [first, second] = double_braces;
  BOOST_TEST((short_list[0].defined() && !short_list[1].defined() && !short_list[2].defined()));
  BOOST_TEST(is_close(first + second + to_array[1], 6.0));
  BOOST_TEST(bp::leaves(from_array).size() == 2U);
  CHECK_FAILS((bp::Tensors<1>{x, x}), "Tensors<1> was given 2");
}

BOOST_AUTO_TEST_CASE(allow_unused_gives_zeros_for_a_gradient_that_is_constant) {
  const bp::Tensor x = leaf({1.0, 2.0});
  const bp::Tensor constant = bp::grad(bp::sum(3 * x), x, {.create_graph = true});
  BOOST_TEST(is_close(bp::grad(bp::sum(constant), x, {.allow_unused = true}), {0.0, 0.0}));
  BOOST_TEST(is_close(bp::grad({bp::sum(constant), bp::sum(x * x)}, {x}, {}, {.allow_unused = true})[0], {2.0, 4.0}));
  CHECK_FAILS(bp::grad(bp::sum(constant), x), "has no gradient");
}

BOOST_AUTO_TEST_CASE(grad_takes_a_list_of_parameters) {
  const std::vector<bp::Tensor> parameters{leaf(2.0), leaf(5.0)};
  const std::vector<bp::Tensor> grads = bp::grad(parameters[0] * parameters[1], parameters);
  BOOST_TEST(is_close(bp::stack(grads), {5.0, 2.0}));
}

BOOST_AUTO_TEST_CASE(no_gradient_silently_stops_at_the_point_of_lbfgs) {
  const auto nearest = [](const bp::Tensor& a) {
    return bp::lbfgs([&](const bp::Tensor& x) { return bp::square(x - a); }, bp::scalar(0.0)).point;
  };
  const bp::Tensor a = leaf(3.0);
  const bp::Tensor other = leaf(1.0);
  BOOST_TEST(is_close(bp::grad(a + nearest(a), a), 2.0));
  BOOST_TEST(bp::grad([&](const bp::Tensor& b) { return b + nearest(b); })(3.0) == 2);
  CHECK_FAILS(bp::grad([](const bp::Tensor& b) {
                return b + bp::lbfgs([&](const bp::Tensor& x) { return bp::square(x - b); }, 0.0).point;
              })(3.0),
              "cannot come back as a number");
  BOOST_TEST(is_close(bp::grad(other * nearest(a), other), 3.0, 1e-8));
  BOOST_TEST(is_close(bp::grad(a + nearest(a).detach(), a), 1.0));
  BOOST_TEST(!nearest(a.detach()).requires_grad());
}

BOOST_AUTO_TEST_SUITE_END()
