// Whatever in the host library puts its name before a message passes the kind of the error on.
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(error_kinds)

namespace {

/// Its backward is interrupted, with a message in the words of another kind.
struct InterruptedBackward : bp::Function<InterruptedBackward> {
  static constexpr auto signature = "interrupted_backward(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x.clone(); }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& /*grad*/) {
    bp::fail(bp::ErrorKind::interrupted, "stopped before its first-order part");
  }
};

/// The identity, whose backward can be differentiated only as far as InterruptedBackward.
struct InterruptedAtSecondOrder : bp::Function<InterruptedAtSecondOrder> {
  static constexpr auto signature = "interrupted_at_second_order(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x.clone(); }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return InterruptedBackward::apply(grad);
  }
};

struct FirstOrderIdentity : bp::Function<FirstOrderIdentity> {
  static constexpr auto signature = "first_order_identity(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x.clone(); }
  template <class T>
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) {
    return grad.clone();
  }
};

bp::Error error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const bp::Error& error) {
    return error;
  }
  throw std::logic_error("it did not fail");
}

template <class Identity>
bp::Error error_of_hessian() {
  const auto loss = [](const bp::Tensor& x) { return bp::sum(bp::square(Identity::apply(x))); };
  return error_of([&] { bp::hessian(loss)(bp::tensor({1.0, 2.0})); });
}

bool advises_differences(const bp::Error& error) {
  return std::string_view(error.what()).find("differences = true") != std::string_view::npos;
}

}  // namespace

BOOST_AUTO_TEST_CASE(hessian_advises_differences_by_the_kind_of_an_error_and_not_by_its_words) {
  const bp::Error first_order = error_of_hessian<FirstOrderIdentity>();
  BOOST_TEST((first_order.kind() == bp::ErrorKind::first_order_only));
  BOOST_TEST(advises_differences(first_order));
  const bp::Error interrupted = error_of_hessian<InterruptedAtSecondOrder>();
  BOOST_TEST((interrupted.kind() == bp::ErrorKind::interrupted));
  BOOST_TEST(!advises_differences(interrupted));
}

BOOST_AUTO_TEST_CASE(sequential_keeps_the_kind_of_a_layers_error) {
  const bp::nn::Sequential model(
      [](const bp::Tensor& /*x*/) -> bp::Tensor { bp::fail(bp::ErrorKind::interrupted, "stopped"); });
  BOOST_TEST((error_of([&] { model(bp::ones({1})); }).kind() == bp::ErrorKind::interrupted));
}

BOOST_AUTO_TEST_CASE(restore_reports_memory_that_ran_out_as_such) {
  // Both are views of little memory, but restore makes a dense copy of the source.
  const bp::Shape huge{int64_t{1} << 25, int64_t{1} << 25};
  const bp::Tensor target = bp::empty({int64_t{1} << 26}, bp::boolean).as_strided(huge, {1, 1});
  const bp::Error error = error_of([&] { bp::restore({{"x", bp::scalar(true).broadcast_to(huge)}}, {{"x", target}}); });
  BOOST_TEST((error.kind() == bp::ErrorKind::out_of_memory));
}

BOOST_AUTO_TEST_SUITE_END()
