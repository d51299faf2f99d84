// Convolution and pooling.
#include "definitions.hpp"

namespace {

using Pair = std::array<int64_t, 2>;

struct Sliding {
  Pair kernel;
  Pair stride{1, 1};
  Pair padding{0, 0};
  Pair dilation{1, 1};

  /// [..., taps, height, width]: what each tap reads for each output.
  bp::Tensor taps(const bp::Tensor& x, double fill) const {
    const bp::Tensor padded = bp::pad(x, {padding[1], padding[1], padding[0], padding[0]}, fill);
    const auto along = [&](const bp::Tensor& from, int axis, int64_t tap) {
      const int64_t stop = padded.size(axis - 2) - (kernel[axis] - 1 - tap) * dilation[axis];
      return bp::slice(from, axis - 2, tap * dilation[axis], stop, stride[axis]);
    };
    Inputs all;
    for (int64_t i = 0; i < kernel[0] * kernel[1]; ++i)
      all.push_back(along(along(padded, 0, i / kernel[1]), 1, i % kernel[1]));
    return bp::stack(all, -3);
  }
};

void check_convolution(bp::Dims x, int64_t out, int64_t groups, const Sliding& window) {
  const auto kernel = [&](const Inputs& in) {
    return bp::conv2d(in[0], in[1], in[2], window.stride, window.padding, window.dilation, groups);
  };
  const auto definition = [&](const Inputs& in) {
    const bp::Tensor taps = window.taps(in[0], 0);
    const bp::Tensor patches = bp::reshape(taps, {x[0], groups, -1, taps.size(-2) * taps.size(-1)});
    const bp::Tensor y = bp::matmul(bp::reshape(in[1], {groups, out / groups, -1}), patches);
    return bp::reshape(y, {x[0], out, taps.size(-2), taps.size(-1)}) + bp::reshape(in[2], {out, 1, 1});
  };
  check_against_definition(kernel, definition, {x, {out, x[1] / groups, window.kernel[0], window.kernel[1]}, {out}});
}

}  // namespace

BOOST_AUTO_TEST_CASE(conv2d_matches_its_definition_over_several_tiles_of_rows) {
  check_convolution({2, 16, 41, 30}, 9, 1, {.kernel{3, 3}, .padding{1, 1}});
  check_convolution({1, 12, 50, 45}, 4, 1, {.kernel{5, 4}, .stride{2, 1}, .padding{7, 0}});
  check_convolution({2, 5, 70, 70}, 3, 1, {.kernel{1, 1}});
}

BOOST_AUTO_TEST_CASE(conv2d_matches_its_definition_with_groups_strides_and_dilation) {
  check_convolution({5, 6, 21, 22}, 9, 3, {.kernel{3, 2}, .stride{2, 3}, .padding{1, 4}, .dilation{2, 3}});
  check_convolution({4, 8, 19, 19}, 16, 8, {.kernel{3, 3}, .padding{2, 2}, .dilation{2, 2}});
  check_convolution({300, 4, 2, 1}, 6, 2, {.kernel{5, 5}, .padding{2, 2}});
  check_convolution({3, 4, 9, 9}, 6, 2, {.kernel{1, 1}, .stride{2, 2}});
}

BOOST_AUTO_TEST_CASE(conv2d_matches_its_definition_with_small_images_side_by_side) {
  check_convolution({23, 6, 7, 7}, 40, 2, {.kernel{3, 3}, .padding{1, 1}});
  check_convolution({11, 20, 3, 5}, 7, 1, {.kernel{1, 1}});
  check_convolution({9, 3, 5, 41}, 4, 1, {.kernel{3, 5}, .stride{2, 2}, .padding{0, 2}});
}

BOOST_AUTO_TEST_CASE(an_infinity_at_the_end_of_a_row_does_not_reach_the_next_row) {
  const bp::Tensor x = bp::zeros({1, 4, 20}).requires_grad(true);
  x.detach()[{0, bp::ellipsis, -1}].copy_from(bp::scalar(INFINITY));
  const bp::Tensor y = bp::conv2d(x, bp::ones({1, 1, 3, 3}), std::nullopt, 1, 1);
  const bp::Tensor slope = bp::grad({y}, {x}, {x.detach()})[0];
  for (const bp::Tensor& result : {y, slope}) BOOST_TEST(is_close(result[{0, bp::ellipsis, 0}], bp::zeros({4})));
}

