// A child has only the thread that forked, whatever locks the others held.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(forks)

namespace {

/// Whether a child ran `work` to its end, and it returned true.
bool holds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

/// The caches are off under a sanitizer, whose own allocator has locks that a fork can catch.
bool has_caches(boost::unit_test::test_unit_id /*test*/) { return bp::api().option(BP_OPTION_CACHE_BYTES) > 0; }

bp::OwnedOperator not_thread_safe(const std::function<void()>& in_forward) {
  return bp::make_operator(
      "serial(Tensor x) -> Tensor", [=](bp::Context& /*ctx*/, const bp::Tensor& x) { return in_forward(), x.clone(); },
      [](const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad; }, {.thread_safe = false});
}

}  // namespace

BOOST_AUTO_TEST_CASE(no_child_hangs_beside_a_thread_that_trains, *boost::unit_test::precondition(has_caches)) {
  const bp::Tensor weights = bp::ones({2048}, bp::float64).requires_grad(true);
  const bp::Hook hook = bp::add_hook(weights, [](const bp::Tensor& /*grad*/) {});
  const bp::OwnedOperator serial = not_thread_safe([] {});
  const auto step = [&] {
    const bp::Tensor loss = bp::sum(bp::call("square", serial(weights)));
    loss.backward();
    weights.clear_grad();
    return loss.item() == 2048;
  };
  const std::jthread trainer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) step();
  });
  for (int i = 0; i < 2000; ++i) BOOST_TEST_REQUIRE(holds_in_child(step), "fork " << i);
}

BOOST_AUTO_TEST_CASE(no_child_hangs_beside_a_thread_that_makes_fourier_plans,
                     *boost::unit_test::precondition(has_caches)) {
  const bp::Tensor pulse = bp::ones({1});
  const auto has_flat_spectrum = [&](int64_t n) { return bp::real(bp::rfft(pulse, n))[-1].item() > 0.99; };
  BOOST_TEST_REQUIRE(has_flat_spectrum(1));
  const std::jthread planner([&](const std::stop_token& stop) {
    for (int64_t n = 0; !stop.stop_requested(); ++n) bp::rfft(pulse, 1 + n % 40);
  });
  for (int i = 0; i < 300; ++i) BOOST_TEST_REQUIRE(holds_in_child([&] { return has_flat_spectrum(6); }), "fork " << i);
}

BOOST_AUTO_TEST_CASE(a_lock_that_a_missing_thread_holds_is_an_error) {
  std::promise<void> entered;
  std::promise<void> forked;
  const bp::OwnedOperator waits = not_thread_safe([&] {
    entered.set_value();
    forked.get_future().wait();
  });
  const bp::Tensor x = bp::scalar(1.0);
  const std::jthread other([&] { waits(x); });
  entered.get_future().wait();
  BOOST_TEST(holds_in_child([&] {
    return static_cast<bool>(fails_with([&] { waits(x); }, {"forked while another thread was in an operator"})) &&
           (x + x).item() == 2;
  }));
  forked.set_value();
}

BOOST_AUTO_TEST_SUITE_END()
