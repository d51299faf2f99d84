// Sliding windows and repeating borders, at sizes that use threads, against the same elements read by an index.
#include "support/expect.hpp"
#include "support/layouts.hpp"

BOOST_AUTO_TEST_SUITE(sliding)

namespace {

/// Two results of x are equal, and so are their gradients.
void check_same_reading(const bp::Tensor& x, const bp::Tensor& got, const bp::Tensor& want) {
  BOOST_TEST(is_close(got, want, 0));
  const bp::Tensor weights = whole_numbers(want.shape(), 9, x.dtype(), 2);
  BOOST_TEST(is_close(bp::grad(bp::sum(got * weights), x), bp::grad(bp::sum(want * weights), x), 0));
}

bp::Tensor padded_positions(int64_t size, int64_t before, int64_t after, std::string_view mode) {
  const bp::Tensor positions = bp::arange(-before, size + after);
  if (mode == "reflect") return size - 1 - bp::abs(size - 1 - bp::abs(positions));
  return mode == "replicate" ? bp::clamp(positions, 0, size - 1) : bp::remainder(positions, size);
}

}  // namespace

BOOST_AUTO_TEST_CASE(overlapping_windows_add_all_their_gradients) {
  const WithThreads threads(2);
  for (const bp::Tensor& x : in_every_layout(whole_numbers({3000, 30}, 100, bp::float32))) {
    x.requires_grad(true);
    for (const auto& [size, step] : {std::pair{3, 1}, {25, 7}}) {
      const auto starts = [&, size = size, step = step](int64_t dim) {
        return bp::unsqueeze(bp::arange(0, x.size(dim) - size + 1, step), 1) + bp::arange(size);
      };
      check_same_reading(x, bp::unfold(x, 0, size, step), bp::transpose(x[starts(0)]));
      check_same_reading(x, bp::unfold(x, 1, size, step), x[{bp::Slice(), starts(1)}]);
    }
  }
}

BOOST_AUTO_TEST_CASE(windows_are_a_view) {
  const bp::Tensor x = bp::arange(1000);
  BOOST_TEST(bp::unfold(x, 0, 100, 1).raw_data() == x.raw_data());
}

BOOST_AUTO_TEST_CASE(borders_repeat_the_right_elements_in_every_layout) {
  const WithThreads threads(2);
  for (const bp::Tensor& x : in_every_layout(whole_numbers({40, 30, 50}, 100, bp::float64))) {
    x.requires_grad(true);
    for (const char* mode : {"reflect", "replicate", "circular"}) {
      const bp::Tensor rows = bp::index_select(x, 1, padded_positions(30, 29, 2, mode));
      check_same_reading(x, bp::pad(x, {3, 20, 29, 2}, 0, mode),
                         bp::index_select(rows, 2, padded_positions(50, 3, 20, mode)));
    }
  }
}

BOOST_AUTO_TEST_CASE(borders_take_any_rank_and_name_their_limit) {
  const bp::Tensor x = bp::tensor({1, 2, 3});
  BOOST_TEST(is_close(bp::pad(x, {2, 1}, 0, "reflect"), {3, 2, 1, 2, 3, 2}));
  BOOST_TEST(is_close(bp::pad(x, {-1, 2}, 0, "circular"), {2, 3, 2, 3}));
  CHECK_FAILS(bp::pad(x, {0, 3}, 0, "reflect"), "dim 0 of size 3", "at most 2");
  CHECK_FAILS(bp::pad(x, {-2, 2}, 0, "circular"), "at most 1");
  CHECK_FAILS(bp::pad(x, {-2, -2}, 0, "replicate"), "crop more");
  CHECK_FAILS(bp::pad(x, {INT64_MIN, INT64_MAX}, 0, "replicate"), "too large");
}

BOOST_AUTO_TEST_SUITE_END()
