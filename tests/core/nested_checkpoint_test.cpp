#include "support/counted_memory.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(nested_checkpoints)

namespace {

struct Stepper {
  bp::Tensor rate;
  bool is_checkpointed;
  std::function<void()> on_step = [] {};

  bp::Tensor advance(const bp::Tensor& state, int steps) const {
    if (steps == 1) {
      on_step();
      return state + rate * bp::sin(state) * bp::rand({}, bp::float64);
    }
    const auto half = [this, steps](const bp::Tensor& from) { return advance(from, steps / 2); };
    return is_checkpointed ? bp::checkpoint(half, bp::tanh(bp::checkpoint(half, state))) : half(bp::tanh(half(state)));
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(halving_keeps_a_few_states_for_each_level) {
  constexpr int levels = 8;
  constexpr int64_t state_bytes = 8192;
  const bp::Tensor x = bp::ones({state_bytes / 8}, bp::float64).requires_grad(true);
  const CountedMemory memory;
  int64_t peak = 0;
  int runs = 0;
  const Stepper stepper{leaf(0.1), true, [&] {
                          peak = std::max(peak, memory.live_bytes());
                          ++runs;
                        }};
  bp::sum(stepper.advance(x, 1 << levels)).backward();
  BOOST_TEST(peak <= 5 * levels * state_bytes);
  BOOST_TEST(runs == (levels + 1) << levels);
}

BOOST_AUTO_TEST_CASE(they_give_the_plain_gradients_again_and_to_second_order) {
  const bp::Tensor x = leaf({0.3, -1.1});
  const bp::Tensor rate = leaf(0.4);
  std::vector<bp::Tensor> results;
  for (const bool is_checkpointed : {false, true}) {
    bp::manual_seed(5);
    const Stepper stepper{rate, is_checkpointed};
    const bp::Tensor y = bp::sum(stepper.advance(x, 16));
    const bp::Tensor by_x = bp::grad(y, x, {.retain_graph = true});
    const bp::Tensor by_rate = bp::grad(y, rate, {.create_graph = true});
    results.push_back(bp::to_flat(std::vector{by_x, by_rate, bp::grad(by_rate, x)}));
  }
  BOOST_TEST(is_close(results[1], results[0]));
}

BOOST_AUTO_TEST_CASE(an_outer_function_that_makes_other_checkpoints_is_an_error) {
  int count = 1;
  const auto outer = [&](bp::Tensor y) {
    for (int i = 0; i < count; ++i) y = bp::checkpoint([](const bp::Tensor& z) { return bp::sin(z); }, y);
    return y;
  };
  const bp::Tensor y = bp::checkpoint(outer, leaf(1.0));
  count = 2;
  CHECK_FAILS_AS(y.backward(), stale_saved_tensor);
}

BOOST_AUTO_TEST_SUITE_END()
