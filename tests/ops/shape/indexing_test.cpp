#include "support/expect.hpp"

using bp::ellipsis;
using bp::new_axis;
using bp::Slice;

namespace {

/// Each element spells its own position: that at [1, 2, 3, 4] is 1234.
bp::Tensor spelled() {
  const auto digit = [](int64_t size, bp::Dims shape) { return bp::reshape(bp::arange(size), shape); };
  return 1000 * digit(2, {-1, 1, 1, 1}) + 100 * digit(3, {-1, 1, 1}) + 10 * digit(4, {-1, 1}) + digit(5, {-1});
}

std::string shape_of(const bp::Tensor& x) { return bp::message(x.shape()); }

}  // namespace

BOOST_AUTO_TEST_CASE(integers_take_dims_away) {
  const bp::Tensor x = spelled();
  BOOST_TEST(shape_of(x[0]) == "[3, 4, 5]");
  BOOST_TEST(shape_of(x[{1, 2}]) == "[4, 5]");
  BOOST_TEST(is_close(x[{1, -1, std::size_t{2}, int64_t{3}}], 1223));
  BOOST_TEST(is_close(x[1][2][3][-1], 1234));
  BOOST_TEST(is_close(x[{}], x));
}

BOOST_AUTO_TEST_CASE(slices_follow_pythons_rules) {
  const bp::Tensor x = bp::arange(6);
  BOOST_TEST(is_close(x[Slice()], x));
  BOOST_TEST(is_close(x[Slice(4)], {4, 5}));
  BOOST_TEST(is_close(x[Slice({}, -4)], {0, 1}));
  BOOST_TEST(is_close(x[Slice(0, 100, 4)], {0, 4}));
  BOOST_TEST(is_close(x[Slice({}, {}, -2)], {5, 3, 1}));
  BOOST_TEST(x[Slice(4, 2)].numel() == 0);
}

BOOST_AUTO_TEST_CASE(the_ellipsis_stands_for_the_other_dims) {
  const bp::Tensor x = spelled();
  BOOST_TEST(shape_of(x[{ellipsis, Slice(1, 3), new_axis}]) == "[2, 3, 4, 2, 1]");
  BOOST_TEST(shape_of(x[{new_axis, 1, ellipsis, new_axis, 0}]) == "[1, 3, 4, 1]");
  BOOST_TEST(is_close(x[{1, 2, ellipsis, 3, 4}], 1234));
  BOOST_TEST(shape_of(bp::scalar(1)[{ellipsis, new_axis}]) == "[1]");
}

BOOST_AUTO_TEST_CASE(basic_indexing_gives_a_view_to_write_through) {
  const bp::Tensor x = bp::zeros({2, 3});
  x[{Slice(), Slice(1)}].copy_from(bp::tensor({1, 2}));
  x[{1, 0}].copy_from(bp::scalar(5));
  BOOST_TEST(is_close(x, {{0, 1, 2}, {5, 1, 2}}));
}

BOOST_AUTO_TEST_CASE(adjacent_tensor_indices_keep_their_place) {
  const bp::Tensor x = spelled();
  const bp::Tensor picked = x[{Slice(), bp::tensor({{2}, {0}}), bp::tensor({1, 3, -1})}];
  BOOST_TEST(shape_of(picked) == "[2, 2, 3, 5]");
  BOOST_TEST(is_close(picked[{1, ellipsis, 4}], {{1214, 1234, 1234}, {1014, 1034, 1034}}));
  BOOST_TEST(shape_of(x[{new_axis, ellipsis, bp::tensor({0, 0, 0, 0, 0, 0, 0}), 1}]) == "[1, 2, 3, 7]");
}

BOOST_AUTO_TEST_CASE(separated_tensor_indices_come_first) {
  const bp::Tensor x = spelled();
  const bp::Tensor seven = bp::tensor({0, 1, 2, 0, 1, 2, 0});
  const bp::Tensor picked = x[{Slice(), seven, Slice(), seven + 1}];
  BOOST_TEST(shape_of(picked) == "[7, 2, 4]");
  BOOST_TEST(is_close(picked[{2, 1, 3}], 1233));
  BOOST_TEST(shape_of(x[{Slice(), seven, new_axis, seven}]) == "[7, 2, 1, 5]");
  // An ellipsis separates even where it stands for no dim.
  BOOST_TEST(shape_of(x[{Slice(), seven, ellipsis, seven, seven}]) == "[7, 2]");
}

