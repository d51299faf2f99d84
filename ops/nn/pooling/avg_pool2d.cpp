#include <backplane/function.hpp>
#include <backplane/ops.hpp>
#include <numeric>

#include "kernels/family.hpp"
#include "nn/kernels/buffers.hpp"
#include "nn/pooling/kernels/integers.hpp"
#include "nn/pooling/kernels/sizes.hpp"

namespace backplane::kernels {
namespace {

/// Calls visit(plane, row of the output, line) on the host's threads, with a line of zeros as wide as the input.
/// The forward sums a window's rows into that line, and then its columns. The backward does the reverse.
template <class Visit>
void for_each_pooled_row(const Pooling& pool, const Visit& visit) {
  pool.parallel_for_planes([&](Interval planes) {
    const Workspace<double> line({pool.horizontal.input});
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      for (int64_t row = 0; row < pool.vertical.output; ++row) {
        std::fill_n(line.data(), pool.horizontal.input, 0);
        visit(plane, row, line.data());
      }
    }
  });
}

template <class To, class From>
void add_converted(To* sums, const From* terms, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sums[i] += static_cast<To>(terms[i]);
}

double inverse_window_area(const Pooling& pool) {
  return 1 / (static_cast<double>(pool.vertical.kernel) * static_cast<double>(pool.horizontal.kernel));
}

template <class T>
void average_windows(const Pooling& pool, const T* x, T* y) {
  const double weight = inverse_window_area(pool);
  for_each_pooled_row(pool, [=](int64_t plane, int64_t row, double* line) {
    const Interval rows = pool.vertical.inputs_of(row);
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      add_converted(line, x + plane * pool.input_area() + i * pool.horizontal.input, pool.horizontal.input);
    }
    T* out = y + plane * pool.output_area() + row * pool.horizontal.output;
    for (int64_t column = 0; column < pool.horizontal.output; ++column) {
      const Interval columns = pool.horizontal.inputs_of(column);
      out[column] = static_cast<T>(weight * std::accumulate(line + columns.begin, line + columns.end, 0.0));
    }
  });
}

template <class T>
void distribute_over_windows(const Pooling& pool, const T* grad, T* x) {
  const double weight = inverse_window_area(pool);
  for_each_pooled_row(pool, [=](int64_t plane, int64_t row, double* line) {
    T* sums = x + plane * pool.input_area();
    if (row == 0) std::fill_n(sums, pool.input_area(), 0);
    const T* g = grad + plane * pool.output_area() + row * pool.horizontal.output;
    for (int64_t column = 0; column < pool.horizontal.output; ++column) {
      const Interval columns = pool.horizontal.inputs_of(column);
      for (int64_t j = columns.begin; j < columns.end; ++j) line[j] += weight * g[column];
    }
    const Interval rows = pool.vertical.inputs_of(row);
    for (int64_t i = rows.begin; i < rows.end; ++i)
      add_converted(sums + i * pool.horizontal.input, line, pool.horizontal.input);
  });
}

/// The average is linear, so it and its gradient are each other's gradients. `shape` is the result's.
struct AvgPoolGradient : Function<AvgPoolGradient> {
  static constexpr auto signature =
      "avg_pool2d_gradient(Tensor grad, int[] shape, int[] kernel_size, int[] stride, int[] padding) -> Tensor";

  static Tensor forward(Context& /*ctx*/, const Tensor& grad, Dims shape, Dims kernel, Dims stride, Dims padding) {
    const Pooling pool(shape, kernel, stride, padding);
    Tensor x = empty(shape, grad.dtype());
    dispatch_floating(x.dtype(), [&]<class T> { distribute_over_windows(pool, grad.data<T>(), x.mutable_data<T>()); });
    return x;
  }
  static Tensor backward(const Context& /*ctx*/, const Tensor& x, Dims /*shape*/, Dims kernel, Dims stride,
                         Dims padding) {
    return avg_pool2d(x, kernel, stride, padding);
  }
};

struct AvgPool2d : Function<AvgPool2d> {
  static constexpr auto signature =
      "avg_pool2d(Tensor x, int[] kernel_size, int[]? stride=None, int[] padding=[0,0]) -> Tensor";
  static constexpr auto description =
      "The mean of each window over the last two dims, in which padding counts as zeros";
  static constexpr Traits traits{.dtypes = numeric_dtypes};
  static constexpr auto jvp = linear_jvp;

  static Tensor forward(Context& /*ctx*/, const Tensor& x, Dims kernel, std::optional<Dims> stride, Dims padding) {
    const Pooling pool(x.shape(), kernel, stride, padding);
    Tensor y = empty(pool.output_shape(x.shape()), x.dtype());
    if (x.dtype() == int64) {
      pool_integer_means(pool, x, y);
    } else {
      dispatch_floating(x.dtype(), [&]<class T> { average_windows(pool, x.data<T>(), y.mutable_data<T>()); });
    }
    return y;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, Dims kernel, std::optional<Dims> stride,
                         Dims padding) {
    return AvgPoolGradient::apply(grad, ctx.input_shape(0), kernel, stride.value_or(kernel), padding);
  }
};

const Registered<AvgPool2d> average_pooling;

}  // namespace
}  // namespace backplane::kernels
