// Convolution and pooling.
#include "definitions.hpp"

namespace {

struct Sliding {
  bp::Shape kernel;
  bp::Shape stride = bp::Shape::filled(kernel.rank(), 1);
  bp::Shape padding = bp::Shape::filled(kernel.rank(), 0);
  bp::Shape dilation = bp::Shape::filled(kernel.rank(), 1);

  /// [..., taps, outputs...]: what each tap reads for each output. `extra` is more padding at the end of each dim.
  bp::Tensor taps(const bp::Tensor& x, double fill, int64_t extra = 0) const {
    const int64_t rank = kernel.rank();
    bp::Shape widths;
    for (int64_t axis = rank - 1; axis >= 0; --axis) widths.append({padding[axis], padding[axis] + extra});
    Inputs all{bp::pad(x, widths, fill)};
    for (int64_t axis = 0; axis < rank; ++axis) {
      for (const bp::Tensor& from : std::exchange(all, {})) {
        for (int64_t tap = 0; tap < kernel[axis]; ++tap) {
          const int64_t stop = from.size(axis - rank) - (kernel[axis] - 1 - tap) * dilation[axis];
          all.push_back(bp::slice(from, axis - rank, tap * dilation[axis], stop, stride[axis]));
        }
      }
    }
    return bp::stack(all, -1 - rank);
  }

  bp::Shape weight_shape(int64_t first, int64_t second) const {
    bp::Shape shape{first, second};
    shape.append(kernel);
    return shape;
  }

  bp::Tensor convolved(const bp::Tensor& x, const bp::Tensor& weight, int64_t groups) const {
    const bp::Tensor read = taps(x, 0);
    bp::Shape shape{x.size(0), weight.size(0)};
    shape.append(read.shape().last(kernel.rank()));
    const bp::Tensor patches = bp::reshape(read, {x.size(0), groups, -1, bp::Dims(shape).from(2).product()});
    return bp::reshape(bp::matmul(bp::reshape(weight, {groups, weight.size(0) / groups, -1}), patches), shape);
  }

  bp::Tensor with_bias(const bp::Tensor& y, const bp::Tensor& bias) const {
    bp::Shape shape = bp::Shape::filled(kernel.rank() + 1, 1);
    shape[0] = -1;
    return y + bp::reshape(bias, shape);
  }

