// linear, embedding and dropout.
#include "definitions.hpp"

BOOST_AUTO_TEST_CASE(linear_matches_matmul_for_dense_and_transposed_inputs) {
  check_against_definition([](const Inputs& in) { return bp::linear(in[0], in[1], in[2]); },
                           [](const Inputs& in) { return bp::matmul(in[0], in[1].T()) + in[2]; },
                           {{5, 130, 67}, {150, 67}, {150}});
  check_against_definition([](const Inputs& in) { return bp::linear(in[0].T(), in[1].T(), in[2]).T(); },
                           [](const Inputs& in) { return (bp::matmul(in[0].T(), in[1]) + in[2]).T(); },
                           {{67, 130}, {67, 50}, {130, 1}});
}

BOOST_AUTO_TEST_CASE(linear_adds_up_the_gradients_of_a_tensor_that_it_uses_again) {
  check_against_definition([](const Inputs& in) { return bp::linear(bp::linear(in[0], in[0]), in[0]); },
                           [](const Inputs& in) { return bp::matmul(bp::matmul(in[0], in[0].T()), in[0].T()); },
                           {{40, 40}});
}

BOOST_AUTO_TEST_CASE(linear_takes_a_vector_as_its_weight) {
  const bp::Tensor y = bp::linear(bp::tensor({{1.0, 2.0}, {3.0, 4.0}}), bp::tensor({10.0, 1.0}), 0.5);
  BOOST_TEST(is_close(y, {12.5, 34.5}));
}

BOOST_AUTO_TEST_CASE(embedding_matches_indexing_when_a_table_is_read_twice) {
  const bp::Tensor index = whole_numbers({30, 70}, 50, bp::int64);
  check_against_definition(
      [&](const Inputs& in) { return bp::embedding(index, in[0]) * bp::embedding(49 - index, in[0]); },
      [&](const Inputs& in) { return in[0][index] * in[0][49 - index]; }, {{50, 67}});
}

BOOST_AUTO_TEST_CASE(embedding_keeps_an_integer_table_exact) {
  const int64_t large = (int64_t{1} << 60) + 1;
  BOOST_TEST(bp::embedding(bp::tensor({1}), bp::tensor({{int64_t{0}}, {large}})).item<int64_t>() == large);
}

BOOST_AUTO_TEST_CASE(dropout_depends_only_on_the_seed_and_the_index) {
  const bp::Tensor x = noise({300, 400}, 1);
  const auto on_threads = [&](int count, const bp::Tensor& input) {
    const WithThreads threads(count);
    return bp::dropout(input, 0.3, 42);
  };
  const bp::Tensor y = on_threads(1, x);
  BOOST_TEST(is_close(on_threads(3, x), y, 0));
  BOOST_TEST(is_close(on_threads(2, x.T().contiguous().T()), y, 0));
  BOOST_TEST(is_close(on_threads(1, x.to(bp::float32)) == 0, y == 0));
}

BOOST_AUTO_TEST_CASE(dropout_drops_its_share_independently_for_each_seed) {
  const bp::Tensor x = bp::ones({100000}, bp::float64).requires_grad(true);
  const bp::Tensor y = bp::dropout(x, 0.25, 1);
  const auto share = [](const bp::Tensor& mask) { return bp::mean(mask.to(bp::float64)); };
  // Five standard deviations each.
  BOOST_TEST(is_close(share(y == 0), 0.25, 0, 0.007));
  BOOST_TEST(is_close(share((y == 0) & (bp::dropout(x, 0.25, 2) == 0)), 0.0625, 0, 0.004));
  BOOST_TEST(is_close(y, (y != 0).to(bp::float64) / 0.75));
  BOOST_TEST(is_close(bp::grad(bp::sum(y), x), y.detach()));
  BOOST_TEST(is_close(bp::dropout(x, 1, 1), bp::zeros(x.shape(), bp::float64)));
}

BOOST_AUTO_TEST_CASE(layers_say_what_they_refuse) {
  const bp::Tensor x = bp::ones({2, 3});
  CHECK_FAILS(bp::linear(x, bp::ones({3, 4})), "linear: ", "x is [2, 3] and weight is [3, 4]");
  CHECK_FAILS(bp::linear(x, bp::ones({4, 3}), bp::ones({3})), "bias", "[2, 4]", "[3]");
  CHECK_FAILS(bp::embedding(bp::tensor({-1}), x), "embedding: index -1 is out of range for 2 rows");
  CHECK_FAILS(bp::embedding(bp::tensor({0}), bp::ones({3})), "weight must be [rows, width]");
  CHECK_FAILS(bp::dropout(x, NAN, 0), "dropout: p must be from 0 to 1");
}

BOOST_AUTO_TEST_CASE(linear_keeps_every_digit_of_an_integer) {
  const int64_t large = (int64_t{1} << 60) + 1;
  const bp::Tensor x = bp::tensor({{large, int64_t{1}}});
  const bp::Tensor weight = bp::tensor({{1, 2}, {3, 4}});
  const bp::Tensor y = bp::linear(x, weight, bp::tensor({10, 20}));
  BOOST_TEST((y.dtype() == bp::int64 && y.to_vector<int64_t>() == std::vector{large + 12, 3 * large + 24}));
  BOOST_TEST(bp::linear(x, weight[0]).item<int64_t>() == large + 2);
}
