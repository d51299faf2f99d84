#include <limits>
#include <numeric>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(tensors)

BOOST_AUTO_TEST_CASE(nested_lists_give_their_shape_and_their_widest_type) {
  const bp::Tensor matrix = bp::tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  BOOST_TEST((matrix.shape() == bp::Dims{2, 3}));
  BOOST_TEST((matrix.dtype() == bp::float64));
  BOOST_TEST(matrix.to_vector() == (std::vector<double>{1, 2, 3, 4, 5, 6}));
  BOOST_TEST((bp::tensor({1, 2}).dtype() == bp::int64));
  BOOST_TEST((bp::tensor({1, 2.5F}).dtype() == bp::float32));
  BOOST_TEST((bp::tensor({true}).dtype() == bp::boolean));
  BOOST_TEST((bp::tensor({{1.0}, {2.0}}).shape() == bp::Dims{2, 1}));
  BOOST_TEST(bp::tensor(2.5).rank() == 0);
  BOOST_TEST(bp::tensor(9007199254740993).item<int64_t>() == 9007199254740993);
  CHECK_FAILS(bp::tensor({{1, 2}, {3}}), "ragged");
}

BOOST_AUTO_TEST_CASE(vectors_are_copied_into_the_shape_given) {
  BOOST_TEST(is_close(bp::tensor(std::vector{1.0F, 2.0F, 3.0F, 4.0F}, {2, 2}), {{1, 2}, {3, 4}}));
  BOOST_TEST(is_close(bp::tensor(std::vector{true, false}), bp::tensor({true, false})));
  BOOST_TEST(bp::tensor(std::vector{3, 4}).to_vector<int>() == (std::vector{3, 4}));
  CHECK_FAILS(bp::tensor(std::vector{1.0, 2.0}, {3}), "[3]", "2 values");
}

BOOST_AUTO_TEST_CASE(factories_give_the_values_that_numpy_does) {
  BOOST_TEST(is_close(bp::zeros({2}), bp::tensor({0.0F, 0.0F})));
  BOOST_TEST(is_close(bp::ones({1, 2}, bp::int64), bp::tensor({{1, 1}})));
  BOOST_TEST(is_close(bp::full({2}, 0.1, bp::float64), bp::tensor({0.1, 0.1})));
  BOOST_TEST(is_close(bp::arange(3), bp::tensor({0, 1, 2})));
  BOOST_TEST(is_close(bp::arange(5, 0, -2), bp::tensor({5, 3, 1})));
  BOOST_TEST(is_close(bp::arange(0.0, 1.0, 0.25), bp::tensor({0.0F, 0.25F, 0.5F, 0.75F})));
  BOOST_TEST(bp::arange(3, 1).numel() == 0);
  BOOST_TEST(is_close(bp::linspace(1, 2, 3, bp::float64), {1.0, 1.5, 2.0}));
  BOOST_TEST(is_close(bp::linspace(1, 2, 1), {1.0}));
  BOOST_TEST(is_close(bp::eye(2, 3), {{1, 0, 0}, {0, 1, 0}}));
  BOOST_TEST(bp::eye(0).numel() == 0);
  CHECK_FAILS(bp::arange(0, 1, 0), "step");
}

BOOST_AUTO_TEST_CASE(an_empty_tensor_keeps_no_strides_that_could_overflow) {
  const std::vector<int64_t> strides{4, INT64_MAX - 1, 1};
  float element = 0;
  for (const bp::Tensor& x : {bp::ones({1}).as_strided({2, 16, 0}, strides), bp::wrap(&element, {2, 16, 0}, strides)}) {
    BOOST_TEST((x.strides() == bp::empty({2, 16, 0}).strides()));
    BOOST_TEST(is_close(x.clone(), bp::zeros({2, 16, 0})));
  }
}

BOOST_AUTO_TEST_CASE(impossible_shapes_are_refused) {
  CHECK_FAILS(bp::empty({2, -1}), "[2, -1]", "negative");
  CHECK_FAILS(bp::empty({1LL << 40, 1LL << 40}), "too large");
  CHECK_FAILS(bp::empty(std::vector<int64_t>(33, 1)), "32");
  CHECK_FAILS(bp::ones({4}).as_strided({3}, {2}), "outside");
  CHECK_FAILS(bp::ones({4}).as_strided({2}, {-1}), "outside");
}