BOOST_AUTO_TEST_CASE(windows_take_one_image_and_one_number_for_both_dims) {
  const bp::Tensor x = noise({3, 8, 9}, 1);
  const bp::Tensor batch = bp::unsqueeze(x, 0);
  const bp::Tensor weight = noise({4, 3, 2, 2}, 2);
  BOOST_TEST(is_close(bp::conv2d(x, weight, std::nullopt, 2, 1, 3),
                      bp::conv2d(batch, weight, std::nullopt, {2, 2}, {1, 1}, {3, 3})[0]));
  BOOST_TEST(is_close(bp::max_pool2d(x, 3, 2, 1), bp::max_pool2d(batch, {3, 3}, {2, 2}, {1, 1})[0]));
  BOOST_TEST(is_close(bp::avg_pool2d(x, 2), bp::avg_pool2d(batch, {2, 2}, {2, 2})[0]));
}

BOOST_AUTO_TEST_CASE(poolings_match_their_definitions) {
  for (const Sliding& window : {Sliding{{2, 2}, {2, 2}}, Sliding{{3, 3}, {2, 2}, {1, 1}},
                                Sliding{{2, 5}, {1, 1}, {1, 2}}, Sliding{{4, 3}, {3, 4}, {2, 0}}}) {
    for (const bp::Shape& shape :
         {bp::Shape{5, 18, 21, 53}, bp::Shape{40, 6, 7}, bp::Shape{70, 5, 4}, bp::Shape{9, 4, 32}}) {
      check_against_definition(
          [&](const Inputs& in) { return bp::max_pool2d(in[0], window.kernel, window.stride, window.padding); },
          [&](const Inputs& in) { return bp::amax(window.taps(in[0], -INFINITY), -3); }, {shape});
      check_against_definition(
          [&](const Inputs& in) { return bp::avg_pool2d(in[0], window.kernel, window.stride, window.padding); },
          [&](const Inputs& in) { return bp::mean(window.taps(in[0], 0), -3); }, {shape});
    }
  }
}

BOOST_AUTO_TEST_CASE(max_pool2d_gives_a_tie_to_the_first_element_and_never_to_padding) {
  // Windows begin at -1, 1, 3 and so on, so the first and the last hold one element along that dim.
  const bp::Tensor firsts = bp::tensor({1, 1, 0, 1, 0, 1, 0, 1}, bp::float32);
  for (const double value : {1.0, -HUGE_VAL}) {
    const bp::Tensor x = bp::full({5, 8, 8}, value).requires_grad(true);
    const bp::Tensor y = bp::max_pool2d(x, 2, 2, 1);
    BOOST_TEST(is_close(y, bp::full({5, 5, 5}, value)));
    BOOST_TEST(is_close(bp::grad(bp::sum(y), x), bp::outer(firsts, firsts).broadcast_to(x.shape())));
  }
}

BOOST_AUTO_TEST_CASE(max_pooling_by_two_gives_a_tie_to_the_first_element) {
  const bp::Tensor x = bp::ones({40, 2, 6}).requires_grad(true);
  const bp::Tensor firsts = bp::tensor({{1, 0, 1, 0, 1, 0}, {0, 0, 0, 0, 0, 0}}, bp::float32);
  BOOST_TEST(is_close(bp::grad(bp::sum(bp::max_pool2d(x, 2)), x), firsts.broadcast_to(x.shape())));
}

BOOST_AUTO_TEST_CASE(max_pool2d_passes_nan_on_from_anywhere_in_a_window) {
  const bp::Tensor values = noise({4, 12, 40}, 1);
  const bp::Tensor x = bp::masked_fill(values, values < -1, NAN);
  BOOST_TEST(is_close(bp::max_pool2d(x, 2), bp::amax(Sliding{{2, 2}, {2, 2}}.taps(x, 0), -3)));
}

