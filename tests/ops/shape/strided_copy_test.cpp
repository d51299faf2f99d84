// Copies and sums between layouts, which go through tiles or down the columns of short rows.
#include "support/expect.hpp"
#include "support/layouts.hpp"

namespace {

/// A tensor of rank 3, read one element at a time.
std::vector<double> read_by_strides(const bp::Tensor& x) {
  const bp::Shape sizes = x.shape();
  const bp::Shape strides = x.strides();
  std::vector<double> values;
  bp::dispatch(x.dtype(), [&]<class T> {
    const T* const first = x.data<T>();
    for (int64_t i = 0; i < sizes[0]; ++i) {
      for (int64_t j = 0; j < sizes[1]; ++j) {
        const T* const row = first + i * strides[0] + j * strides[1];
        for (int64_t k = 0, count = sizes[2], step = strides[2]; k < count; ++k) {
          values.push_back(static_cast<double>(row[k * step]));
        }
      }
    }
  });
  return values;
}

}  // namespace

BOOST_AUTO_TEST_CASE(copies_between_layouts_keep_every_element) {
  const WithThreads threads(3);
  for (const bp::Shape& shape : {bp::Shape{8, 1, 9}, {67, 3, 130}, {3, 150, 77}, {700, 2, 3}}) {
    for (const bp::DType dtype : {bp::boolean, bp::float32, bp::int64}) {
      const bp::Tensor x = whole_numbers(shape, dtype == bp::boolean ? 2 : 100000, dtype);
      const std::vector<double> wanted = read_by_strides(x);
      std::vector<bp::Tensor> sources = in_every_layout(x);
      sources.push_back(bp::flip(bp::flip(x, 2).T().contiguous().T(), 2));
      for (const bp::Tensor& source : sources) {
        for (const bp::Tensor& target : in_every_layout(bp::zeros(shape, dtype))) {
          target.copy_from(source);
          BOOST_TEST((read_by_strides(target) == wanted),
                     bp::message(dtype, shape, source.strides(), target.strides()));
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_matrix_can_take_and_add_its_own_transpose) {
  const WithThreads threads(3);
  const bp::Tensor x = whole_numbers({1, 301, 301}, 1000, bp::float32);
  const bp::Tensor y = x.clone();
  y.copy_from(y.T());
  std::vector<double> wanted = read_by_strides(x.T());
  BOOST_TEST((read_by_strides(y) == wanted));
  y.add_from(y.T());
  std::ranges::transform(wanted, read_by_strides(x), wanted.begin(), std::plus<>());
  BOOST_TEST((read_by_strides(y) == wanted));
  BOOST_TEST((read_by_strides(x.T() + x) == wanted));
}

BOOST_AUTO_TEST_CASE(a_column_or_a_row_spread_over_short_rows_fills_them_and_nothing_beyond) {
  const WithThreads threads(3);
  for (const int64_t length : {2, 3, 10, 32, 33}) {
    for (const bp::DType dtype : {bp::boolean, bp::float32, bp::float64}) {
      const int64_t rows = length == 10 ? 3401 : 301;
      const int64_t limit = dtype == bp::boolean ? 2 : 99;
      std::vector<bp::Tensor> lines = in_every_layout(whole_numbers({2, rows, 1}, limit, dtype));
      for (const bp::Tensor& row : in_every_layout(whole_numbers({2, 1, length}, limit, dtype))) lines.push_back(row);
      for (const bp::Tensor& line : lines) {
        const bp::Tensor whole = bp::zeros({3, rows, length}, dtype);
        const bp::Tensor spread = line.broadcast_to({2, rows, length});
        bp::slice(whole, 0, 0, 2).copy_from(spread);
        std::vector<double> wanted = read_by_strides(spread);
        wanted.resize(whole.numel());
        BOOST_TEST((read_by_strides(whole) == wanted), bp::message(dtype, spread.shape(), spread.strides()));
      }
    }
  }
}
