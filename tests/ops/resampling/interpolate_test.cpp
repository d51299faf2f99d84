#include "ops/nn/definitions.hpp"

namespace {

/// Each axis in turn, by a dense matrix of hat functions.
bp::Tensor resized_linearly(bp::Tensor x, bp::Dims sizes) {
  for (int64_t dim = 2; dim < x.rank(); ++dim) {
    const auto centres = [](int64_t count) { return bp::arange(count).to(bp::float64) + 0.5; };
    const double inputs = x.size(dim);
    const bp::Tensor places = bp::clamp(centres(sizes[dim - 2]) * inputs / sizes[dim - 2], 0.5, inputs - 0.5);
    const bp::Tensor hats = bp::relu(1 - bp::abs(bp::unsqueeze(centres(x.size(dim)), 1) - places));
    x = bp::transpose(bp::matmul(bp::transpose(x, dim, -1), hats), dim, -1);
  }
  return x;
}

}  // namespace

BOOST_AUTO_TEST_CASE(linear_interpolation_matches_its_definition_at_every_kind_of_size) {
  const std::vector<std::pair<bp::Shape, bp::Shape>> cases{
      {{1, 1, 704}, {512}},        {{3, 37, 50}, {171}},           {{5, 31, 7, 5}, {14, 10}},
      {{2, 9, 40, 53}, {97, 119}}, {{1, 2, 410, 390}, {130, 87}},  {{2, 3, 90, 11}, {17, 70}},
      {{2, 3, 20, 21}, {20, 1}},   {{1, 5, 9, 20, 6}, {21, 7, 35}}};
  for (const auto& [shape, sizes] : cases) {
    const char* mode = std::array{"linear", "bilinear", "trilinear"}[sizes.size() - 1];
    check_against_definition(
        [&, to = sizes](const Inputs& in) { return bp::interpolate(in[0], to, std::nullopt, mode); },
        [to = sizes](const Inputs& in) { return resized_linearly(in[0], to); }, {shape});
  }
}

BOOST_AUTO_TEST_CASE(one_scale_factor_serves_every_dim_and_nearest_copies_exactly) {
  const bp::Tensor x = noise({2, 3, 19, 37}, 1);
  const bp::Tensor doubled =
      bp::reshape(bp::expand(bp::reshape(x, {2, 3, 19, 1, 37, 1}), {2, 3, 19, 2, 37, 2}), {2, 3, 38, 74});
  BOOST_TEST(is_close(bp::interpolate(x, std::nullopt, 2), doubled, 0));
  BOOST_TEST(is_close(bp::interpolate(doubled, {19, 37}, std::nullopt, "area"), x, 0));
}

BOOST_AUTO_TEST_CASE(every_mode_keeps_a_constant_and_a_nan_stays_near_its_pixel) {
  const bp::Tensor x = bp::pad(bp::full({1, 1, 40, 40}, 3.0, bp::float64), {1, 0, 1, 0}, NAN);
  for (const std::string_view mode :
       {"nearest", "nearest-exact", "area", "inter-area", "bilinear", "bicubic", "lanczos"}) {
    for (const int64_t size : {20, 90}) {
      const bp::Tensor y = bp::interpolate(x, size, std::nullopt, mode, std::nullopt, std::nullopt, mode == "lanczos");
      const bp::Tensor far = bp::slice(bp::slice(y, 2, size / 2), 3, size / 2);
      BOOST_TEST(is_close(far, bp::full(far.shape(), 3.0, bp::float64), mode == "inter-area" ? 1e-6 : 1e-12),
                 mode << " to " << size);
    }
  }
}

BOOST_AUTO_TEST_CASE(interpolate_says_what_it_refuses) {
  const bp::Tensor x = bp::ones({1, 1, 2, 2});
  CHECK_FAILS(bp::interpolate(x), "interpolate: ", "size or scale_factor", "neither");
  CHECK_FAILS(bp::interpolate(x, {1, 2, 3}), "size must have one number", "but has 3");
  CHECK_FAILS(bp::interpolate(x, 3, std::nullopt, "cubic"), "mode must be", "but is cubic");
  CHECK_FAILS(bp::interpolate(x, 3, std::nullopt, "trilinear"), "needs x of rank 5");
  CHECK_FAILS(bp::interpolate(bp::ones({1, 1, 0}), 3), "nothing to interpolate");
  for (const double factor : {-1.0, 1e300, double{NAN}})
    CHECK_FAILS(bp::interpolate(x, std::nullopt, factor), "scale_factor must be positive");
}
