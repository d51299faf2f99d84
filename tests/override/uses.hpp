// The operators that have matrix products in them, and how to see where those go under the plugin counting_matmul.
#pragma once

#include <map>

#include "support/expect.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

namespace backplane::testing {

struct Use {
  std::string name;
  std::vector<Shape> shapes;
  std::function<Tensor(const std::vector<Tensor>&)> forward;
  /// Calls of the operator matmul in the forward.
  int64_t calls;
  /// Products of two matrices inside other operators' forwards, and inside the backward.
  int64_t forward_products;
  int64_t backward_products;
};

inline std::vector<Use> uses() {
  using Inputs = std::vector<Tensor>;
  const auto product = [](const Inputs& x) { return matmul(x[0], x[1]); };
  const auto contraction = [](const Inputs& x) { return einsum("ij,kj->ik", {x[0], x[1]}); };
  const auto convolution = [](const Inputs& x) { return conv2d(x[0], x[1], x[2]); };
  const auto attention = [](const Inputs& x) { return scaled_dot_product_attention(x[0], x[1], x[2]); };
  const auto recurrence = [](const Inputs& x) { return lstm_layer(x[0], x[1], x[2])[0]; };
  const auto dominant = [](const Tensor& square) { return square + 100 * eye(square.size(0), square.dtype()); };
  return {{"matmul", {{7, 5}, {5, 3}}, product, 1, 0, 2},
          {"batched", {{3, 70, 50}, {3, 50, 90}}, product, 1, 0, 6},
          {"batch by matrix", {{3, 7, 5}, {5, 4}}, product, 1, 0, 2},
          {"matrix by batch", {{7, 5}, {3, 5, 4}}, product, 1, 0, 6},
          {"broadcast batches", {{2, 1, 7, 5}, {3, 5, 4}}, product, 1, 0, 12},
          {"vector by matrix", {{5}, {5, 3}}, product, 1, 0, 2},
          {"batch by vector", {{2, 3, 5}, {5}}, product, 1, 0, 2},
          {"two vectors", {{5}, {5}}, product, 1, 0, 2},
          {"einsum", {{4, 5}, {6, 5}}, contraction, 1, 0, 2},
          {"linear", {{2, 4, 5}, {6, 5}, {6}}, [](const Inputs& x) { return linear(x[0], x[1], x[2]); }, 0, 1, 2},
          {"conv2d", {{6, 8, 20, 20}, {16, 8, 3, 3}, {16}}, convolution, 0, 6, 12},
          {"attention", {{2, 3, 40, 8}, {2, 3, 40, 8}, {2, 3, 40, 8}}, attention, 0, 12, 30},
          {"lstm", {{4, 2, 5}, {12, 5}, {12, 3}}, recurrence, 0, 5, 7},
          {"solve", {{6, 6}, {6, 2}}, [=](const Inputs& x) { return solve(dominant(x[0]), x[1]); }, 0, 0, 1},
          {"cholesky", {{150, 150}}, [=](const Inputs& x) { return cholesky(dominant(x[0] + x[0].T())); }, 0, 8, 26}};
}

/// How often counting_matmul was entered.
struct Counts {
  int64_t as_operator = 0;
  int64_t as_extension = 0;
};

inline Counts take_counts() {
  const std::vector<int64_t> counts = call("take_matmul_counts").to_vector<int64_t>();
  return {counts[0], counts[1]};
}

struct Outcome {
  std::vector<Tensor> result_and_gradients;
  Counts forward;
  Counts backward;
};

inline Outcome outcome_of(const Use& use, const std::function<Counts()>& counts = take_counts) {
  const WithThreads threads(3);
  Generator generator(5);
  std::vector<Tensor> inputs;
  inputs.reserve(use.shapes.size());
  for (const Shape& shape : use.shapes) inputs.push_back(randn(shape, float64, generator).requires_grad(true));
  Outcome outcome;
  const Tensor result = use.forward(inputs);
  outcome.forward = counts();
  outcome.result_and_gradients = grad({result}, inputs, {randn(result.shape(), float64, generator)});
  outcome.backward = counts();
  outcome.result_and_gradients.push_back(result);
  return outcome;
}

/// A fixture. The first one records what the standard matmul gives, and then overrides it for good.
class Overridden {
 public:
  Overridden() {
    if (standard.empty()) {
      CHECK_FAILS(Operator("matmul").replaced(), "matmul: has replaced no other");
      for (const Use& use : uses()) standard[use.name] = outcome_of(use, [] { return Counts(); });
      const std::string library = test_plugin("counting_matmul");
      load(Scratch().write("ops.toml", "[[plugin]]\noverride = true\nlibrary = '" + library + "'"));
    }
    call("set_matmul_mode", "delegate");
  }

  /// Holds the values of each use against the standard matmul's, and lets `check_counts` judge the counts.
  static void check_every_use(const std::function<void(const Use&, const Outcome&)>& check_counts) {
    for (const Use& use : uses()) {
      BOOST_TEST_INFO_SCOPE(use.name);
      const Outcome got = outcome_of(use);
      check_counts(use, got);
      for (std::size_t i = 0; i < got.result_and_gradients.size(); ++i) {
        BOOST_TEST(is_close(got.result_and_gradients[i], standard[use.name].result_and_gradients[i], 1e-11, 1e-11));
      }
    }
  }

 private:
  static inline std::map<std::string, Outcome> standard;
};

}  // namespace backplane::testing
