#include "problems.hpp"
#include "support/counted_memory.hpp"

using namespace problems;

namespace {

/// The most memory of tensors in use while an oscillator takes `steps` steps, and is differentiated `order` times.
int64_t peak_bytes(bp::OdeMethod method, int steps, int order) {
  const CountedMemory memory;
  const auto end = [&](const Tensor& rate) {
    const auto slope = [&](const Tensor& /*t*/, const Tensor& y) { return rate * bp::flip(y, 0); };
    const bp::OdeOptions options{
        .method = method, .relative_tolerance = 1e-3, .max_step_size = 1.0 / steps, .checkpoints = 4};
    return bp::sum(bp::odeint(slope, bp::ones({2}, bp::float64), {0.0, 1.0}, options)[1]);
  };
  const Tensor derivative = order == 1 ? bp::grad(end)(bp::scalar(1.0)) : bp::hessian(end)(1.0);
  BOOST_TEST(is_close(derivative, 2 * std::exp(1.0), 1e-6));
  return memory.peak_bytes();
}

}  // namespace

BOOST_AUTO_TEST_CASE(eight_times_the_steps_take_hardly_more_memory) {
  for (const bp::OdeMethod method : methods) {
    for (const int order : {1, 2}) BOOST_TEST(peak_bytes(method, 120, order) < 1.5 * peak_bytes(method, 15, order));
  }
}

BOOST_AUTO_TEST_CASE(a_differentiable_gradient_that_a_parameter_holds_is_freed_with_it) {
  const CountedMemory memory;
  {
    const Tensor rate = leaf(2.0);
    bp::odeint([&](const Tensor& /*t*/, const Tensor& y) { return -rate * y; }, 1.0, {0.0, 0.1})[1].backward(
        {.create_graph = true});
    BOOST_TEST(rate.grad().requires_grad());
  }
  BOOST_TEST(memory.live_bytes() == 0);
}