BOOST_AUTO_TEST_CASE(an_integer_beside_a_tensor_counts_as_a_tensor_index) {
  const bp::Tensor x = spelled();
  const bp::Tensor seven = bp::tensor({0, 1, 2, 0, 1, 2, 0});
  BOOST_TEST(shape_of(x[{1, Slice(), seven}]) == "[7, 3, 5]");
  BOOST_TEST(shape_of(x[1][{Slice(), seven}]) == "[3, 7, 5]");
  BOOST_TEST(shape_of(x[{Slice(), 1, seven}]) == "[2, 7, 5]");
  BOOST_TEST(shape_of(x[{Slice(), seven, 1, seven}]) == "[2, 7]");
  BOOST_TEST(shape_of(x[{Slice(), seven, Slice(), 1}]) == "[7, 2, 4]");
}

BOOST_AUTO_TEST_CASE(a_mask_covers_as_many_dims_as_it_has) {
  const bp::Tensor x = spelled();
  BOOST_TEST(is_close(x[x > 1231], {1232, 1233, 1234}));
  BOOST_TEST(is_close(x[{Slice(), x[{0, ellipsis, 0}] > 210, 4}], {{224, 234}, {1224, 1234}}));
  BOOST_TEST(is_close(x[{bp::tensor({false, true}), 2, bp::tensor({0, 3}), 1}], {1201, 1231}));
  BOOST_TEST(shape_of(x[{Slice(), bp::scalar(true)}]) == "[2, 1, 3, 4, 5]");
  BOOST_TEST(shape_of(x[bp::scalar(false)]) == "[0, 2, 3, 4, 5]");
}

BOOST_AUTO_TEST_CASE(gradients_flow_back_through_mixed_indices) {
  const bp::Tensor x = leaf({{1, 2, 3}, {4, 5, 6}});
  const bp::Tensor picked = x[{Slice({}, {}, -1), new_axis, bp::tensor({2, 0, 2})}][0];
  const bp::Tensor first = bp::grad(bp::sum(picked * picked), x, {.create_graph = true});
  BOOST_TEST(is_close(first, {{0, 0, 0}, {8, 0, 24}}));
  BOOST_TEST(is_close(bp::grad(bp::sum(first), x), {{0, 0, 0}, {2, 0, 4}}));
}

BOOST_AUTO_TEST_CASE(bad_indices_are_refused) {
  const bp::Tensor x = bp::zeros({2, 3});
  CHECK_FAILS((x[{0, 0, 0}]), "cover 3 dims", "[2, 3]");
  CHECK_FAILS((x[{ellipsis, ellipsis}]), "one ellipsis");
  CHECK_FAILS(x[2], "index 2 is out of range");
  CHECK_FAILS(x[Slice(0, 1, 0)], "step must not be 0");
  CHECK_FAILS(x[bp::tensor({0.0})], "must be bool or int64");
  CHECK_FAILS((x[{bp::tensor({0, 1}), bp::tensor({0, 1, 2})}]), "do not broadcast");
  CHECK_FAILS(x[bp::Tensor()], "undefined");
}

BOOST_AUTO_TEST_CASE(t_swaps_the_last_two_dims_and_leaves_a_vector_alone) {
  BOOST_TEST(shape_of(spelled().T()) == "[2, 3, 5, 4]");
  BOOST_TEST(is_close(bp::arange(3).T(), {0, 1, 2}));
}

BOOST_AUTO_TEST_CASE(a_broadcast_index_is_checked_without_visiting_its_repeats) {
  const bp::Tensor x = bp::ones({2, 2});
  const int64_t huge = int64_t{1} << 54;
  CHECK_FAILS(bp::gather(x, 1, bp::tensor({{0}, {2}}).broadcast_to({2, huge})), "gather", "index 2 is out of range");
  CHECK_FAILS(bp::index_select(x, 0, bp::scalar(1).broadcast_to({4 * huge})), "index_select", "too large");
}