  std::string name(const char* family) const { return bp::message(family, kernel.rank(), 'd'); }
};

void check_convolution(bp::Dims x, int64_t out, int64_t groups, const Sliding& window) {
  const auto kernel = [&](const Inputs& in) {
    return bp::call(window.name("conv"), in[0], in[1], in[2], window.stride, window.padding, window.dilation, groups);
  };
  const auto definition = [&](const Inputs& in) {
    return window.with_bias(window.convolved(in[0], in[1], groups), in[2]);
  };
  check_against_definition(kernel, definition, {x, window.weight_shape(out, x[1] / groups), {out}});
}

/// By its definition, as the gradient of a convolution's images.
void check_transposed(bp::Dims x, int64_t out, int64_t groups, const Sliding& window, int64_t output_padding = 0) {
  const auto kernel = [&](const Inputs& in) {
    return bp::call(window.name("conv_transpose"), in[0], in[1], in[2], window.stride, window.padding, output_padding,
                    groups, window.dilation);
  };
  const auto definition = [&](const Inputs& in) {
    bp::Shape shape{x[0], out};
    for (int64_t axis = 0; axis < window.kernel.rank(); ++axis) {
      shape.push_back((x[2 + axis] - 1) * window.stride[axis] - 2 * window.padding[axis] +
                      (window.kernel[axis] - 1) * window.dilation[axis] + output_padding + 1);
    }
    const bp::Tensor images = bp::zeros(shape, bp::float64).requires_grad(true);
    const bp::Tensor y = window.convolved(images, in[1], groups);
    return window.with_bias(bp::grad({y}, {images}, {in[0]}, {.create_graph = true})[0], in[2]);
  };
  check_against_definition(kernel, definition, {x, window.weight_shape(x[1], out / groups), {out}});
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

BOOST_AUTO_TEST_CASE(convolutions_match_their_definition_on_long_rows_and_on_volumes) {
  check_convolution({2, 40, 1500}, 5, 1, {.kernel{7}, .padding{3}});
  check_convolution({1, 30, 3001}, 4, 2, {.kernel{20}, .stride{2}, .padding{900}, .dilation{3}});
  check_convolution({1, 30, 3, 700}, 4, 1, {.kernel{3, 3}, .padding{1, 1}});
  check_convolution({2, 10, 9, 8, 7}, 5, 1, {.kernel{3, 3, 3}, .padding{1, 1, 1}});
  check_convolution({1, 22, 5, 41, 20}, 4, 2,
                    {.kernel{2, 4, 3}, .stride{2, 2, 1}, .padding{3, 0, 2}, .dilation{2, 1, 1}});
  check_convolution({20, 3, 3, 2, 4}, 4, 1, {.kernel{2, 1, 3}, .padding{0, 0, 1}});
  check_convolution({2, 3, 20, 20, 21}, 4, 1, {.kernel{1, 1, 1}});
}

BOOST_AUTO_TEST_CASE(transposed_convolutions_match_their_definition) {
  check_transposed({2, 5, 21, 37}, 17, 1, {.kernel{4, 4}, .stride{2, 2}, .padding{1, 1}});
  check_transposed({1, 40, 19, 16}, 66, 2, {.kernel{2, 2}, .stride{2, 2}});
  check_transposed({23, 6, 4, 4}, 9, 3, {.kernel{3, 3}, .stride{2, 2}, .padding{1, 1}}, 1);
  check_transposed({4, 3, 30, 20}, 30, 1, {.kernel{3, 3}, .padding{1, 1}});
  check_transposed({9, 20, 1, 1}, 14, 2, {.kernel{4, 3}});
  check_transposed({1, 4, 1100}, 40, 1, {.kernel{7}, .stride{2}, .padding{801}, .dilation{3}}, 1);
  check_transposed({2, 4, 50}, 3, 1, {.kernel{33}, .stride{2}, .padding{1}, .dilation{2}}, 1);
  check_transposed({2, 3, 70, 70}, 5, 1, {.kernel{1, 1}});
  check_transposed({2, 4, 1100}, 40, 1, {.kernel{7}, .stride{3}, .padding{800}, .dilation{2}}, 2);
  check_transposed({1, 3, 4, 30, 20}, 22, 1, {.kernel{2, 2, 3}, .stride{3, 4, 2}, .padding{2, 0, 1}}, 1);
  check_transposed({2, 3, 9, 8, 7}, 10, 1, {.kernel{3, 3, 3}, .stride{2, 2, 2}, .padding{1, 1, 1}});
}

BOOST_AUTO_TEST_CASE(a_transposed_convolution_gives_any_one_gradient_alone) {
  const Inputs all{noise({2, 4, 5, 6}, 1), noise({4, 3, 3, 2}, 2), noise({3}, 3)};
  const auto upsampled = [](const Inputs& in) { return bp::conv_transpose2d(in[0], in[1], in[2], 2, 1); };
  const Inputs together = result_and_gradients(upsampled, all, bp::float64);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto with_others_constant = [&](const Inputs& one) {
      Inputs in = all;
      in[i] = one[0];
      return upsampled(in);
    };
    BOOST_TEST(
        is_close(result_and_gradients(with_others_constant, {all[i]}, bp::float64)[1], together[i + 1], 1e-13, 1e-13));
  }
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

BOOST_AUTO_TEST_CASE(max_poolings_of_every_rank_match_their_definition_with_dilation_and_ceil_mode) {
  for (const Sliding& window :
       {Sliding{{3}, {2}, {0}, {3}}, Sliding{{2, 2}, {2, 2}}, Sliding{{3, 4}, {1, 1}, {1, 2}, {2, 3}},
        Sliding{{3, 2, 3}, {2, 3, 3}, {1, 0, 0}, {2, 1, 2}}}) {
    const int64_t rank = window.kernel.rank();
    const bp::Shape shape = bp::Dims{9, 3, 8, 7, 52}.last(rank + 2);
    const auto pooled = [&](const char* suffix, const bp::Tensor& x) {
      return bp::call_list(window.name("max_pool") + suffix, x, window.kernel, window.stride, window.padding,
                           window.dilation, /*ceil_mode=*/true);
    };
    const auto definition = [&](const Inputs& in) {
      bp::Tensor y = bp::amax(window.taps(in[0], -INFINITY, 2), -1 - rank);
      const bp::Tensor like = pooled("", in[0])[0];
      for (int64_t dim = -rank; dim < 0; ++dim) y = bp::slice(y, dim, 0, like.size(dim));
      return y;
    };
    check_against_definition([&](const Inputs& in) { return pooled("", in[0])[0]; }, definition, {shape});

    const auto flat = [&](const bp::Tensor& images) { return bp::reshape(images, {shape[0], shape[1], -1}); };
    const bp::Tensor x = noise(shape, 1).to(bp::float32);
    const Inputs found = pooled("_with_indices", x);
    BOOST_TEST(is_close(bp::gather(flat(x), 2, flat(found[1])), flat(found[0]), 0));
    // Among equals, the packs must choose the element that the plain loop for integers does.
    BOOST_TEST(is_close(pooled("_with_indices", bp::full(shape, -HUGE_VAL))[1],
                        pooled("_with_indices", bp::zeros(shape, bp::int64))[1], 0));
  }
}

BOOST_AUTO_TEST_CASE(average_poolings_of_many_planes_match_their_definitions) {
  const Sliding window{{3, 2, 3}, {2, 1, 3}, {1, 1, 0}};
  check_against_definition(
      [&](const Inputs& in) {
        return bp::avg_pool3d(in[0], window.kernel, window.stride, window.padding, false, false);
      },
      [&](const Inputs& in) {
        return bp::sum(window.taps(in[0], 0), -4) / bp::sum(window.taps(bp::ones_like(in[0]), 0), -4);
      },
      {{3, 20, 9, 10, 23}});
  check_against_definition([](const Inputs& in) { return bp::adaptive_avg_pool2d(in[0], 1); },
                           [](const Inputs& in) {
                             return bp::mean(in[0], {2, 3}, true);
                           },
                           {{9, 300, 7, 7}});
  // 7 into 3 makes windows of 3 that overlap by 1.
  check_against_definition(
      [](const Inputs& in) {
        return bp::adaptive_avg_pool2d(in[0], {3, 5});
      },
      [](const Inputs& in) {
        return bp::avg_pool2d(in[0], {3, 4}, {2, 4});
      },
      {{900, 7, 20}});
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
  check([&](const bp::Tensor& images) {
    return bp::conv_transpose2d(images, bp::slice(weight, 0, 0, 4), bp::arange(4), 2, 1, 1, 2);
  });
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
  CHECK_FAILS(bp::conv_transpose2d(x, weight, std::nullopt, INT64_MAX), "the result is too large");
  BOOST_TEST(is_close(bp::conv2d(x, bp::ones({1, 1, 3, 3}), std::nullopt, 1, "same", far), x));
  BOOST_TEST(is_close(bp::max_pool2d(x, 2, INT64_MAX, 0, 2 * far, /*ceil_mode=*/true), {{{1}}}));
  BOOST_TEST(bp::avg_pool2d(bp::tensor({{{INT64_MIN}}}), 1, 1, 0, false, true, -1).item<int64_t>() == INT64_MIN);
  BOOST_TEST(bp::adaptive_avg_pool1d(bp::ones({0, 1, 2}), far / 64).size(2) == far / 64);
}

BOOST_AUTO_TEST_CASE(windows_say_what_they_refuse) {
  const bp::Tensor x = bp::ones({1, 4, 5, 5});
  CHECK_FAILS(bp::conv2d(x, bp::ones({2, 3, 1, 1})), "conv2d: x is [1, 4, 5, 5] and weight is [2, 3, 1, 1]");
  CHECK_FAILS(bp::conv2d(x, bp::ones({2, 4, 1})), "weight must be [out, in / groups, height, width]");
  CHECK_FAILS(bp::conv2d(x, bp::ones({2, 4, 1, 1}), std::nullopt, 1, 0, 1, 0), "groups must be at least 1");
  CHECK_FAILS(bp::max_pool2d(x, {2, 2, 2}), "must have one or two numbers, but is [2, 2, 2]");
  CHECK_FAILS(bp::max_pool2d(x, 6), "a kernel of [6] does not fit in images of [5, 5]");
  CHECK_FAILS(bp::max_pool2d(x, 2, 1, 1, 6), "a window holds no element of images of [5, 5]");
  CHECK_FAILS(bp::conv_transpose1d(x[0][0], bp::ones({2, 4, 1})), "but x must have 2 channels");
  CHECK_FAILS(bp::avg_pool2d(x, 3, 1, 2), "padding must be at most half of kernel_size");
  CHECK_FAILS(bp::avg_pool2d(bp::ones({5, 5}), 2), "x must be [channels, height, width] or");
}
