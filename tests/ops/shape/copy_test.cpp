#include "support/expect.hpp"
#include "support/layouts.hpp"

namespace {

constexpr int64_t height = 310;
constexpr int64_t width = 257;

/// An int64 matrix whose entries are entry(row, column).
bp::Tensor tabulated(int64_t rows, int64_t columns, const std::function<int64_t(int64_t, int64_t)>& entry) {
  std::vector<int64_t> values;
  values.reserve(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) values.push_back(entry(i / columns, i % columns));
  return bp::tensor(values, {rows, columns});
}

int64_t label(int64_t row, int64_t column) { return 1000 * row + column; }

}  // namespace

BOOST_AUTO_TEST_CASE(large_copies_match_plain_loops_in_every_layout) {
  const WithThreads threads(2);
  const bp::Tensor rolled =
      tabulated(height, width, [](auto i, auto j) { return label((i + 3) % height, (j + width - 5) % width); });
  const bp::Tensor tiled = tabulated(height, 2 * width, [](auto i, auto j) { return label(i, j % width); });
  const bp::Tensor lower = tabulated(height, width, [](auto i, auto j) { return j <= i - 2 ? label(i, j) : 0; });
  const bp::Tensor padded = tabulated(height + 1, width + 1,
                                      [](auto i, auto j) { return i < 1 || j >= width - 2 ? 9 : label(i - 1, j + 2); });
  for (const bp::Tensor& x : in_every_layout(tabulated(height, width, label))) {
    BOOST_TEST(is_close(bp::roll(x, {-3, 5}, {0, 1}), rolled));
    BOOST_TEST(is_close(bp::tile(x, 2), tiled));
    BOOST_TEST(is_close(bp::cat({x, x}, 1), tiled));
    BOOST_TEST(is_close(bp::stack({x, x}, 1), bp::reshape(tiled, {height, 2, width})));
    BOOST_TEST(is_close(bp::tril(x, -2), lower));
    BOOST_TEST(is_close(bp::triu(x, -1), x - lower));
    BOOST_TEST(is_close(bp::pad(x, {-2, 3, 1, 0}, 9), padded));
  }
}

BOOST_AUTO_TEST_CASE(large_lookups_match_plain_loops_in_every_layout) {
  const WithThreads threads(2);
  const auto row_for = [](int64_t i, int64_t j) { return (i * i + 7 * j) % height; };
  const bp::Tensor positions = tabulated(height, width, row_for);
  const bp::Tensor by_element = tabulated(height, width, [&](auto i, auto j) { return label(row_for(i, j), j); });
  const bp::Tensor by_row = tabulated(height, width, [&](auto i, auto j) { return label(row_for(i, 0), j); });
  for (const bp::DType dtype : {bp::boolean, bp::float32, bp::int64}) {
    for (const bp::Tensor& x : in_every_layout(tabulated(height, width, label).to(dtype))) {
      BOOST_TEST(is_close(bp::gather(x, 0, positions), by_element.to(dtype)));
      BOOST_TEST(is_close(bp::index(x, {positions, bp::arange(width)}), by_element.to(dtype)));
      BOOST_TEST(is_close(bp::index_select(x, 0, bp::select(positions, 1, 0)), by_row.to(dtype)));
    }
  }
}

BOOST_AUTO_TEST_CASE(threads_lose_no_repeated_index_when_adding) {
  const WithThreads threads(2);
  const bp::Tensor positions = tabulated(height, width, [](auto i, auto j) { return (i + j) % 2; });
  const bp::Tensor source = tabulated(height, width, label);
  const auto every_other = [](int64_t first, int64_t column) {
    int64_t total = 0;
    for (int64_t row = first; row < height; row += 2) total += label(row, column);
    return total;
  };
  const bp::Tensor by_element = tabulated(2, width, [&](auto i, auto j) { return every_other((i + j) % 2, j); });
  const bp::Tensor start = bp::zeros({2, width}, bp::int64);
  for (const bp::Tensor& terms : in_every_layout(source)) {
    BOOST_TEST(is_close(bp::scatter_add(start, 0, positions, terms), by_element));
    BOOST_TEST(is_close(bp::scatter_add(start.T(), 1, positions.T(), terms.T()), by_element.T()));
    BOOST_TEST(is_close(bp::index_add(start, 0, bp::select(positions, 1, 0), terms), tabulated(2, width, every_other)));
  }
}

BOOST_AUTO_TEST_CASE(cat_skips_tensors_of_shape_zero) {
  const bp::Tensor x = leaf({{1, 2}, {3, 4}});
  const bp::Tensor nothing = bp::zeros({0}, bp::float64).requires_grad(true);
  const bp::Tensor joined = bp::cat({nothing, x, nothing, 2 * x}, 1);
  BOOST_TEST(is_close(joined, {{1, 2, 2, 4}, {3, 4, 6, 8}}));
  BOOST_TEST(is_close(bp::grad(bp::sum(joined), x), {{3, 3}, {3, 3}}));
}

BOOST_AUTO_TEST_CASE(roll_without_dims_shifts_in_row_major_order) {
  const bp::Tensor x = leaf({{1, 2, 3}, {4, 5, 6}});
  const bp::Tensor rolled = bp::roll(x, 2, bp::Dims());
  BOOST_TEST(is_close(rolled, {{5, 6, 1}, {2, 3, 4}}));
  rolled.backward(rolled.detach());
  BOOST_TEST(is_close(x.grad(), x));
}

BOOST_AUTO_TEST_CASE(gather_takes_rank_zero_for_a_vector_of_one) {
  const bp::Tensor x = leaf(3);
  const bp::Tensor source = leaf({10, 20});
  BOOST_TEST(is_close(bp::grad(bp::sum(bp::gather(x, 0, bp::tensor({0, 0}))), x), 2));
  BOOST_TEST(is_close(bp::gather(source, 0, bp::scalar(1)), 20));
  const bp::Tensor sum = bp::scatter_add(x, 0, bp::scalar(0), source);
  BOOST_TEST(is_close(sum, 13));
  BOOST_TEST(is_close(bp::grad(sum, source), {1, 0}));
}

BOOST_AUTO_TEST_CASE(what_goes_unused_is_not_refused) {
  const bp::Tensor x = bp::zeros({2, 3}, bp::int64);
  BOOST_TEST(bp::index(x, {bp::tensor({false, false}), bp::tensor({7})}).numel() == 0);
  BOOST_TEST(is_close(bp::pad(x, {-1, -1}, NAN), {{0}, {0}}));
}

BOOST_AUTO_TEST_CASE(lookup_errors_name_the_index_and_the_size) {
  const bp::Tensor x = bp::zeros({2, 3});
  CHECK_FAILS(bp::gather(x, 1, bp::tensor({{0, 3}})), "gather: ", "index 3", "dim 1 of size 3");
  CHECK_FAILS(bp::index_select(x, 0, bp::tensor({-1})), "index_select: ", "must not be negative");
  CHECK_FAILS(bp::index_add(x, 0, bp::tensor({0}), x), "index_add: ", "source must be [1, 3]");
  CHECK_FAILS(bp::index(x, {bp::tensor({0}), bp::tensor({true, false})}), "index: ", "must be [3], but is [2]");
}
