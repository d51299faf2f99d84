#include <cmath>
#include <numeric>

#include "support/expect.hpp"
#include "support/layouts.hpp"

namespace {

/// The lines of x along dim, one after the other.
std::vector<double> by_lines(const bp::Tensor& x, int64_t dim) { return bp::transpose(x, dim, -1).to_vector(); }

std::vector<double> stable_order(const std::vector<double>& values, bool descending) {
  std::vector<double> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](double i, double j) {
    const double a = values[static_cast<std::size_t>(descending ? j : i)];
    const double b = values[static_cast<std::size_t>(descending ? i : j)];
    return !std::isnan(a) && (a < b || std::isnan(b));
  });
  return order;
}

}  // namespace

BOOST_AUTO_TEST_CASE(threaded_scans_and_searches_match_plain_loops_along_every_dim) {
  const WithThreads threads(2);
  const bp::Tensor x = whole_numbers({3, 21, 1100}, 50, bp::float32);
  for (int64_t dim = 0; dim < 3; ++dim) {
    std::vector<double> sums = by_lines(x, dim);
    std::vector<double> places;
    for (auto line = sums.begin(); line != sums.end(); line += x.size(dim)) {
      places.push_back(static_cast<double>(std::max_element(line, line + x.size(dim)) - line));
      std::partial_sum(line, line + x.size(dim), line);
    }
    BOOST_TEST((by_lines(bp::cumsum(x, dim), dim) == sums));
    BOOST_TEST((by_lines(bp::argmax(x, dim, true), dim) == places));
  }
}

BOOST_AUTO_TEST_CASE(float32_cumsum_does_not_stall) {
  const bp::Tensor x = bp::ones({1001, 2});
  x[0].copy_from(bp::scalar(0x1p24));
  BOOST_TEST(is_close(bp::cumsum(x, 0)[-1], {0x1p24 + 1000, 0x1p24 + 1000}));
}

BOOST_AUTO_TEST_CASE(sort_and_topk_are_stable_at_every_length) {
  for (const bp::DType dtype : {bp::int64, bp::float32, bp::float64}) {
    for (const int64_t length : {20, 95, 96, 3000}) {
      const bp::Tensor x = (whole_numbers({length}, 41, dtype) - 20) * 100003;
      if (bp::is_floating(dtype)) {
        x[bp::Slice(2, 10)].copy_from(bp::tensor({-NAN, 0.0, INFINITY, -0.0, NAN, -INFINITY, 0.0, 1e-40}));
      }
      for (const bool descending : {false, true}) {
        std::vector<double> order = stable_order(x.to_vector(), descending);
        BOOST_TEST((bp::sort(x, 0, descending)[1].to_vector() == order));
        for (const int64_t k : {length / 2, length / 32}) {
          order.resize(k);
          BOOST_TEST((bp::topk(x, k, 0, descending)[1].to_vector() == order));
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(threads_sort_each_line_by_itself) {
  const WithThreads threads(2);
  const bp::Tensor x = whole_numbers({3, 120, 50}, 1000, bp::float32);
  std::vector<double> sorted = by_lines(x, 1);
  for (auto line = sorted.begin(); line != sorted.end(); line += 120) std::sort(line, line + 120);
  BOOST_TEST((by_lines(bp::sort(x, 1)[0], 1) == sorted));
}
