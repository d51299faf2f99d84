#include <backplane/gradcheck.hpp>

#include "support/expect.hpp"

namespace {

using Tensors = std::vector<bp::Tensor>;

/// Grows a pool of 3 x 4 tensors, each made from earlier ones. The same seed makes the same graph.
Tensors random_graph(const Tensors& inputs, uint64_t seed) {
  bp::Generator random(seed);
  const bp::Tensor& row = inputs[2];
  const bp::Tensor& column = inputs[3];
  Tensors pool{inputs[0], inputs[1].T()};
  const auto any = [&] { return pool[random.below(std::ssize(pool))]; };
  const std::vector<std::function<bp::Tensor(const bp::Tensor&, const bp::Tensor&)>> steps{
      [](auto& a, auto& b) { return a + b; },
      [](auto& a, auto& b) { return bp::tanh(a * b) - a; },
      [](auto& a, auto& b) { return a / (2 + bp::sin(b)); },
      [&](auto& a, auto&) { return a * row + column; },
      [&](auto& a, auto&) {
        return bp::expand(column, {3, 4}) - bp::mean(a, 0);
      },
      [](auto& a, auto& b) {
        return bp::flip(a, {0, 1}) + bp::sum(b, 1, true) / 4;
      },
      [](auto& a, auto&) {
        return bp::reshape(a.T(), {3, 4});
      },
      [](auto& a, auto& b) { return bp::matmul(bp::softmax(bp::matmul(a, b.T())), b); },
      [](auto& a, auto& b) {
        return bp::cat({bp::split(a, {1, 2, 1}, 1)[1], bp::slice(b, 1, 0, 4, 2)}, 1);
      },
      [](auto& a, auto& b) {
        return bp::stack({a[2], b[0], a[2]});
      },
      [](auto& a, auto&) {
        return a[bp::tensor({1, 1, 0})].clone();
      },
      [](auto& a, auto& b) { return bp::checkpoint([](auto& p, auto& q) { return bp::cos(p) * q; }, a, b); },
      [](auto& a, auto& b) { return bp::exp(-a * a) * 2 + b.contiguous(); }};
  for (int64_t count = 4 + random.below(10); count > 0; --count) {
    const bp::Tensor a = any();
    const bp::Tensor b = any();
    pool.push_back(steps[random.below(std::ssize(steps))](a, b));
  }
  return {pool.back(), bp::sum(any()), pool.back()[1]};
}

}  // namespace

BOOST_AUTO_TEST_CASE(random_graphs_have_the_first_and_second_derivatives_of_finite_differences) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    bp::Generator random(seed);
    Tensors inputs;
    for (const bp::Shape& shape : {bp::Shape{3, 4}, bp::Shape{4, 3}, bp::Shape{4}, bp::Shape{3, 1}})
      inputs.push_back(bp::randn(shape, bp::float64, random));
    const auto result =
        bp::gradcheck::check([&](const Tensors& in) { return random_graph(in, seed); }, inputs, {.seed = seed});
    BOOST_TEST((result.passed() && result.order == 2), "seed " << seed << ": " << result);
  }
}
