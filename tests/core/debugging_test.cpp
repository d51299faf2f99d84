#include "support/counted_memory.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(debugging)

BOOST_AUTO_TEST_CASE(a_hook_sees_the_whole_gradient_once_and_may_replace_it) {
  const bp::Tensor x = leaf(1.0);
  const bp::Tensor y = x + 1;
  std::vector<double> seen;
  bp::add_hook(y, [&](const bp::Tensor& grad) {
    seen.push_back(grad.item());
    return grad * 2;
  });
  (2 * y + 3 * y).backward();
  BOOST_TEST(seen == std::vector<double>{5});
  BOOST_TEST(x.grad().item() == 10);
}

BOOST_AUTO_TEST_CASE(hooks_run_in_order_until_they_are_removed) {
  const bp::Tensor x = leaf(1.0);
  auto captured = std::make_shared<int>(1);
  bp::Hook first = bp::add_hook(x, [captured](const bp::Tensor& grad) { return grad + *captured; });
  bp::Hook second;
  second = bp::add_hook(x, [&](const bp::Tensor& grad) {
    second.remove();
    return grad * 10;
  });
  BOOST_TEST(bp::grad(x * 2, x).item() == 30);
  BOOST_TEST(bp::grad(x * 2, x).item() == 3);
  first.remove();
  BOOST_TEST(captured.use_count() == 1);
  BOOST_TEST(bp::grad(x * 2, x).item() == 2);
}

BOOST_AUTO_TEST_CASE(a_hook_cannot_spoil_a_gradient_that_others_share) {
  const bp::Tensor a = leaf(1.0);
  const bp::Tensor b = leaf(1.0);
  bp::add_hook(b, [](bp::Tensor grad) { return grad *= 5; });
  (a + b).backward();
  BOOST_TEST(is_close(bp::stack({a.grad(), b.grad()}), {1, 5}));
}

BOOST_AUTO_TEST_CASE(a_bad_hook_is_named) {
  const bp::Tensor y = bp::exp(leaf(1.0));
  bp::Hook wrong = bp::add_hook(y, [](const bp::Tensor&) { return bp::ones({2}); });
  CHECK_FAILS(y.backward(), "hook on the result of exp", "float32 [2]");
  wrong.remove();
  bp::add_hook(y, [](const bp::Tensor&) { throw std::runtime_error("stop here"); });
  CHECK_FAILS(y.backward(), "hook", "stop here");
  CHECK_FAILS(bp::add_hook(bp::ones({}), [](const bp::Tensor&) {}), "does not require");
}

BOOST_AUTO_TEST_CASE(a_retained_gradient_accumulates_as_a_leafs_does) {
  const bp::Tensor x = leaf({1.0, 2.0});
  const bp::Tensor y = x + x;
  BOOST_TEST(!y.retain_grad().grad().defined());
  for (int pass = 0; pass < 2; ++pass) bp::sum(y * bp::stop_gradient(x)).backward({.retain_graph = true});
  bp::grad(bp::sum(y), x);
  BOOST_TEST(is_close(y.grad(), {2, 4}));
  BOOST_TEST(is_close(x.grad(), {4, 8}));
  y.clear_grad();
  BOOST_TEST(!y.grad().defined());
}

BOOST_AUTO_TEST_CASE(a_checkpoint_keeps_no_activations_and_gives_the_same_gradients) {
  const bp::Tensor x = bp::linspace(0, 1, 1000, bp::float64).requires_grad(true);
  const bp::Tensor captured = leaf(0.9);
  const auto block = [&](bp::Tensor h) {
    for (int i = 0; i < 10; ++i) h = bp::tanh(h * captured + 0.1);
    return h;
  };
  const std::vector<bp::Tensor> plain = bp::grad({bp::sum(block(x))}, {x, captured});

  const CountedMemory memory;
  const bp::Tensor y = bp::sum(bp::checkpoint(block, x));
  BOOST_TEST(memory.live_bytes() < 100);
  for (int pass = 0; pass < 2; ++pass) {
    const std::vector<bp::Tensor> again = bp::grad({y}, {x, captured}, {}, {.retain_graph = true});
    BOOST_TEST(is_close(again[0], plain[0], 0));
    BOOST_TEST(is_close(again[1], plain[1], 0));
  }
}