BOOST_AUTO_TEST_CASE(a_seed_repeats_its_random_numbers) {
  bp::manual_seed(7);
  const bp::Tensor first = bp::randn({20000}, bp::float64);
  const bp::Tensor second = bp::rand({20000});
  bp::manual_seed(7);
  BOOST_TEST(is_close(bp::randn({20000}, bp::float64), first, 0));
  BOOST_TEST(std::abs(bp::mean(first).item()) < 0.03);
  BOOST_TEST(std::abs(bp::var(first).item() - 1) < 0.04);
  BOOST_TEST(std::abs(bp::mean(second).item() - 0.5) < 0.01);
  BOOST_TEST(bp::amin(second).item() >= 0);
  BOOST_TEST(bp::amax(second).item() < 1);
}

BOOST_AUTO_TEST_CASE(wrapped_memory_is_shared_and_its_owner_kept) {
  auto values = std::make_shared<std::vector<double>>(std::vector<double>{1, 2, 3, 4});
  const std::weak_ptr<void> watcher = values;
  bp::Tensor columns = bp::wrap(values->data(), {2, 2}, {1, 2}, values);
  (*values)[1] = 9;
  values.reset();
  BOOST_TEST(is_close(columns, {{1, 3}, {9, 4}}));
  bp::Tensor row = columns[0];
  columns = {};
  BOOST_TEST(!watcher.expired());
  row = {};
  BOOST_TEST(watcher.expired());
}

BOOST_AUTO_TEST_CASE(const_memory_is_never_written) {
  const std::array<float, 2> values{1, 2};
  const bp::Tensor wrapped = bp::wrap(values.data(), {2});
  CHECK_FAILS(wrapped.copy_from(bp::zeros({2})), "const");
  CHECK_FAILS(wrapped[0].mutable_data<float>(), "const");
}

BOOST_AUTO_TEST_CASE(a_clone_has_its_own_memory_and_a_detached_tensor_does_not) {
  const bp::Tensor x = leaf({1.0, 2.0});
  const bp::Tensor copy = x.clone();
  const bp::Tensor same = x.detach();
  same.copy_from(bp::scalar(5));
  BOOST_TEST(is_close(x, {5, 5}));
  BOOST_TEST(is_close(copy, {1, 2}));
  BOOST_TEST(copy.requires_grad());
  BOOST_TEST(!same.requires_grad());
}

BOOST_AUTO_TEST_CASE(a_write_is_right_where_source_and_target_overlap) {
  const bp::Tensor x = bp::arange(5);
  bp::slice(x, 0, 1).copy_from(bp::slice(x, 0, 0, -1));
  BOOST_TEST(is_close(x, {0, 0, 1, 2, 3}));
  CHECK_FAILS(bp::ones({1}).broadcast_to({3}).copy_from(bp::zeros({3})), "broadcast view");
}

BOOST_AUTO_TEST_CASE(large_transposed_copies_and_sums_match_plain_loops) {
  const bp::Tensor x = bp::reshape(bp::arange(3 * 130 * 257), {3, 130, 257});
  const std::vector<int64_t> copied = bp::transpose(x).clone().to_vector<int64_t>();
  std::vector<int64_t> transposed;
  std::vector<int64_t> sums(130);
  for (int64_t i = 0; i < x.numel(); ++i) {
    transposed.push_back(i / (130 * 257) * (130 * 257) + i % 130 * 257 + i / 130 % 257);
    sums[i / 257 % 130] += i;
  }
  BOOST_TEST((copied == transposed));
  BOOST_TEST((x.sum_to({130, 1}).to_vector<int64_t>() == sums));
}

BOOST_AUTO_TEST_CASE(misuse_of_a_handle_names_the_cause) {
  CHECK_FAILS(bp::Tensor().shape(), "undefined");
  CHECK_FAILS(bp::ones({2}).item(), "one element", "[2]");
  CHECK_FAILS(bp::ones({2}).data<double>(), "float64", "float32");
  CHECK_FAILS(bp::ones({2}).size(1), "dim 1", "rank 1");
  CHECK_FAILS(bp::arange(2).requires_grad(true), "floating", "int64");
  CHECK_FAILS((leaf(1.0) * 2).requires_grad(false), "mul", "detach");
}

BOOST_AUTO_TEST_CASE(a_tensor_of_many_short_dims_prints_only_the_start_of_its_outer_ones) {
  const auto shown = [](bp::Dims shape) {
    return std::ranges::count(to_string(bp::scalar(7).broadcast_to(shape)), '7');
  };
  BOOST_TEST(shown(bp::Shape::filled(6, 9)) == 46656);
  BOOST_TEST(shown(bp::Shape::filled(BP_MAX_RANK, 2)) == 32768);
}

