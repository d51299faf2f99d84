#include <thread>

#include "heap.hpp"
#include "support/expect.hpp"

using namespace backplane::testing;

BOOST_AUTO_TEST_SUITE(growth)

namespace {

/// The bytes that `work` leaves behind when it runs for the second time.
template <class Work>
int64_t bytes_left_by(const Work& work) {
  const CacheBound uncached;
  work();
  const int64_t before = live_heap_bytes();
  work();
  return live_heap_bytes() - before;
}

}  // namespace

BOOST_AUTO_TEST_CASE(memory_stays_flat_over_many_training_steps_with_changing_shapes) {
  // Without the caches there is nothing to level off, and a sanitizer makes each step slow.
  const bool has_caches = bp::api().option(BP_OPTION_CACHE_BYTES) > 0;
  const int64_t steps = has_caches ? 100'000 : 1'000;
  bp::nn::Sequential model(bp::nn::Linear(4, 24), bp::tanh, bp::nn::Linear(24, 1));
  bp::Adam optimizer(model.parameters());
  const bp::Tensor data = bp::randn({200, 4});
  const bp::Tensor targets = bp::sum(data, 1, true);
  bp::Generator generator(1);
  const auto train = [&](int64_t count) {
    for (int64_t step = 0; step < count; ++step) {
      const bp::Slice batch(0, 1 + generator.below(200));
      optimizer.zero_grad();
      bp::mse_loss(model(data[batch]), targets[batch]).backward();
      optimizer.step();
    }
    return live_heap_bytes();
  };
  const int64_t at_the_start = live_heap_bytes();
  const int64_t after_a_tenth = train(steps / 10);
  const int64_t at_the_end = train(steps - steps / 10);
  BOOST_TEST_MESSAGE("bytes: " << at_the_start << ", " << after_a_tenth << ", " << at_the_end);
  BOOST_TEST(at_the_end - after_a_tenth < 1024);
  BOOST_TEST(after_a_tenth - at_the_start < 2 << 20);
}

BOOST_AUTO_TEST_CASE(buffers_of_ever_new_sizes_make_way_for_each_other) {
  constexpr int64_t largest = 4 << 20;
  const int64_t before = live_heap_bytes();
  for (int64_t bytes = 5000; bytes <= largest; bytes += bytes / 50) bp::empty({bytes}, bp::boolean);
  BOOST_TEST(live_heap_bytes() - before < 2 * largest);
}

BOOST_AUTO_TEST_CASE(a_thread_that_ends_gives_its_memory_back) {
  const auto run_thread = [] {
    std::jthread([] {
      // It is older than anything of ours, and so the last of the thread's objects to end.
      static thread_local const std::shared_ptr<void> last(nullptr, [](void*) { bp::to_string(bp::ones({40}) * 2); });
      bp::sum(leaf({1.0, 2.0}) * 3).backward();
      bp::api().find_operator("one that leaves a message, being unknown");
    }).join();
  };
  run_thread();
  const int64_t before = live_allocations();
  run_thread();
  const int64_t left = live_allocations() - before;
  BOOST_TEST(left == 0);
}

BOOST_AUTO_TEST_CASE(a_saved_constant_that_becomes_a_leaf_makes_no_cycle) {
  const int64_t left = bytes_left_by([] {
    const bp::Tensor c = bp::tensor(2.0);
    const bp::Tensor y = leaf(3.0) * c;
    c.requires_grad(true);
    (y * c).backward({.create_graph = true});
    bp::require(c.grad().item() == 6, "it was a constant in the first product");
  });
  BOOST_TEST(left == 0);
}

BOOST_AUTO_TEST_CASE(a_saved_constant_whose_gradient_is_set_makes_no_cycle) {
  const int64_t left = bytes_left_by([] {
    const bp::Tensor c = bp::tensor(2.0);
    c.set_grad(leaf(3.0) * c);
  });
  BOOST_TEST(left == 0);
}

BOOST_AUTO_TEST_SUITE_END()
