#include "definitions.hpp"

namespace {

/// For classes along dim 1, of which class 3 is ignored.
bp::Tensor smoothed_class_losses(const bp::Tensor& x, const bp::Tensor& target, double smoothing) {
  const bp::Tensor logs = x - bp::logsumexp(x, 1, true);
  const bp::Tensor own = bp::squeeze(bp::gather(logs, 1, bp::unsqueeze(target, 1)), 1);
  return bp::masked_fill(-(1 - smoothing) * own - smoothing * bp::mean(logs, 1), target == 3, 0);
}

}  // namespace

BOOST_AUTO_TEST_CASE(cross_entropy_matches_its_definition_with_smoothing_and_ignored_rows) {
  for (const bp::Shape& shape : {bp::Shape{700, 67}, bp::Shape{20, 7, 9, 31}}) {
    bp::Shape rows = shape;
    rows.erase(1);
    const bp::Tensor target = whole_numbers(rows, shape[1], bp::int64);
    for (const double smoothing : {0.0, 0.2}) {
      const auto each = [&](const Inputs& in) { return smoothed_class_losses(in[0], target, smoothing); };
      check_against_definition([&](const Inputs& in) { return bp::cross_entropy(in[0], target, "none", 3, smoothing); },
                               each, {shape});
      check_against_definition([&](const Inputs& in) { return bp::cross_entropy(in[0], target, "mean", 3, smoothing); },
                               [&](const Inputs& in) { return bp::sum(each(in)) / bp::sum(target != 3); }, {shape});
    }
  }
}

BOOST_AUTO_TEST_CASE(cross_entropy_takes_one_row_of_logits) {
  const bp::Tensor x = leaf({0.0, std::log(3.0)});
  const bp::Tensor loss = bp::cross_entropy(x, bp::scalar(0));
  BOOST_TEST(is_close(loss, std::log(4.0)));
  BOOST_TEST(is_close(bp::grad(loss, x), {-0.75, 0.75}));
}

BOOST_AUTO_TEST_CASE(cross_entropy_of_a_confident_prediction_is_tiny_and_not_zero) {
  const bp::Tensor x = leaf({{50.0, 0.0}});
  const bp::Tensor loss = bp::cross_entropy(x, bp::tensor({0}));
  const double tiny = std::exp(-50.0);
  BOOST_TEST(is_close(loss, tiny));
  BOOST_TEST(is_close(bp::grad(loss, x, {.create_graph = true}), {{-tiny, tiny}}));
  BOOST_TEST(is_close(bp::grad(loss, x), {{-tiny, tiny}}));
}

BOOST_AUTO_TEST_CASE(cross_entropy_can_be_run_backward_again_with_another_upstream_gradient) {
  const bp::Tensor x = leaf({{0.0, 0.0}});
  const bp::Tensor loss = bp::cross_entropy(x, bp::tensor({1}));
  loss.backward(bp::scalar(4.0), {.retain_graph = true});
  loss.backward({.retain_graph = true});
  loss.backward(bp::scalar(-2.0));
  BOOST_TEST(is_close(x.grad(), {{1.5, -1.5}}));
}

BOOST_AUTO_TEST_CASE(cross_entropy_gives_ignored_rows_no_gradient_even_if_all_are) {
  const bp::Tensor x = leaf({{1.0, NAN}, {-INFINITY, -INFINITY}});
  const bp::Tensor loss = bp::cross_entropy(x, bp::tensor({-100, -100}));
  BOOST_TEST(std::isnan(loss.item()));
  BOOST_TEST(is_close(bp::grad(loss, x, {.create_graph = true}), {{0, 0}, {0, 0}}));
  BOOST_TEST(is_close(bp::grad(loss, x), {{0, 0}, {0, 0}}));
}

BOOST_AUTO_TEST_CASE(pointwise_losses_match_their_definitions_on_large_inputs) {
  const bp::Shape shape{301, 350};
  for (const bp::Shape& other : {shape, bp::Shape{350}}) {
    check_against_definition([](const Inputs& in) { return bp::mse_loss(in[0], in[1]); },
                             [](const Inputs& in) { return bp::mean(bp::square(in[0] - in[1])); }, {shape, other});
  }
  const auto huber = [](const Inputs& in) {
    const bp::Tensor distance = bp::abs(in[0] - in[1]);
    return bp::sum(bp::square(distance) - bp::square(bp::relu(distance - 0.5))) / 2;
  };
  check_against_definition([](const Inputs& in) { return bp::huber_loss(in[0], in[1], "sum", 0.5); }, huber,
                           {shape, shape});

  const auto entropy = [](const Inputs& in) { return bp::mean(bp::softplus(in[0]) - bp::sigmoid(in[1]) * in[0]); };
  check_against_definition(
      [](const Inputs& in) { return bp::binary_cross_entropy_with_logits(in[0], bp::sigmoid(in[1])); }, entropy,
      {shape, shape});
  check_against_definition(
      [](const Inputs& in) { return bp::binary_cross_entropy(bp::sigmoid(in[0]), bp::sigmoid(in[1])); }, entropy,
      {shape, shape});
}

BOOST_AUTO_TEST_CASE(float32_loss_over_millions_of_elements_stays_accurate) {
  const bp::Tensor x = bp::full({1 << 22}, 0.1);
  BOOST_TEST(is_close(bp::mse_loss(x, bp::zeros(x.shape())), 0.01, 1e-6));
}

BOOST_AUTO_TEST_CASE(binary_cross_entropy_has_the_slope_of_its_stopped_logarithms) {
  const bp::Tensor x = leaf({0.0, 0.0, 1.0, 1.0, 1e-20});
  const bp::Tensor loss = bp::binary_cross_entropy(x, bp::tensor({0.0, 1.0, 0.0, 1.0, 1.0}), "sum");
  const bp::Tensor slope = bp::grad(loss, x, {.create_graph = true});
  BOOST_TEST(is_close(slope, {1, 0, 0, -1, -1e20}));
  BOOST_TEST(is_close(bp::grad(bp::sum(slope), x, {.retain_graph = true}), {1, 0, 0, 1, 1e40}));
  BOOST_TEST(is_close(bp::grad(loss, x), slope.detach()));
}

BOOST_AUTO_TEST_CASE(losses_say_what_they_refuse) {
  const bp::Tensor x = bp::full({2, 3}, 0.5);
  CHECK_FAILS(bp::cross_entropy(x, bp::tensor({0, 3})), "cross_entropy: target 3 is out of range for 3 classes");
  CHECK_FAILS(bp::cross_entropy(x, bp::tensor({0})), "target must be [2] since x is [2, 3], but is [1]");
  CHECK_FAILS(bp::cross_entropy(x, bp::tensor({0, 1}), "mean", -100, NAN), "label_smoothing");
  CHECK_FAILS(bp::cross_entropy(bp::scalar(1.0), bp::scalar(0)), "rank 0");
  CHECK_FAILS(bp::mse_loss(x, x, "average"), "mse_loss: reduction must be", "average");
  CHECK_FAILS(bp::huber_loss(x, x, "mean", 0), "delta must be positive");
  CHECK_FAILS(bp::binary_cross_entropy(x, x + 1), "target must be from 0 to 1, but has the element 1.5");
  CHECK_FAILS(bp::binary_cross_entropy_with_logits(x, bp::ones({3})), "x is [2, 3] and target is [3]");
}
