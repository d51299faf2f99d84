#include "heap.hpp"
#include "support/expect.hpp"

using namespace backplane::testing;
using bp::Tensor;

BOOST_FIXTURE_TEST_SUITE(forward_mode, CacheBound)

namespace {

struct FirstOrderSine : bp::Function<FirstOrderSine> {
  static constexpr auto signature = "first_order_sine(Tensor x) -> Tensor";
  static Tensor forward(bp::Context& ctx, const Tensor& x) {
    ctx.save_state(std::cos(x.item()));
    return bp::sin(x);
  }
  static Tensor backward(const bp::Context& ctx, const Tensor& grad) { return grad * ctx.state<double>(); }
};

/// Repeats a step, and counts the bytes that the heap has gained between the tenth and the last.
struct Chain {
  int steps;
  std::function<Tensor(const Tensor&)> step;
  int64_t growth = -1;

  Tensor operator()(Tensor x) {
    int64_t early = 0;
    for (int done = 0; done < steps; ++done) {
      if (done == 10) early = live_heap_bytes();
      x = step(x);
    }
    growth = live_heap_bytes() - early;
    return x;
  }
};

/// What malloc rounds a few live blocks up by. A byte for each step would be more.
constexpr int64_t slack = 512;

Tensor descend(const Tensor& x) {
  return x - 0.001 * bp::grad([](const Tensor& y) { return bp::cos(y); })(x);
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_million_steps_take_the_memory_of_ten) {
  Chain chain{1'000'000, [](const Tensor& x) { return x * 1.000001; }};
  BOOST_TEST(is_close(bp::jvp(chain, 2.0, 1.0).tangent, std::pow(1.000001, 1e6), 1e-9));
  BOOST_TEST(std::abs(chain.growth) <= slack);
}

BOOST_AUTO_TEST_CASE(memory_is_constant_without_rules_and_in_nested_transforms) {
  const std::vector<std::function<Tensor(const Tensor&)>> steps{
      [](const Tensor& x) { return FirstOrderSine::apply(x); }, descend,
      [](const Tensor& x) {
        return bp::logsumexp(bp::stack({x, -x}));
      },
      [](const Tensor& x) { return bp::checkpoint([](const Tensor& y) { return bp::sin(y); }, x); }};
  for (std::size_t i = 0; i < steps.size(); ++i) {
    BOOST_TEST_INFO_SCOPE("step " << i);
    Chain chain{1000, steps[i]};
    const Tensor slope = bp::jvp(chain, 1.0, 1.0).tangent;
    BOOST_TEST(std::abs(chain.growth) <= slack);
    BOOST_TEST(is_close(slope, bp::grad(chain)(1.0), 1e-10));
    // The first cannot be differentiated twice, and the second then keeps its tapes.
    if (i < 2) continue;
    bp::jvp([&](const Tensor& x) { return bp::jvp(chain, x, 1.0).tangent; }, 1.0, 1.0);
    BOOST_TEST(std::abs(chain.growth) <= slack);
  }
}

BOOST_AUTO_TEST_CASE(parameters_keep_a_graph_only_for_a_caller_who_records_and_only_as_long_as_the_results) {
  const Tensor weight = leaf(0.5);
  Chain chain{1000, [&](const Tensor& x) { return bp::logsumexp(bp::stack({bp::tanh(x * weight), x})); }};
  bp::jvp(chain, 1.0, 1.0);
  const int64_t before = live_allocations();
  BOOST_TEST(bp::jvp(chain, 1.0, 1.0).tangent.requires_grad());
  const int64_t after = live_allocations();
  BOOST_TEST(after <= before + 2);
  const bp::InferenceMode inference;
  bp::jvp(chain, 1.0, 1.0);
  BOOST_TEST(std::abs(chain.growth) <= slack);

  Tensor unperturbed = bp::tensor(0.3);
  Chain beside{1000, [&](const Tensor& x) { return bp::sin(x) + (unperturbed = bp::sin(unperturbed * weight) + 0.3); }};
  bp::jvp(beside, 1.0, 1.0);
  BOOST_TEST(std::abs(beside.growth) <= slack);
}

BOOST_AUTO_TEST_SUITE_END()
