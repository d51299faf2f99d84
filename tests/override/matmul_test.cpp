// An override lasts as long as the process, so these tests are a program of their own.
#include "support/expect.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

namespace {

struct Use {
  std::string name;
  std::vector<bp::Shape> shapes;
  std::function<bp::Tensor(const std::vector<bp::Tensor>&)> forward;
  bool multiplies_in_forward = true;
};

bp::Tensor dominant(const bp::Tensor& square) { return square + 100 * bp::eye(square.size(0), square.dtype()); }

std::vector<Use> uses() {
  return {{"matmul", {{7, 5}, {5, 3}}, [](const auto& x) { return bp::matmul(x[0], x[1]); }},
          {"batched", {{3, 70, 50}, {3, 50, 90}}, [](const auto& x) { return bp::matmul(x[0], x[1]); }},
          {"vector", {{5}, {5, 3}}, [](const auto& x) { return bp::matmul(x[0], x[1]); }},
          {"einsum",
           {{4, 5}, {6, 5}},
           [](const auto& x) {
             return bp::einsum("ij,kj->ik", {x[0], x[1]});
           }},
          {"linear", {{2, 4, 5}, {6, 5}, {6}}, [](const auto& x) { return bp::linear(x[0], x[1], x[2]); }},
          {"conv2d", {{6, 8, 20, 20}, {16, 8, 3, 3}, {16}}, [](const auto& x) { return bp::conv2d(x[0], x[1], x[2]); }},
          {"attention",
           {{2, 3, 40, 8}, {2, 3, 40, 8}, {2, 3, 40, 8}},
           [](const auto& x) { return bp::scaled_dot_product_attention(x[0], x[1], x[2]); }},
          {"solve", {{6, 6}, {6, 2}}, [](const auto& x) { return bp::solve(dominant(x[0]), x[1]); }, false},
          {"cholesky", {{150, 150}}, [](const auto& x) { return bp::cholesky(dominant(x[0] + x[0].T())); }, false}};
}

struct Outcome {
  std::vector<bp::Tensor> result_and_gradients;
  int64_t forward_count = 0;
  int64_t backward_count = 0;
};

Outcome outcome_of(const Use& use, const std::function<int64_t()>& take_count) {
  bp::Generator generator(5);
  std::vector<bp::Tensor> inputs;
  inputs.reserve(use.shapes.size());
  for (const bp::Shape& shape : use.shapes)
    inputs.push_back(bp::randn(shape, bp::float64, generator).requires_grad(true));
  Outcome outcome;
  const bp::Tensor result = use.forward(inputs);
  outcome.forward_count = take_count();
  outcome.result_and_gradients = bp::grad({result}, inputs, {bp::randn(result.shape(), bp::float64, generator)});
  outcome.backward_count = take_count();
  outcome.result_and_gradients.push_back(result);
  return outcome;
}

}  // namespace

BOOST_FIXTURE_TEST_CASE(an_overriding_matmul_serves_other_operators_and_their_backwards, Scratch) {
  const WithThreads threads(3);
  std::map<std::string, Outcome> standard;
  for (const Use& use : uses()) standard[use.name] = outcome_of(use, [] { return 0; });
  CHECK_FAILS(bp::Operator("matmul").replaced(), "matmul: has replaced no other");

  // Two deep, to show that each reaches the one before it.
  bp::load(SOURCE_DIR "/plugins/blas/override.toml");
  bp::load(write("ops.toml", "[[plugin]]\noverride = true\nlibrary = '" + test_plugin("counting_matmul") + "'"));
  BOOST_TEST(std::string_view(bp::Operator("matmul").replaced().info().library).ends_with("libblas_matmul.so"));
  for (const Use& use : uses()) {
    BOOST_TEST_CONTEXT(use.name) {
      const Outcome got = outcome_of(use, [] { return bp::call("take_matmul_count").item<int64_t>(); });
      BOOST_TEST((got.forward_count > 0 || !use.multiplies_in_forward));
      BOOST_TEST(got.backward_count > 0);
      for (std::size_t i = 0; i < got.result_and_gradients.size(); ++i) {
        BOOST_TEST(is_close(got.result_and_gradients[i], standard[use.name].result_and_gradients[i], 1e-11, 1e-11));
      }
    }
  }

  const bp::Tensor a = whole_numbers({5, 4}, 9, bp::int64);
  for (const bp::Tensor& left : in_every_layout(a.to(bp::float32))) {
    for (const bp::Tensor& right : in_every_layout(a.T().to(bp::float32))) {
      BOOST_TEST(is_close(bp::matmul(left, right), bp::matmul(a, a.T()).to(bp::float32), 0));
    }
  }
}