BOOST_AUTO_TEST_CASE(windows_over_integers_give_the_integers_of_the_floating_results) {
  const bp::Tensor x = whole_numbers({3, 4, 9, 11}, 41, bp::int64) - 20;
  const bp::Tensor weight = whole_numbers({6, 2, 3, 2}, 9, bp::int64) - 4;
  const bp::Tensor bias = bp::arange(6);
  const auto check = [&](const auto& function) {
    BOOST_TEST(is_close(function(x), function(x.to(bp::float64)).to(bp::int64), 0));
  };
  check([&](const bp::Tensor& images) { return bp::conv2d(images, weight, bias, {2, 1}, {1, 4}, {1, 3}, 2); });
  check([&](const bp::Tensor& images) { return bp::conv2d(images[0], weight, std::nullopt, 1, 0, 1, 2); });
  check([](const bp::Tensor& images) { return bp::max_pool2d(images - 30, {3, 2}, {2, 1}, 1); });
  check([](const bp::Tensor& images) { return bp::avg_pool2d(images, {4, 2}, {1, 3}, {2, 1}); });
}

BOOST_AUTO_TEST_CASE(windows_keep_every_digit_of_an_integer) {
  const int64_t large = (int64_t{1} << 60) + 1;
  const bp::Tensor x = bp::tensor({{{large, large + 2}}});
  BOOST_TEST(bp::conv2d(x, bp::tensor({{{{2, 1}}}})).item<int64_t>() == 3 * large + 2);
  BOOST_TEST(bp::max_pool2d(x, {1, 2}).item<int64_t>() == large + 2);
  BOOST_TEST(bp::avg_pool2d(x, {1, 2}).item<int64_t>() == large + 1);
}

BOOST_AUTO_TEST_CASE(windows_survive_the_largest_settings) {
  const bp::Tensor x = bp::tensor({{{1.0, 2.0}, {3.0, 4.0}}});
  const bp::Tensor weight = bp::ones({1, 1, 1, 1}, bp::float64);
  const int64_t far = int64_t{1} << 61;
  BOOST_TEST(is_close(bp::conv2d(x, weight, std::nullopt, INT64_MAX, 0, INT64_MAX), {{{1}}}));
  BOOST_TEST(is_close(bp::conv2d(x, weight, std::nullopt, far, far), {{{0, 0, 0}, {0, 1, 0}, {0, 0, 0}}}));
  BOOST_TEST(is_close(bp::max_pool2d(x, 2 * far, INT64_MAX, far), {{{4}}}));
  CHECK_FAILS(bp::conv2d(x, weight, std::nullopt, 1, INT64_MAX), "padding", "too large");
  CHECK_FAILS(bp::conv2d(x, bp::ones({1, 1, 3, 3}), std::nullopt, 1, 0, INT64_MAX), "does not fit");
}

BOOST_AUTO_TEST_CASE(windows_say_what_they_refuse) {
  const bp::Tensor x = bp::ones({1, 4, 5, 5});
  CHECK_FAILS(bp::conv2d(x, bp::ones({2, 3, 1, 1})), "conv2d: x is [1, 4, 5, 5] and weight is [2, 3, 1, 1]");
  CHECK_FAILS(bp::conv2d(x, bp::ones({2, 4, 1})), "weight must be [out, in / groups, height, width]");
  CHECK_FAILS(bp::conv2d(x, bp::ones({2, 4, 1, 1}), std::nullopt, 1, 0, 1, 0), "groups must be at least 1");
  CHECK_FAILS(bp::max_pool2d(x, {2, 2, 2}), "must have one or two numbers, but is [2, 2, 2]");
  CHECK_FAILS(bp::max_pool2d(x, 6), "a kernel of [6] does not fit in images of [5, 5]");
  CHECK_FAILS(bp::avg_pool2d(x, 3, 1, 2), "padding must be at most half of kernel_size");
  CHECK_FAILS(bp::avg_pool2d(bp::ones({5, 5}), 2), "x must be [channels, height, width] or");
}
