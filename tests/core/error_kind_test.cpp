// Each kind of error arrives as such, through every layer that puts its own words before the message.
#include "support/expect.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

BOOST_AUTO_TEST_SUITE(error_kinds)

namespace {

/// The identity, which runs one function in its forward and another in its backward.
bp::OwnedOperator identity_with(const std::function<void()>& in_forward, const std::function<void()>& in_backward) {
  return bp::make_operator(
      "identity(Tensor x) -> Tensor",
      [=](bp::Context& /*ctx*/, const bp::Tensor& x) {
        in_forward();
        return x.clone();
      },
      [=](const bp::Context& /*ctx*/, const bp::Tensor& grad) {
        in_backward();
        return grad;
      });
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_kind_crosses_every_callback_whatever_its_words) {
  const WithThreads threads(2);
  const bp::Tensor x = leaf(1.0);
  for (bp_error_kind number = BP_ERROR_REFUSED_INPUT; number <= BP_ERROR_INTERRUPTED; ++number) {
    const bp::ErrorKind kind{number};
    const std::function<void()> nothing = [] {};
    const std::function<void()> raise = [=] { bp::fail(kind, "out of memory, or first-order only: ", number); };
    const std::vector<std::function<void()>> routes{
        [&] { identity_with(raise, nothing)(x); },
        [&] { identity_with(nothing, raise)(x).backward(); },
        [&] { identity_with([&] { identity_with(raise, nothing)(x); }, nothing)(x); },
        [&] { bp::parallel_for(2, 1, [&](int64_t begin, int64_t /*end*/) { (begin == 1 ? raise : nothing)(); }); },
        [&] { bp::checkpoint([&](const bp::Tensor& y) { return identity_with(raise, nothing)(y); }, x); },
        [&] { bp::grad([&](const bp::Tensor& y) { return identity_with(nothing, raise)(y); })(x); },
        [&] {
          const bp::Tensor y = 2 * x;
          bp::add_hook(y, [&](const bp::Tensor& /*grad*/) { raise(); });
          y.backward();
        }};
    for (const auto& route : routes) BOOST_TEST(fails_as(route, kind));
  }
}

BOOST_AUTO_TEST_CASE(the_cores_own_failures_have_their_kinds) {
  CHECK_FAILS_AS(bp::matmul(bp::ones({2, 3}), bp::ones({2, 3})), refused_input);
  CHECK_FAILS_AS(bp::load("no such manifest"), refused_input);
  CHECK_FAILS_AS(bp::empty({int64_t{1} << 55}), out_of_memory);
  CHECK_FAILS_AS(bp::exp(bp::scalar(1.0).broadcast_to({int64_t{1} << 55})), out_of_memory);

  const bp::Tensor x = leaf({1.0, 2.0, 3.0, 4.0, 5.0, 6.0});
  CHECK_FAILS_AS(identity_with([] { throw std::bad_alloc(); }, [] {})(x), out_of_memory);
  CHECK_FAILS_AS(identity_with([] { throw std::out_of_range("no such row"); }, [] {})(x), refused_input);

  const bp::OwnedOperator reads = identity_with([] {}, [&] { x.raw_data(); });
  const bp::Tensor slope = bp::grad(bp::sum(bp::square(reads(x))), x, {.create_graph = true});
  CHECK_FAILS_AS(bp::grad(bp::sum(slope), x), first_order_only);

  const bp::Tensor loss = bp::sum(x * x);
  x.mark_modified();
  CHECK_FAILS_AS(loss.backward(), stale_saved_tensor);

  bp::load(test_plugin("unruly"));
  for (const char* name : {"forward_null", "forward_dtype", "forward_extra", "forward_rounds", "backward_shape",
                           "backward_dtype", "backward_extra", "backward_rounds"}) {
    BOOST_TEST_CONTEXT(name) CHECK_FAILS_AS(bp::sum(bp::call(name, x)).backward(), broken_contract);
  }
}

BOOST_AUTO_TEST_CASE(a_refusal_does_not_inherit_the_kind_of_an_earlier_failure) {
  const auto recover_and_refuse = [] {
    CHECK_FAILS_AS(bp::empty({int64_t{1} << 55}), out_of_memory);
    bp::fail("x must be positive");
  };
  CHECK_FAILS_AS(identity_with(recover_and_refuse, [] {})(bp::scalar(1.0)), refused_input);
}

BOOST_AUTO_TEST_SUITE_END()
