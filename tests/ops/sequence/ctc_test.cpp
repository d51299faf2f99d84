#include "ops/nn/definitions.hpp"

namespace {

/// Tries every way of giving each step of log_probs [steps, classes] a class. The blank is 0.
bp::Tensor loss_of_every_path(const bp::Tensor& log_probs, const std::vector<int64_t>& target) {
  const int64_t steps = log_probs.size(0);
  const int64_t classes = log_probs.size(1);
  std::vector<int64_t> fitting;
  for (int64_t code = 0; code < bp::Shape::filled(steps, classes).product(); ++code) {
    std::vector<int64_t> path;
    for (int64_t rest = code; std::ssize(path) < steps; rest /= classes) path.push_back(rest % classes);
    std::vector<int64_t> labels;
    std::ranges::unique_copy(path, std::back_inserter(labels));
    std::erase(labels, 0);
    if (labels == target) fitting.insert(fitting.end(), path.begin(), path.end());
  }
  const bp::Tensor paths = bp::reshape(bp::tensor(fitting), {-1, steps});
  return -bp::logsumexp(bp::sum(bp::gather(log_probs, 1, paths.T()), 0));
}

}  // namespace

BOOST_AUTO_TEST_CASE(ctc_loss_has_the_gradient_of_the_sum_over_paths_for_any_log_probs) {
  for (const std::vector<int64_t>& target : {std::vector<int64_t>{1, 1, 2}, {2, 1, 2, 1, 1}, {2}}) {
    check_against_definition(
        [&](const Inputs& in) { return bp::ctc_loss(in[0], bp::tensor(target), 7, std::ssize(target), 0, "sum"); },
        [&](const Inputs& in) { return loss_of_every_path(in[0], target); }, {{7, 3}});
  }
}

BOOST_AUTO_TEST_CASE(ctc_loss_of_a_batch_on_threads_is_that_of_each_sequence) {
  const bp::Tensor targets = 1 + bp::argmax(noise({6, 21, 4}, 3), 2);
  const bp::Tensor steps = bp::tensor({60, 41, 50, 3, 60, 45});
  const bp::Tensor labels = bp::tensor({21, 16, 0, 1, 7, 20});
  const auto one_by_one = [&](const Inputs& in) {
    Inputs losses;
    for (int64_t i = 0; i < 6; ++i)
      losses.push_back(bp::ctc_loss(bp::select(in[0], 1, i), targets[i], steps[i], labels[i], 0, "none"));
    return bp::stack(losses);
  };
  check_against_definition([&](const Inputs& in) { return bp::ctc_loss(in[0], targets, steps, labels, 0, "none"); },
                           one_by_one, {{60, 6, 5}});
}

BOOST_AUTO_TEST_CASE(ctc_loss_passes_over_impossible_classes_and_later_steps) {
  // The only path is "1-".
  const bp::Tensor log_probs = leaf({{-INFINITY, -0.5}, {-0.25, -INFINITY}, {NAN, NAN}});
  const bp::Tensor loss = bp::ctc_loss(log_probs, bp::tensor({1}), 2, 1);
  BOOST_TEST(is_close(loss, 0.75));
  BOOST_TEST(is_close(bp::grad(loss, log_probs, {.retain_graph = true}), {{0, -1}, {-1, 0}, {0, 0}}));
  const bp::Tensor slope = bp::grad(loss, log_probs, {.create_graph = true});
  BOOST_TEST(is_close(slope, {{0, -1}, {-1, 0}, {0, 0}}));
  BOOST_TEST(is_close(bp::grad(bp::sum(slope * noise({3, 2}, 1)), log_probs), {{0, 0}, {0, 0}, {0, 0}}));
}

BOOST_AUTO_TEST_CASE(a_sequence_without_a_path_has_a_gradient_of_nan_or_with_zero_infinity_of_zero) {
  const bp::Tensor log_probs = bp::zeros({2, 2, 2}, bp::float64).requires_grad(true);
  for (const bool create_graph : {false, true}) {
    for (const bool zeroes : {false, true}) {
      const bp::Tensor losses =
          bp::ctc_loss(log_probs, bp::tensor({1, 1, 1}), bp::tensor({1, 1}), bp::tensor({2, 1}), 0, "none", zeroes);
      BOOST_TEST(is_close(losses, {zeroes ? 0 : INFINITY, 0}));
      const double none = zeroes ? 0 : NAN;
      BOOST_TEST(is_close(bp::grad(bp::sum(losses), log_probs, {.create_graph = create_graph}),
                          {{{none, none}, {0, -1}}, {{0, 0}, {0, 0}}}));
    }
  }
}

BOOST_AUTO_TEST_CASE(ctc_loss_says_what_it_refuses) {
  const bp::Tensor log_probs = bp::zeros({4, 2, 3});
  const bp::Tensor twos = bp::tensor({2, 2});
  CHECK_FAILS(bp::ctc_loss(log_probs, bp::tensor({1, 2, 3, 1}), twos, twos), "among the 3 classes, but one is 3");
  CHECK_FAILS(bp::ctc_loss(log_probs, bp::tensor({1, 2, 1}), twos, twos), "add up to more than the 3 labels");
  CHECK_FAILS(bp::ctc_loss(log_probs, bp::tensor({1, 2}), -twos, twos), "input_lengths must be from 0 to 4");
  CHECK_FAILS(bp::ctc_loss(log_probs, bp::ones({3, 2}, bp::int64), twos, twos), "targets must be [2, labels]");
}
