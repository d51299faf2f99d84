#include "definitions.hpp"

BOOST_AUTO_TEST_CASE(softmaxes_match_their_definition_along_every_dim) {
  for (const int64_t dim : {0, 1, 2}) {
    const auto logs = [=](const Inputs& in) { return in[0] - bp::logsumexp(in[0], dim, true); };
    check_against_definition([=](const Inputs& in) { return bp::log_softmax(in[0], dim); }, logs, {{45, 37, 53}});
    check_against_definition([=](const Inputs& in) { return bp::softmax(in[0], dim); },
                             [=](const Inputs& in) { return bp::exp(logs(in)); }, {{45, 37, 53}});
  }
}

BOOST_AUTO_TEST_CASE(float32_softmax_of_millions_stays_accurate_in_rows_and_columns) {
  // Every term but the largest is exp(-1), whose rounding errors would all add up.
  constexpr int64_t length = 1 << 21;
  const double largest = 1 / (1 + (length - 1) * std::exp(-1.0));
  for (const int64_t columns : {1, 2}) {
    const bp::Tensor x = bp::zeros({length, columns});
    x[0].copy_from(bp::scalar(1));
    BOOST_TEST(is_close(bp::softmax(x, 0)[0], bp::full({columns}, largest), 1e-6));
  }
}

BOOST_AUTO_TEST_CASE(softmax_keeps_nan_to_its_own_column) {
  const bp::Tensor y = bp::softmax(bp::tensor({{NAN, 0.0F}, {1.0F, 0.0F}}), 0);
  BOOST_TEST(is_close(y, {{NAN, 0.5}, {NAN, 0.5}}));
}

BOOST_AUTO_TEST_CASE(log_softmax_keeps_the_gaps_between_huge_logits) {
  BOOST_TEST(is_close(bp::log_softmax(bp::tensor({1e8F, 1e8F})), {-std::log(2.0), -std::log(2.0)}, 1e-6));
}

BOOST_AUTO_TEST_CASE(softmax_has_a_tiny_gradient_and_not_zero_where_one_weight_rounds_to_1) {
  const bp::Tensor x = leaf({50.0, 0.0});
  const bp::Tensor first = bp::softmax(x)[0];
  const double tiny = std::exp(-50.0);
  BOOST_TEST(is_close(bp::grad(first, x, {.create_graph = true}), {tiny, -tiny}));
  BOOST_TEST(is_close(bp::grad(first, x), {tiny, -tiny}));
}