BOOST_AUTO_TEST_CASE(tensors_print_as_numpy_prints_them) {
  const double inf = std::numeric_limits<double>::infinity();
  BOOST_TEST(to_string(bp::tensor({{1.0, 2.5}, {-3.0, 40.25}})) == "[[ 1.    2.5 ]\n [-3.   40.25]]");
  BOOST_TEST(to_string(bp::tensor({1, -20, 300})) == "[  1 -20 300]");
  BOOST_TEST(to_string(bp::tensor({true, false})) == "[ True False]");
  BOOST_TEST(to_string(bp::tensor({1e-5, 1.5})) == "[1.0e-05 1.5e+00]");
  BOOST_TEST(to_string(bp::tensor({1.0 / 3, inf})) == "[0.33333333        inf]");
  BOOST_TEST(to_string(bp::tensor({0.1F, 0.25F})) == "[0.1  0.25]");
  BOOST_TEST(to_string(bp::tensor(2.0)) == "2.0");
  BOOST_TEST(to_string(bp::zeros({0, 3})) == "[]");
  BOOST_TEST(to_string(bp::ones({2, 1, 2})) == "[[[1. 1.]]\n\n [[1. 1.]]]");
  BOOST_TEST(to_string(bp::arange(2000)) == "[   0    1    2 ... 1997 1998 1999]");
  BOOST_TEST(to_string(bp::arange(30)) ==
             "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25 26 27 28 29]");
}

BOOST_AUTO_TEST_CASE(a_number_takes_the_tensors_dtype_unless_that_would_lose_it) {
  BOOST_TEST(is_close(0.5 * bp::tensor({2.0F}), bp::tensor({1.0F})));
  BOOST_TEST(is_close(bp::tensor({1.0}) - 0.1, bp::tensor({0.9})));
  BOOST_TEST(is_close(3 - bp::tensor({1}), bp::tensor({2})));
  BOOST_TEST(is_close(bp::tensor({1}) * 0.5, bp::tensor({0.5F})));
  BOOST_TEST(is_close(bp::tensor({true}) * 2, bp::tensor({2})));
  BOOST_TEST(is_close(bp::tensor({1}) / 2, bp::tensor({0.5F})));
  BOOST_TEST(is_close(bp::tensor({1.0F}) + bp::tensor(1.0), bp::tensor({2.0})));
  BOOST_TEST(is_close(1 < bp::tensor({1, 2}), bp::tensor({false, true})));
  BOOST_TEST(is_close(-bp::pow(2, bp::tensor({3.0})), {-8}));
}

BOOST_AUTO_TEST_CASE(compound_assignment_rebinds_while_recording_and_writes_a_leaf_under_no_grad) {
  bp::Tensor w = leaf({1.0, 2.0});
  const bp::Tensor other_handle = w;
  bp::Tensor y = w * 1;
  const bp::Tensor earlier = y;
  y += w;
  BOOST_TEST(is_close(earlier, {1, 2}));
  BOOST_TEST(is_close(y, {2, 4}));
  CHECK_FAILS(w -= 1, "-=", "NoGrad");

  const bp::NoGrad no_grad;
  w -= 0.5;
  w *= w;
  BOOST_TEST(is_close(other_handle, {0.25, 2.25}));
  BOOST_TEST(w.requires_grad());
  CHECK_FAILS(w += bp::ones({2, 2}), "[2, 2]", "does not fit");
}

BOOST_AUTO_TEST_CASE(a_write_that_a_temporary_copy_would_swallow_is_refused) {
  const bp::Tensor x = bp::zeros({2, 2}, bp::float64);
  const bp::Tensor five = bp::scalar(5.0);
  CHECK_FAILS(x[x == 0].copy_from(five), "copy_from", "temporary copy");
  CHECK_FAILS((x[{bp::Slice(), bp::tensor({0, 1})}].add_from(five)), "add_from", "temporary copy");
  CHECK_FAILS(bp::reshape(x.T(), {4}).copy_from(five), "temporary copy");
  x.T()[1].copy_from(five);
  BOOST_TEST(is_close(x, {{0.0, 5.0}, {0.0, 5.0}}));
  double own = 0;
  bp::wrap(&own, {1}).add_from(five);
  BOOST_TEST(own == 5);
}

BOOST_AUTO_TEST_CASE(an_element_that_a_narrow_integer_cannot_hold_is_refused) {
  CHECK_FAILS(bp::scalar(3e9).item<int>(), "item: 3000000000 does not fit");
  CHECK_FAILS(bp::scalar(-1).item<uint64_t>(), "-1 does not fit");
  CHECK_FAILS(bp::tensor({255, 256}).to_vector<uint8_t>(), "to_vector: 256 does not fit");
  BOOST_TEST(bp::scalar(3e9).item<uint32_t>() == 3'000'000'000U);
  BOOST_TEST(bp::scalar(-128).item<int8_t>() == -128);
}

BOOST_AUTO_TEST_SUITE_END()