BOOST_AUTO_TEST_CASE(nested_checkpoints_can_be_differentiated_twice) {
  const auto inner = [](const bp::Tensor& t) { return bp::exp(t) * t; };
  const auto second_derivative = [&](bool checkpointed) {
    const bp::Tensor x = leaf(0.5);
    const auto outer = [&](const bp::Tensor& t) {
      return bp::sin(checkpointed ? bp::checkpoint(inner, t * t) : inner(t * t));
    };
    return bp::grad(bp::grad(checkpointed ? bp::checkpoint(outer, x) : outer(x), x, {.create_graph = true}), x);
  };
  BOOST_TEST(is_close(second_derivative(true), second_derivative(false)));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_draws_the_same_random_numbers_again) {
  const bp::Tensor x = leaf({1.0, 1.0, 1.0});
  const bp::Tensor y = bp::checkpoint([](const bp::Tensor& t) { return t * bp::rand({3}, bp::float64); }, x);
  bp::sum(y).backward();
  BOOST_TEST(is_close(x.grad(), y, 0));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_starts_each_run_from_the_same_state_and_holds_no_leaf) {
  const CountedMemory memory;
  {
    const bp::Tensor x = leaf(1.0);
    const auto noisy = [random = bp::Generator(1)](const bp::Tensor& t) mutable { return t * t * random.normal(); };
    const bp::Tensor y = bp::checkpoint(noisy, x);
    y.backward({.create_graph = true});
    BOOST_TEST(is_close(x.grad(), 2 * y));
  }
  BOOST_TEST(memory.live_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(a_checkpoint_that_cannot_be_repeated_is_an_error) {
  const bp::Tensor x = leaf(1.0);
  const bp::Tensor shift = bp::scalar(1.0);
  const bp::Tensor shifted = bp::checkpoint([&] { return bp::exp(x + shift); });
  shift.copy_from(bp::scalar(2.0));
  CHECK_FAILS(shifted.backward(), "checkpointed", "overwritten");

  int runs = 0;
  const bp::Tensor fickle = bp::checkpoint([&] { return runs++ == 0 ? bp::sin(x) : bp::cos(x); });
  CHECK_FAILS(fickle.backward(), "checkpointed", "other calls");

  bp::Tensor h = x * 1;
  for (int i = 0; i < 3; ++i) h = bp::checkpoint([&] { return h * (x + 1); });
  CHECK_FAILS(h.backward(), "checkpointed", "by reference");

  const bp::Tensor batch = bp::tensor(3.0F);
  const bp::Tensor converted = bp::checkpoint([](auto& a, auto& b) { return a.to(bp::float64) * b; }, batch, x);
  batch.copy_from(bp::scalar(100));
  CHECK_FAILS(converted.backward(), "checkpointed", "overwritten");

  const bp::Tensor reused = bp::checkpoint([&] {
    const bp::Tensor buffer = bp::scalar(1.0);
    bp::Tensor product = buffer * x;
    buffer.copy_from(bp::scalar(10));
    return product;
  });
  CHECK_FAILS(reused.backward(), "mul", "overwritten");
}

BOOST_AUTO_TEST_CASE(anomaly_mode_names_the_forward_that_first_makes_a_nan_and_its_line) {
  const bp::Tensor x = leaf({-1.0, 0.0});
  const bp::Tensor already = bp::log(x);
  const bp::DetectAnomalies detect;
  const auto here = [](int line) { return bp::message("debugging_test.cpp:", line); };
  CHECK_FAILS(bp::exp(bp::log(x) + 1), "log: ", "NaN", here(__LINE__));
  CHECK_FAILS(x / x.to(bp::float32), "div: ", here(__LINE__));
  CHECK_FAILS(bp::call("sqrt", x), "sqrt: ", here(__LINE__));
  BOOST_TEST(std::isnan((already * 2)[0].item()));
}

BOOST_AUTO_TEST_CASE(anomaly_mode_names_the_backward_that_first_makes_a_nan_and_its_forwards_line) {
  const bp::Tensor x = leaf(0.0);
  {
    const bp::DetectAnomalies detect;
    const auto [root, line] = std::pair{bp::sqrt(x), __LINE__};
    const bp::Tensor y = root * 0;
    const std::string place = bp::message("debugging_test.cpp:", line);
    CHECK_FAILS(y.backward(), "sqrt backward", "gradient of x", place);
  }
  (bp::sqrt(x) * 0).backward();
  BOOST_TEST(std::isnan(x.grad().item()));
}

BOOST_AUTO_TEST_SUITE_END()
