#include <cmath>

#include "support/expect.hpp"

namespace {

bp::Tensor soft_dtw(const bp::Tensor& x, const bp::Tensor& y, double gamma = 1) {
  bp::load(SOURCE_DIR "/plugins/soft_dtw");
  return bp::call("soft_dtw", x, y, gamma);
}

/// Adds the cost of every path from (i, j) to the last corner of `distances`, which is [batch, n, m].
void list_paths(const bp::Tensor& distances, int64_t i, int64_t j, const bp::Tensor& so_far,
                std::vector<bp::Tensor>& costs) {
  if (i == distances.shape()[1] || j == distances.shape()[2]) return;
  const bp::Tensor cost = so_far + bp::select(bp::select(distances, 2, j), 1, i);
  if (i + 1 == distances.shape()[1] && j + 1 == distances.shape()[2]) costs.push_back(cost);
  list_paths(distances, i + 1, j, cost, costs);
  list_paths(distances, i, j + 1, cost, costs);
  list_paths(distances, i + 1, j + 1, cost, costs);
}

/// The definition, with no recurrence.
bp::Tensor over_all_paths(const bp::Tensor& x, const bp::Tensor& y, double gamma) {
  const bp::Tensor differences = bp::unsqueeze(x, 2) - bp::unsqueeze(y, 1);
  std::vector<bp::Tensor> costs;
  list_paths(bp::sum(differences * differences, {-1}), 0, 0, bp::zeros({}, bp::float64), costs);
  return -gamma * bp::logsumexp(bp::stack(costs, 0) / -gamma, {0});
}

}  // namespace

BOOST_AUTO_TEST_CASE(values_and_gradients_match_the_soft_minimum_over_all_paths) {
  bp::api().seed_random(1);
  for (const auto& [n, m] : {std::pair{1, 1}, {1, 4}, {3, 1}, {2, 2}, {4, 5}, {5, 3}}) {
    for (const double gamma : {0.01, 1.0, 30.0}) {
      const bp::Tensor x = bp::randn({3, n, 2}, bp::float64).requires_grad(true);
      const bp::Tensor y = bp::randn({3, m, 2}, bp::float64).requires_grad(true);
      const bp::Tensor weights = bp::randn({3}, bp::float64);
      const bp::Tensor got = soft_dtw(x, y, gamma);
      const bp::Tensor want = over_all_paths(x, y, gamma);
      BOOST_TEST(is_close(got, want, 1e-12, 1e-12));
      BOOST_TEST(is_close(soft_dtw(x.to(bp::float32), y.to(bp::float32), gamma), want.to(bp::float32), 1e-5, 1e-5));
      for (const bp::Tensor& input : {x, y}) {
        const auto gradient = [&](const bp::Tensor& z) {
          return bp::grad(bp::sum(z * weights), input, {.retain_graph = true});
        };
        BOOST_TEST(is_close(gradient(got), gradient(want), 1e-10, 1e-11));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_tiny_gamma_or_huge_distances_give_the_best_path_alone) {
  for (const auto& [scale, gamma] : {std::pair{1.0, 1e-300}, {1e100, 1.0}}) {
    const bp::Tensor x = leaf({{0.0}, {scale}, {5 * scale}});
    const bp::Tensor value = soft_dtw(x, leaf({{0.0}, {4 * scale}}), gamma);
    BOOST_TEST(is_close(value, 2 * scale * scale));
    BOOST_TEST(is_close(bp::grad(value, x), {{0.0}, {2 * scale}, {2 * scale}}));
  }
}

BOOST_AUTO_TEST_CASE(long_sequences_whose_paths_all_tie_keep_an_exact_gradient) {
  // Every path starts in the first cell, whose distance alone is not zero, and half a million more follow.
  bp::Tensor x = bp::zeros({700, 1}, bp::float64);
  x.mutable_data<double>()[0] = 1e6;
  x.requires_grad(true);
  const bp::Tensor grad = bp::grad(soft_dtw(x, bp::zeros({700, 1}, bp::float64), 1e-6), x);
  BOOST_TEST(is_close(bp::sum(grad), 2e6));
}

BOOST_AUTO_TEST_CASE(nan_and_infinity_reach_the_result) {
  const bp::Tensor y = leaf({{1.0}, {2.0}});
  for (const double odd : {std::nan(""), HUGE_VAL}) {
    BOOST_TEST(is_close(soft_dtw(leaf({{odd}, {0.0}, {0.0}}), y), odd));
    BOOST_TEST(is_close(soft_dtw(leaf({{0.0}, {odd}, {0.0}}), y), odd));
  }
}

BOOST_AUTO_TEST_CASE(bad_input_is_refused_with_the_cause) {
  const bp::Tensor x = bp::ones({4, 2});
  CHECK_FAILS(soft_dtw(x, bp::ones({4})),
              "soft_dtw: a sequence is [..., steps, features], but x is [4, 2] and y is [4]");
  CHECK_FAILS(soft_dtw(x, bp::ones({4, 3})), "features must match", "[4, 3]");
  CHECK_FAILS(soft_dtw(x, bp::ones({0, 2})), "at least one step");
  CHECK_FAILS(soft_dtw(x, bp::ones({5, 4, 2})), "batch dims must match");
  for (const double gamma : {0.0, -1.0, HUGE_VAL, std::nan("")}) CHECK_FAILS(soft_dtw(x, x, gamma), "gamma must be");
}
