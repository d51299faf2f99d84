#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(attention_draws_random_numbers_only_for_dropout_in_training) {
  const bp::Tensor x = bp::randn({2, 5, 4});
  const auto run = [&](double dropout, bool training) {
    bp::manual_seed(1);
    bp::nn::MultiheadAttention attention(4, 2, {.dropout = dropout});
    attention.train(training);
    bp::manual_seed(2);
    return std::pair(attention(x), bp::rand({}).item());
  };
  bp::manual_seed(2);
  const double first_draw = bp::rand({}).item();
  BOOST_TEST(run(0, true).second == first_draw);
  BOOST_TEST(run(0.5, false).second == first_draw);
  BOOST_TEST(is_close(run(0.5, false).first, run(0, true).first, 0));
  BOOST_TEST(!is_close(run(0.5, true).first, run(0, true).first, 0.01));
  CHECK_FAILS(bp::nn::MultiheadAttention(4, 2, {.dropout = -1}), "MultiheadAttention: dropout");
}

BOOST_AUTO_TEST_CASE(checkpointed_attention_drops_the_same_weights_again) {
  const bp::nn::MultiheadAttention attention(4, 2, {.causal = true, .dropout = 0.5});
  const bp::Tensor x = bp::randn({2, 5, 4}).requires_grad(true);
  bp::manual_seed(1);
  const bp::Tensor plain = bp::grad(bp::sum(bp::sin(attention(x))), x);
  bp::manual_seed(1);
  BOOST_TEST(is_close(bp::grad(bp::sum(bp::sin(bp::checkpoint(std::cref(attention), x))), x), plain, 0));
}
