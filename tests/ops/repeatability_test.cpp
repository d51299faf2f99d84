#include "support/expect.hpp"
#include "support/layouts.hpp"

BOOST_AUTO_TEST_SUITE(repeatability)

namespace {

/// The loss and the gradients of a model whose every kind of kernel is large enough to be split among threads.
std::vector<bp::Tensor> one_pass() {
  bp::Generator generator(11);
  std::vector<bp::Tensor> parameters;
  const auto parameter = [&](bp::Dims shape) {
    return parameters.emplace_back((0.2 * bp::randn(shape, bp::float32, generator)).requires_grad(true));
  };
  const bp::Tensor images = parameter({24, 3, 32, 32});
  const bp::Tensor filters = parameter({32, 3, 3, 3});
  const bp::Tensor table = parameter({50, 32});
  const bp::Tensor weight = parameter({100, 32});
  const bp::Tensor bias = parameter({100});
  const bp::Tensor square = parameter({200, 200});

  const bp::Tensor features = bp::max_pool2d(bp::conv2d(images, filters), 2);
  bp::Tensor tokens = bp::reshape(features, {24, 32, 225}).T();
  tokens = bp::layer_norm(tokens + bp::embedding(whole_numbers({24, 225}, 50, bp::int64), table));
  tokens = bp::gelu(bp::scaled_dot_product_attention(tokens, tokens, tokens)) * bp::var(tokens, 0);
  const bp::Tensor logits = bp::linear(bp::reshape(tokens, {-1, 32}), weight, bias);
  const bp::Tensor factor = bp::cholesky(bp::matmul(square, square.T()) + bp::eye(200));
  const bp::Tensor loss = bp::cross_entropy(logits, whole_numbers({5400}, 100, bp::int64)) + bp::mean(factor);
  std::vector<bp::Tensor> results = bp::grad({loss}, parameters);
  results.push_back(loss);
  return results;
}

}  // namespace

BOOST_AUTO_TEST_CASE(results_repeat_bit_for_bit_at_a_given_thread_count) {
  for (const int count : {1, 2, 5}) {
    const WithThreads threads(count);
    BOOST_TEST(bp::threads() == count);
    const std::vector<bp::Tensor> first = one_pass();
    for (int round = 0; round < 3; ++round) {
      const std::vector<bp::Tensor> again = one_pass();
      for (std::size_t i = 0; i < first.size(); ++i) BOOST_TEST(is_close(again[i], first[i], 0));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
