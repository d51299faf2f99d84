#include "definitions.hpp"

namespace {

bp::Tensor standardised_over(const bp::Tensor& x, bp::Dims dims) {
  return (x - bp::mean(x, dims, true)) / bp::sqrt(bp::var(x, dims, 0, true) + 1e-5);
}

}  // namespace

BOOST_AUTO_TEST_CASE(row_norms_match_their_definitions_inside_a_residual_block) {
  const bp::Shape shape{3, 300, 77};
  check_against_definition(
      [](const Inputs& in) { return bp::layer_norm(in[0], in[1], in[2]) + bp::sin(in[0]); },
      [](const Inputs& in) { return standardised_over(in[0], {-1}) * in[1] + in[2] + bp::sin(in[0]); },
      {shape, {77}, {77}});
  check_against_definition(
      [](const Inputs& in) { return bp::rms_norm(in[0], in[1], 0.1); },
      [](const Inputs& in) { return in[0] * bp::rsqrt(bp::mean(in[0] * in[0], -1, true) + 0.1) * in[1]; },
      {shape, {77}});
}

BOOST_AUTO_TEST_CASE(batch_norm_matches_its_definition_for_features_and_for_images) {
  const auto kernel = [](const Inputs& in) { return bp::batch_norm(in[0], in[1], in[2])[0]; };
  check_against_definition(kernel, [](const Inputs& in) { return standardised_over(in[0], {0}) * in[1] + in[2]; },
                           {{900, 53}, {53}, {53}});
  const auto of_images = [](const Inputs& in) {
    return standardised_over(in[0], {0, 2, 3}) * bp::reshape(in[1], {7, 1, 1}) + bp::reshape(in[2], {7, 1, 1});
  };
  check_against_definition(kernel, of_images, {{20, 7, 19, 23}, {7}, {7}});
}

BOOST_AUTO_TEST_CASE(row_norms_take_several_dims) {
  check_against_definition(
      [](const Inputs& in) {
        return bp::layer_norm(in[0], in[1], in[2], 1e-5, {7, 1, 9});
      },
      [](const Inputs& in) {
        return standardised_over(in[0], {2, 3, 4}) * in[1] + in[2];
      },
      {{30, 20, 7, 1, 9}, {7, 1, 9}, {7, 1, 9}});
  check_against_definition(
      [](const Inputs& in) {
        return bp::rms_norm(in[0], in[1], 0, {2, 3});
      },
      [](const Inputs& in) {
        return in[0] * bp::rsqrt(bp::mean(in[0] * in[0], {1, 2}, true)) * in[1];
      },
      {{50, 2, 3}, {2, 3}});
}

BOOST_AUTO_TEST_CASE(group_norm_matches_its_definition_for_features_and_for_images) {
  const auto definition = [](const Inputs& in) {
    const bp::Tensor groups = standardised_over(bp::reshape(in[0], {in[0].size(0), 4, -1}), {2});
    const bp::Tensor channels = bp::reshape(groups, {in[0].size(0), 20, -1});
    return bp::reshape(channels * bp::unsqueeze(in[1], 1) + bp::unsqueeze(in[2], 1), in[0].shape());
  };
  for (const bp::Shape& shape : {bp::Shape{700, 20}, bp::Shape{33, 20, 3}, bp::Shape{3, 20, 37, 29}}) {
    check_against_definition([](const Inputs& in) { return bp::group_norm(in[0], 4, in[1], in[2]); }, definition,
                             {shape, {20}, {20}});
  }
}

