#include "ops/nn/definitions.hpp"

namespace {

bp::Tensor hat_filter(const bp::Tensor& d) { return bp::relu(1 - d); }

bp::Tensor keys_filter(const bp::Tensor& d) {
  return bp::where(d < 1, (1.25 * d - 2.25) * d * d + 1, bp::where(d < 2, -0.75 * (d - 1) * (d - 2) * (d - 2), 0));
}

/// Every point weighs every pixel, and there is nothing beyond them.
bp::Tensor sampled_densely(const bp::Tensor& x, const bp::Tensor& grid, std::string_view mode) {
  const int64_t axes = x.rank() - 2;
  const bp::Tensor points = bp::reshape(grid, {x.size(0), -1, axes, 1});
  bp::Tensor weights = bp::ones({x.size(0), points.size(1), 1}, bp::float64);
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const int64_t size = x.size(-1 - axis);
    const bp::Tensor distances = bp::abs(((bp::select(points, 2, axis) + 1) * size - 1) / 2 - bp::arange(size));
    const bp::Tensor along = mode == "bicubic" ? keys_filter(distances) : hat_filter(distances);
    weights = bp::reshape(bp::unsqueeze(weights, 3) * bp::unsqueeze(along, 2), {x.size(0), points.size(1), -1});
  }
  bp::Shape shape = x.shape().first(2);
  shape.append(grid.shape().from(1).first(axes));
  return bp::reshape(bp::matmul(bp::reshape(x, {x.size(0), x.size(1), -1}), bp::transpose(weights)), shape);
}

}  // namespace

BOOST_AUTO_TEST_CASE(grid_sample_matches_its_definition_for_few_and_many_channels_and_points) {
  const std::vector<std::pair<bp::Shape, bp::Shape>> cases{{{3, 1, 9, 7}, {3, 33, 41, 2}},
                                                           {{1, 19, 6, 11}, {1, 50, 47, 2}},
                                                           {{6, 32, 5, 4}, {6, 13, 11, 2}},
                                                           {{2, 20, 30, 31}, {2, 1, 3, 2}},
                                                           {{2, 7, 4, 5, 3}, {2, 3, 9, 5, 3}}};
  for (const auto& [image, grid] : cases) {
    for (const std::string_view mode : {"bilinear", "bicubic"}) {
      check_against_definition([=](const Inputs& in) { return bp::grid_sample(in[0], in[1], mode); },
                               [=](const Inputs& in) { return sampled_densely(in[0], in[1], mode); }, {image, grid});
    }
  }
}

BOOST_AUTO_TEST_CASE(the_gradient_by_the_grid_is_the_same_without_that_by_x) {
  const WithThreads threads(3);
  const bp::Tensor x = noise({1, 9, 8, 8}, 1);
  const bp::Tensor grid = noise({1, 70, 70, 2}, 2);
  const Inputs both =
      result_and_gradients([](const Inputs& in) { return bp::grid_sample(in[0], in[1]); }, {x, grid}, bp::float64);
  const Inputs alone =
      result_and_gradients([&](const Inputs& in) { return bp::grid_sample(x, in[0]); }, {grid}, bp::float64);
  BOOST_TEST(is_close(alone[1], both[2], 0));
}

BOOST_AUTO_TEST_CASE(grid_sample_has_the_first_four_derivatives_of_its_definition) {
  Inputs in{noise({2, 2, 4, 5}, 1).requires_grad(true), (noise({2, 3, 2, 2}, 2) / 2).requires_grad(true)};
  for (const std::string_view mode : {"bilinear", "bicubic"}) {
    std::array losses{bp::sum(bp::sin(bp::grid_sample(in[0], in[1], mode))),
                      bp::sum(bp::sin(sampled_densely(in[0], in[1], mode)))};
    for (int order = 1; order <= 4; ++order) {
      for (bp::Tensor& loss : losses) {
        const Inputs grads = bp::grad({loss}, in, {}, {.create_graph = true});
        loss = bp::sum(grads[0] * noise(in[0].shape(), order)) + bp::sum(grads[1] * noise(in[1].shape(), order));
      }
      BOOST_TEST(is_close(losses[0].detach(), losses[1].detach(), 1e-10), mode << ", order " << order);
    }
  }
}

BOOST_AUTO_TEST_CASE(far_points_read_the_padding_and_a_nan_point_gives_nan) {
  const bp::Tensor x = bp::reshape(bp::tensor({2.0, 3.0, 5.0}), {1, 1, 1, 3});
  const auto along_row = [&](std::initializer_list<double> coordinates, const char* mode, const char* padding) {
    const bp::Tensor across = bp::tensor(std::vector(coordinates));
    return bp::grid_sample(x, bp::reshape(bp::stack({across, bp::zeros_like(across)}, 1), {1, 1, -1, 2}), mode,
                           padding)[{0, 0, 0}];
  };
  for (const char* mode : {"nearest", "bilinear", "bicubic"}) {
    BOOST_TEST(is_close(along_row({-INFINITY, 1e30, INFINITY, NAN}, mode, "zeros"), {0, 0, 0, NAN}));
    BOOST_TEST(is_close(along_row({-INFINITY, 1e30, INFINITY, NAN}, mode, "border"), {2, 5, 5, NAN}));
    BOOST_TEST(is_close(along_row({4e6, INFINITY, NAN}, mode, "reflection"), {3, NAN, NAN}));
  }
}

BOOST_AUTO_TEST_CASE(the_identity_of_affine_grid_samples_every_pixel_as_it_is) {
  const bp::Tensor x = noise({1, 2, 3, 4, 5}, 1);
  const bp::Tensor identity = bp::unsqueeze(bp::slice(bp::eye(4, bp::float64), 0, 0, 3), 0);
  for (const bool align : {false, true}) {
    BOOST_TEST(is_close(bp::grid_sample(x, bp::affine_grid(identity, x.shape(), align), "bilinear", "zeros", align), x,
                        0, 1e-14));
  }
}

BOOST_AUTO_TEST_CASE(grid_sample_says_what_it_refuses) {
  const bp::Tensor x = bp::ones({2, 1, 3, 3});
  CHECK_FAILS(bp::grid_sample(x, bp::ones({2, 3, 3, 3})), "grid_sample: grid must be [2, height, width, 2]",
              "but is [2, 3, 3, 3]");
  CHECK_FAILS(bp::grid_sample(x, bp::ones({2, 3, 3, 2}), "linear"), "mode must be", "but is linear");
  CHECK_FAILS(bp::grid_sample(bp::ones({0, 1, 1 << 16, 1 << 16}), bp::ones({0, 1, 1, 2})), "at most");
}
