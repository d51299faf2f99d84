#include "nn/pooling/kernels/integers.hpp"

#include <numeric>

namespace backplane::kernels {
namespace {

template <class Combine>
void fold_integer_windows(const Pooling& pool, const Tensor& x, const Tensor& y, int64_t start, Combine combine) {
  pool.parallel_for_planes([&, images = x.data<int64_t>(), results = y.mutable_data<int64_t>()](Interval planes) {
    for (int64_t out = planes.begin * pool.output_area(); out < planes.end * pool.output_area(); ++out) {
      const int64_t* plane = images + out / pool.output_area() * pool.input_area();
      const Interval rows = pool.vertical.inputs_of(out / pool.horizontal.output % pool.vertical.output);
      const Interval columns = pool.horizontal.inputs_of(out % pool.horizontal.output);
      results[out] = start;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t* line = plane + row * pool.horizontal.input;
        results[out] = std::accumulate(line + columns.begin, line + columns.end, results[out], combine);
      }
    }
  });
}

}  // namespace

void pool_integer_maxima(const Pooling& pool, const Tensor& x, const Tensor& y) {
  fold_integer_windows(pool, x, y, INT64_MIN, [](int64_t a, int64_t b) { return std::max(a, b); });
}

void pool_integer_means(const Pooling& pool, const Tensor& x, const Tensor& y) {
  fold_integer_windows(pool, x, y, 0, [](int64_t a, int64_t b) { return a + b; });
  // The kernel's area may be beyond int64.
  for (int64_t& sum : std::span(y.mutable_data<int64_t>(), y.numel()))
    sum = sum / pool.vertical.kernel / pool.horizontal.kernel;
}

}  // namespace backplane::kernels