BOOST_AUTO_TEST_CASE(float32_norms_see_a_small_spread_around_a_mean_that_they_cannot_hold) {
  const bp::Tensor x = bp::round(noise({3, 1001}, 1) * 2) + 1e7;
  const bp::Tensor wanted = standardised_over(x, {1}).to(bp::float32);
  BOOST_TEST(is_close(bp::layer_norm(x.to(bp::float32)), wanted, 0, 1e-5));
  BOOST_TEST(is_close(bp::reshape(bp::group_norm(bp::reshape(x.to(bp::float32), {1, 21, 143}), 3), x.shape()), wanted,
                      0, 1e-5));
  const auto [y, mean, var] = bp::batch_norm(x.T().to(bp::float32));
  BOOST_TEST(is_close(y, wanted.T(), 0, 1e-5));
  BOOST_TEST(is_close(mean, bp::mean(x, 1).to(bp::float32), 1e-7));
  BOOST_TEST(is_close(var, bp::var(x, 1).to(bp::float32), 1e-5));
}

BOOST_AUTO_TEST_CASE(layer_norm_of_single_elements_has_a_gradient_of_exactly_zero) {
  const auto norm = [](const Inputs& in) { return bp::layer_norm(in[0], in[1]); };
  const Inputs found = result_and_gradients(norm, {noise({9, 1}, 1), noise({1}, 2)}, bp::float32);
  BOOST_TEST(is_close(found[1], bp::zeros({9, 1})));
}

BOOST_AUTO_TEST_CASE(norm_gradients_repeat_bit_for_bit) {
  const WithThreads threads(3);
  const auto norm = [](const Inputs& in) { return bp::layer_norm(in[0], in[1]); };
  const Inputs inputs{noise({2000, 33}, 1), noise({33}, 2)};
  const bp::Tensor first = result_and_gradients(norm, inputs, bp::float32)[2];
  for (int run = 0; run < 5; ++run) BOOST_TEST(is_close(result_and_gradients(norm, inputs, bp::float32)[2], first, 0));
}

BOOST_AUTO_TEST_CASE(batch_norm_of_nothing_has_statistics_of_nan_and_gradients_of_zero) {
  for (const bp::Shape& shape : {bp::Shape{0, 2}, bp::Shape{3, 2, 0}}) {
    const bp::Tensor weight = leaf({1.0, 2.0});
    const auto [y, mean, var] = bp::batch_norm(bp::zeros(shape, bp::float64), weight);
    BOOST_TEST(is_close(mean, {NAN, NAN}));
    BOOST_TEST(is_close(var, {NAN, NAN}));
    BOOST_TEST(is_close(bp::grad(bp::sum(y), weight), {0, 0}));
  }
}

BOOST_AUTO_TEST_CASE(norms_say_what_they_refuse) {
  const bp::Tensor x = bp::ones({2, 3});
  CHECK_FAILS(bp::layer_norm(x, std::nullopt, bp::ones({2})), "layer_norm: bias must be [3]", "but is [2]");
  CHECK_FAILS(bp::layer_norm(x, std::nullopt, std::nullopt, 1e-5, {3, 2}), "normalized_shape must be", "but is [3, 2]");
  CHECK_FAILS(bp::group_norm(x, 2), "group_norm: num_groups must", "but is 2");
  CHECK_FAILS(bp::rms_norm(bp::scalar(1.0)), "rms_norm: ", "rank 0");
  CHECK_FAILS(bp::batch_norm(bp::ones({1, 3, 1})), "more than one value for each channel");
  CHECK_FAILS(bp::batch_norm(x, std::nullopt, std::nullopt, 0), "eps must be positive");
}

BOOST_AUTO_TEST_CASE(batch_norm_takes_an_empty_batch_without_channels) {
  const bp::Tensor x = bp::zeros({0}, bp::float64).requires_grad(true);
  const auto [y, mean, var] = bp::batch_norm(x);
  BOOST_TEST(is_close(y, x));
  BOOST_TEST(is_close(mean, NAN));
  BOOST_TEST(is_close(var, NAN));
  BOOST_TEST(is_close(bp::grad(bp::sum(y), x, {.create_graph = true}), x));
  BOOST_TEST(is_close(bp::grad(bp::sum(y), x), x));
}
