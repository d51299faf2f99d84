#include <pthread.h>

#include <cmath>
#include <thread>

#include "support/counted_memory.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(engine)

namespace {

void run_on_small_stack(void (*body)()) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_t thread{};
  const auto start = [](void* function) -> void* {
    reinterpret_cast<void (*)()>(function)();
    return nullptr;
  };
  BOOST_REQUIRE(pthread_create(&thread, &attributes, start, reinterpret_cast<void*>(body)) == 0);
  pthread_join(thread, nullptr);
}

struct FailsInBackward : bp::Function<FailsInBackward> {
  static constexpr auto signature = "fragile(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    return x * 2;
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& /*grad*/) {
    throw std::logic_error("the rule broke");
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(backward_walks_a_million_node_chain_on_a_small_stack) {
  static double gradient = 0;
  run_on_small_stack([] {
    const bp::Tensor x = leaf(1.0);
    bp::Tensor y = x;
    for (int i = 0; i < 1000000; ++i) y = y + x;
    y.backward();
    gradient = x.grad().item();
  });
  BOOST_TEST(gradient == 1000001);
}

BOOST_AUTO_TEST_CASE(a_million_nodes_with_saved_tensors_are_freed_on_a_small_stack) {
  const CountedMemory memory;
  run_on_small_stack([] {
    bp::Tensor y = leaf(1.0);
    for (int i = 0; i < 1000000; ++i) y = y * y;
  });
  BOOST_TEST(memory.allocated_bytes() >= 8000000);
  BOOST_TEST(memory.live_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(each_node_of_sixty_diamonds_runs_once) {
  const bp::Tensor x = leaf(1.0);
  bp::Tensor y = x;
  for (int i = 0; i < 60; ++i) y = y + y;
  y.backward();
  BOOST_TEST(x.grad().item() == std::ldexp(1.0, 60));
}

BOOST_AUTO_TEST_CASE(a_saved_output_makes_no_cycle) {
  const CountedMemory memory;
  bp::exp(leaf({1.0, 2.0}));
  BOOST_TEST(memory.live_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(a_differentiable_gradient_makes_no_cycle_through_its_leaf) {
  const CountedMemory memory;
  {
    const bp::Tensor x = leaf(3.0);
    const bp::Tensor y = (bp::exp(x) * x).retain_grad();
    (y * y).backward({.create_graph = true});
    BOOST_TEST(x.grad().requires_grad());
  }
  BOOST_TEST(memory.live_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(saved_tensors_are_freed_by_the_pass_unless_it_retains_them) {
  const bp::Tensor x = leaf({1.0, 2.0});
  const CountedMemory memory;
  const bp::Tensor y = bp::sum(bp::sin(bp::exp(x)));
  y.backward({.retain_graph = true});
  const bp::Tensor once = x.grad().clone();
  y.backward();
  BOOST_TEST(is_close(x.grad(), once * 2));
  BOOST_TEST(memory.live_bytes() == 8 * (1 + 2 + 2));
  CHECK_FAILS(y.backward(), "sin", "retain_graph");
}

BOOST_AUTO_TEST_CASE(overwriting_a_saved_tensor_in_any_way_fails_the_backward) {
  std::array<double, 2> memory{1, 2};
  const bp::Tensor x = bp::wrap(memory.data(), {2}).requires_grad(true);
  const std::vector<std::function<void()>> writes{[&] { x.detach()[0].copy_from(bp::scalar(5.0)); },
                                                  [&] { x.mark_modified(); }, [&] { *x.mutable_data<double>() = 7; },
                                                  [&] {
                                                    const bp::NoGrad no_grad;
                                                    bp::Tensor view = x[1];
                                                    view += 1;
                                                  }};
  for (const auto& write : writes) {
    const bp::Tensor y = bp::sum(x * x);
    write();
    CHECK_FAILS(y.backward(), "mul", "overwritten");
  }
}

BOOST_AUTO_TEST_CASE(a_gradient_that_two_inputs_share_is_not_added_to_in_place) {
  const bp::Tensor x = leaf(2.0);
  const bp::Tensor y = leaf(3.0);
  (x / (x + y)).backward();
  BOOST_TEST(is_close(x.grad(), 0.12));
  BOOST_TEST(is_close(y.grad(), -0.08));
}

BOOST_AUTO_TEST_CASE(a_leafs_gradient_shares_memory_with_nothing) {
  const bp::Tensor a = leaf({1.0, 2.0});
  const bp::Tensor b = leaf({1.0, 2.0});
  const bp::Tensor seed = bp::ones({2}, bp::float64);
  (a + b).backward(seed);
  const bp::Tensor held = a.grad();
  bp::sum(3 * a).backward();
  BOOST_TEST(is_close(a.grad(), {4, 4}));
  b.grad().copy_from(bp::scalar(9));
  BOOST_TEST(is_close(held, {1, 1}));
  BOOST_TEST(is_close(seed, {1, 1}));
}

BOOST_AUTO_TEST_CASE(saved_statistics_are_not_taken_for_constants) {
  const bp::Tensor t = leaf(1.0);
  const bp::Tensor x = bp::stack({t, bp::scalar(0.0)});
  bp::Tensor derivative = bp::sum(bp::layer_norm(x, bp::tensor({1.0, 2.0}), std::nullopt, 0.25));
  for (const double expected : {-0.35355, 0.53033, -0.79550}) {
    derivative = bp::grad(derivative, t, {.create_graph = true});
    BOOST_TEST(is_close(derivative, expected, 0, 1e-5));
  }
}

BOOST_AUTO_TEST_CASE(threads_that_share_a_leaf_lose_no_gradient) {
  const bp::Tensor w = leaf(1.0);
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 1000; ++i) (3 * w).backward();
      });
    }
  }
  BOOST_TEST(w.grad().item() == 24000);
}

BOOST_AUTO_TEST_CASE(grad_mode_belongs_to_one_thread) {
  const bp::Tensor x = leaf(3.0);
  const bp::NoGrad no_grad;
  std::jthread([&] { (x * x).backward(); }).join();
  BOOST_TEST(x.grad().item() == 6);
  BOOST_TEST(!(x * x).requires_grad());
}

BOOST_AUTO_TEST_CASE(a_graph_may_be_built_on_several_threads) {
  const bp::Tensor x = leaf(3.0);
  bp::Tensor y = x;
  for (int i = 0; i < 4; ++i) std::jthread([&] { y = y * 2 + y; }).join();
  y.backward();
  BOOST_TEST(x.grad().item() == 81);
}

BOOST_AUTO_TEST_CASE(unused_outputs_and_their_hooks_are_harmless) {
  const bp::Tensor x = leaf({1.0, 2.0, 3.0, 4.0, 5.0});
  const std::vector<bp::Tensor> parts = bp::split(x, {2, 2, 1});
  int calls = 0;
  for (const int unused : {0, 2}) bp::add_hook(parts[unused], [&](const bp::Tensor&) { ++calls; });
  bp::sum(parts[1]).backward();
  BOOST_TEST(is_close(x.grad(), {0, 0, 1, 1, 0}));
  BOOST_TEST(calls == 0);
}

BOOST_AUTO_TEST_CASE(a_backward_that_throws_changes_nothing_and_leaks_nothing) {
  const CountedMemory memory;
  {
    const bp::Tensor x = leaf(3.0);
    const bp::Tensor fragile = FailsInBackward::apply(x);
    const bp::Tensor later = leaf(1.0);
    CHECK_FAILS((fragile * later).backward(), "fragile", "the rule broke");
    BOOST_TEST(!later.grad().defined());
    BOOST_TEST(bp::is_recording());
    (x * x).backward();
    BOOST_TEST(x.grad().item() == 6);
  }
  BOOST_TEST(memory.live_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(backward_checks_what_it_starts_from) {
  const bp::Tensor y = leaf({1.0, 2.0}) * 2;
  CHECK_FAILS(y.backward(), "[2]", "sum");
  CHECK_FAILS(y.backward(bp::ones({3})), "[2]", "[3]");
  CHECK_FAILS(bp::ones({}).backward(), "no gradient");
}

BOOST_AUTO_TEST_CASE(grad_reaches_any_tensor_and_leaves_every_grad_alone) {
  const bp::Tensor x = leaf(2.0);
  const bp::Tensor unused = leaf(1.0);
  const bp::Tensor middle = x * x;
  const bp::Tensor y = middle * x;
  const std::vector<bp::Tensor> grads = bp::grad({y}, {middle, x, y}, {}, {.retain_graph = true});
  BOOST_TEST(is_close(bp::stack(grads), {2, 12, 1}));
  BOOST_TEST(!x.grad().defined());
  CHECK_FAILS(bp::grad(y, unused), "input 0", "allow_unused");
  BOOST_TEST(is_close(bp::grad(y, unused, {.allow_unused = true}), 0));
  CHECK_FAILS(bp::grad(y, bp::ones({})), "does not require");
}

BOOST_AUTO_TEST_CASE(grad_runs_only_the_nodes_that_lead_to_its_inputs) {
  const bp::Tensor x = leaf(2.0);
  const bp::Tensor y = x * 3 + FailsInBackward::apply(leaf(1.0));
  BOOST_TEST(is_close(bp::grad(y, x), 3));
}

BOOST_AUTO_TEST_CASE(gradients_can_be_read_set_and_cleared) {
  const bp::Tensor a = leaf(1.0);
  const bp::Tensor b = leaf(2.0);
  const bp::Tensor y = a * b + a;
  BOOST_TEST((a.is_leaf() && !y.is_leaf() && a.grad_fn().empty() && y.grad_fn() == "add"));
  a.set_grad(bp::scalar(10.0));
  y.backward();
  BOOST_TEST(a.grad().item() == 13);
  CHECK_FAILS(a.set_grad(bp::ones({2})), "float64 []", "float32 [2]");
  a.clear_grad();
  BOOST_TEST((!a.grad().defined() && b.grad().defined()));
  y.clear_leaf_grads();
  BOOST_TEST(!b.grad().defined());
}

BOOST_AUTO_TEST_CASE(a_promoted_input_gets_its_gradient_in_its_own_dtype) {
  const bp::Tensor x = bp::tensor({1.0F, 2.0F}).requires_grad(true);
  bp::sum(x * bp::tensor({{3.0}, {4.0}})).backward();
  BOOST_TEST(is_close(x.grad(), bp::tensor({7.0F, 7.0F})));
}

BOOST_AUTO_TEST_CASE(reading_elements_one_by_one_allocates_in_proportion_to_their_number) {
  constexpr int64_t count = 2000;
  const bp::Tensor x = bp::ones({count}, bp::float64).requires_grad(true);
  bp::Tensor total = x[0];
  for (int64_t i = 1; i < count; ++i) total += x[i];
  const CountedMemory memory;
  total.backward();
  BOOST_TEST(is_close(x.grad(), bp::ones({count}, bp::float64)));
  BOOST_TEST(memory.allocated_bytes() < 10 * 8 * count);
}

BOOST_AUTO_TEST_SUITE_END()
