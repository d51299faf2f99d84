// What goes wrong in a host's own code while one of our loops is running it.
#include <atomic>
#include <thread>

#include "support/counted_memory.hpp"
#include "support/expect.hpp"
#include "workout.hpp"

/// Every loop then really runs on three threads.
struct ThreeThreads : KernelThreads {
  ThreeThreads() : KernelThreads(3) { bp::api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, 1); }
  ~ThreeThreads() { bp::api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, 0); }
};

namespace {

struct CallsInBackward : bp::Function<CallsInBackward> {
  static constexpr auto signature = "calls_in_backward(Tensor x) -> Tensor";
  static inline std::function<void()> action;

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(x);
    return x.clone();
  }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    bp::Tensor result = grad.clone();
    action();
    return result;
  }
};

struct Tally : bp::Function<Tally> {
  static constexpr auto signature = "tally(Tensor x) -> Tensor";
  static constexpr bp::Traits traits{.thread_safe = false};
  static inline int calls = 0;

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) {
    const int before = calls;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    calls = before + 1;
    return x;
  }
};

struct TalliesInALoop : bp::Function<TalliesInALoop> {
  static constexpr auto signature = "tallies_in_a_loop(Tensor x, int depth) -> Tensor";
  static constexpr bp::Traits traits{.thread_safe = false};

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x, int64_t depth) {
    bp::parallel_for(3, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) depth > 1 ? as_operator()(x, depth - 1) : Tally::apply(x);
    });
    return x;
  }
};

struct Trouble {
  void (*cause)();
  const char* text;
};

constexpr auto troubles = std::to_array<Trouble>({
    {[] { throw std::logic_error("the mesh is torn"); }, "the mesh is torn"},
    {[] { throw 7; }, "not a std::exception"},
    {[] { throw std::bad_alloc(); }, "out of memory"},
    {[] { bp::ones({2}) + bp::ones({3}); }, "add: "},
});

}  // namespace

BOOST_FIXTURE_TEST_SUITE(loops, ThreeThreads)

BOOST_AUTO_TEST_CASE(an_exception_from_a_backward_or_a_hook_reaches_the_caller_from_any_thread_and_changes_nothing) {
  constexpr int64_t outside_the_loop = 3;
  const CountedMemory memory;
  for (const Trouble& trouble : troubles) {
    for (int64_t place = 0; place <= outside_the_loop; ++place) {
      const auto act = [&] {
        bp::parallel_for(3, 1, [&](int64_t part, int64_t /*end*/) {
          const bp::Tensor held = bp::ones({5});
          if (part == place) trouble.cause();
        });
        trouble.cause();
      };
      const bp::Tensor early = leaf(1.0);
      const bp::Tensor x = leaf(3.0);
      const bp::Tensor hooked = bp::exp(x);
      bp::add_hook(hooked, [&](const bp::Tensor& /*grad*/) { act(); });
      CallsInBackward::action = act;
      for (const bool recorded : {false, true}) {
        const bp::BackwardOptions options{.create_graph = recorded};
        CHECK_FAILS((CallsInBackward::apply(x) * early).backward(options),
                    "calls_in_backward backward: ", trouble.text);
        CHECK_FAILS((hooked * early).backward(options), "a hook on the result of exp: ", trouble.text);
      }
      BOOST_TEST((!x.grad().defined() && !early.grad().defined()));
      BOOST_TEST(bp::api().mode() == BP_MODE_RECORDING);
      BOOST_TEST(bp::threads() == 3);
      BOOST_TEST(bp::grad(x * x, x).item() == 6);
    }
  }
  CallsInBackward::action = nullptr;
  BOOST_TEST(memory.live_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(the_parts_of_a_loop_may_run_passes_of_their_own_of_which_one_fails) {
  const bp::Tensor w = leaf(1.0);
  const auto run = [&](int64_t part, int64_t /*end*/) {
    const bp::Tensor y = w * (part + 1);
    bp::add_hook(y, [part](const bp::Tensor& /*grad*/) { bp::require(part != 1, "part ", part, " gives up"); });
    y.backward();
  };
  CHECK_FAILS(bp::parallel_for(3, 1, run), "a hook on the result of mul: part 1 gives up");
  BOOST_TEST(w.grad().item() == 1 + 3);
}

BOOST_AUTO_TEST_CASE(an_operator_that_is_not_thread_safe_may_call_such_operators_from_its_loop,
                     *boost::unit_test::timeout(120)) {
  const bp::Tensor x = bp::ones({});
  std::jthread other([&] {
    for (int i = 0; i < 20; ++i) Tally::apply(x);
  });
  for (int i = 0; i < 5; ++i) {
    TalliesInALoop::apply(x, 1);
    TalliesInALoop::apply(x, 2);
  }
  other.join();
  BOOST_TEST(Tally::calls == 20 + 5 * (3 + 9));
}

BOOST_AUTO_TEST_SUITE_END()
