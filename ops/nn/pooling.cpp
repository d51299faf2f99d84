#include <backplane/function.hpp>
#include <backplane/ops.hpp>
#include <numeric>

#include "kernels/family.hpp"
#include "nn/buffers.hpp"
#include "nn/slab.hpp"
#include "nn/window.hpp"

namespace backplane::kernels {
namespace {

/// The checked sizes of a pooling. A plane is one channel of one image. No window is all padding.
struct Pooling : Window {
  int64_t planes;

  Pooling(Dims x, Dims kernel, std::optional<Dims> stride, Dims padding)
      : Window(x, kernel, stride && !stride->empty() ? *stride : kernel, padding, {1}),
        planes(x.first(x.rank() - 2).product()) {
    require(x.last(3)[0] > 0, "an image must have channels, but x is ", x);
    require(down.padding <= down.kernel / 2 && across.padding <= across.kernel / 2,
            "padding must be at most half of kernel_size, but they are ", padding, " and ", kernel);
  }

  /// Calls visit(plane) on the host's threads.
  template <class Visit>
  void for_each_plane(const Visit& visit) const {
    parallel_for(planes, grain_for(input_area()), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) visit(plane);
    });
  }
};

// ---- The maximum ----

/// Where in its plane a maximum was found. As wide as T, so that packs of both have the same lanes.
template <class T>
using Position = hwy::MakeSigned<T>;

/// Finds the maxima of one plane. NaN wins, and of equals the first.
template <class T>
struct PlaneMaxima {
  Pooling pool;
  /// All planes, since a pack may read beyond its own.
  const T* x;
  int64_t x_size;
  T* y;
  Position<T>* winners;

  /// `Stride` is the stride across, or 0 for one that needs gathering.
  template <int Stride>
  HWY_INLINE void find(int64_t plane) const {
    constexpr int64_t lanes = simd::Pack<T>::lanes;
    const WindowAxis& across = pool.across;
    const bool suits_packs = lanes > 1 && across.stride <= 64 && across.output > 1 && across.kernel <= across.input;
    const int64_t origin = plane * pool.input_area();
    const int64_t plane_end = (plane + 1) * pool.output_area();
    for (int64_t row = 0; row < pool.down.output; ++row) {
      const Interval rows = pool.down.inputs_of(row);
      for (int64_t column = 0; column < across.output; column += lanes) {
        const int64_t out = plane * pool.output_area() + row * across.output + column;
        const int64_t first_read = origin + rows.begin * across.input + across.position(column, 0);
        if (suits_packs && first_read >= 0 &&
            first_read + (rows.size() - 1) * across.input + across.kernel + across.stride * lanes <= x_size) {
          // Lanes beyond the row may be stored too, since the next row overwrites them.
          find_pack<Stride>(x + origin, rows, column, out, plane_end - out);
          continue;
        }
        for (int64_t i = 0; i < std::min(lanes, across.output - column); ++i) {
          find_one(x + origin, rows, across.inputs_of(column + i), out + i);
        }
      }
    }
  }

  HWY_INLINE void find_one(const T* plane, Interval rows, Interval columns, int64_t out) const {
    int64_t winner = rows.begin * pool.across.input + columns.begin;
    T best = plane[winner];
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t at = row * pool.across.input + columns.begin; at < row * pool.across.input + columns.end; ++at) {
        const bool wins = plane[at] > best || std::isnan(plane[at]);
        best = wins ? plane[at] : best;
        winner = wins ? at : winner;
      }
    }
    y[out] = best;
    if (winners != nullptr) winners[out] = static_cast<Position<T>>(winner);
  }

  /// Adjacent windows, one in each lane.
  template <int Stride>
  HWY_INLINE void find_pack(const T* plane, Interval rows, int64_t column, int64_t out, int64_t room) const {
    namespace hn = simd::hn;
    using Pack = simd::Pack<T>;
    const typename Pack::Tag tag;
    const hn::RebindToSigned<typename Pack::Tag> integers;
    const auto number = [&](int64_t value) { return hn::Set(integers, static_cast<Position<T>>(value)); };
    const int64_t width = pool.across.input;
    const int64_t left = pool.across.position(column, 0);
    auto steps = hn::Iota(integers, 0);
    if constexpr (Stride == 2) steps = hn::Add(steps, steps);
    if constexpr (Stride == 0) steps = hn::ConvertTo(integers, (Pack(hn::Iota(tag, 0)) * pool.across.stride).raw);
    const auto lefts = hn::Add(number(left), steps);

    Pack best = -simd::infinity<T>;
    auto winner = hn::Add(number(rows.begin * width), hn::IfThenZeroElse(hn::Lt(lefts, number(0)), lefts));
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t tap = 0; tap < pool.across.kernel; ++tap) {
        const T* from = plane + row * width + left + tap;
        Pack value = Stride == 0 ? hn::GatherIndex(tag, from, steps) : hn::LoadU(tag, from);
#if HWY_TARGET != HWY_SCALAR
        if constexpr (Stride == 2) value = hn::ConcatEven(tag, Pack::load(from + Pack::lanes).raw, value.raw);
#endif
        const auto columns = hn::Add(lefts, number(tap));
        simd::Mask<T> wins = (value > best) | isnan(value);
        if (pool.across.padding > 0) {
          wins = wins & simd::Mask<T>{
                            hn::RebindMask(tag, hn::And(hn::Lt(number(-1), columns), hn::Lt(columns, number(width))))};
        }
        best = where(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(integers, wins.raw), hn::Add(columns, number(row * width)), winner);
      }
    }
    best.store(y + out, room);
    if (winners == nullptr) return;
    if (room >= Pack::lanes) return hn::StoreU(winner, integers, winners + out);
    std::array<Position<T>, Pack::lanes> last;
    hn::StoreU(winner, integers, last.data());
    std::copy_n(last.begin(), room, winners + out);
  }
};

struct MaxPool2d : Function<MaxPool2d> {
  static constexpr auto signature =
      "max_pool2d(Tensor x, int[] kernel_size, int[]? stride=None, int[] padding=[0,0]) -> Tensor";
  static constexpr auto description =
      "The largest element in each window over the last two dims; the first of equals gets the gradient";

  static Tensor forward(Context& ctx, const Tensor& x, Dims kernel, std::optional<Dims> stride, Dims padding) {
    const Pooling pool(x.shape(), kernel, stride, padding);
    Tensor y = empty(pool.output_shape(x.shape()), x.dtype());
    dispatch_floating(x.dtype(), [&]<class T> {
      require(pool.input_area() <= std::numeric_limits<Position<T>>::max() / 2, "images of ", x.shape().last(2),
              " are too large for ", x.dtype());
      // An int64 tensor holds the positions, two to an element if they are narrow.
      const int64_t words = (y.numel() * static_cast<int64_t>(sizeof(T)) + 7) / 8;
      const Tensor winners = ctx.needs_grad(0) ? empty({words}, int64) : Tensor();
      const PlaneMaxima<T> maxima{pool, x.data<T>(), x.numel(), y.mutable_data<T>(),
                                  reinterpret_cast<Position<T>*>(mutable_data_or_null<int64_t>(winners))};
      pool.for_each_plane([&](int64_t plane) {
        // Stores cannot touch a local copy, so its members stay in registers.
        const PlaneMaxima<T> local = maxima;
        if (pool.across.stride == 1) return local.template find<1>(plane);
        if (pool.across.stride == 2) return local.template find<2>(plane);
        local.template find<0>(plane);
      });
      ctx.save(winners);
    });
    return y;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad, Dims kernel, std::optional<Dims> stride,
                         Dims padding) {
    const Pooling pool(ctx.input_shape(0), kernel, stride, padding);
    Tensor result = empty_gradient(ctx, 0);
    dispatch_floating(grad.dtype(), [&]<class T> {
      pool.for_each_plane([inputs = pool.input_area(), outputs = pool.output_area(), g = grad.data<T>(),
                           winners = static_cast<const Position<T>*>(ctx.saved(0).raw_data()),
                           planes = result.mutable_data<T>()](int64_t plane) {
        T* sums = planes + plane * inputs;
        std::fill_n(sums, inputs, 0);
        for (int64_t i = plane * outputs; i < (plane + 1) * outputs; ++i) sums[winners[i]] += g[i];
      });
    });
    return result;
  }

  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, Dims kernel, std::optional<Dims> stride,
                                        Dims padding) {
    const Pooling pool(ctx.input_shape(0), kernel, stride, padding);
    const Tensor index = empty({pool.planes, pool.output_area()}, int64);
    dispatch_floating(grad.dtype(), [&]<class T> {
      std::copy_n(static_cast<const Position<T>*>(ctx.saved(0).raw_data()), index.numel(),
                  index.mutable_data<int64_t>());
    });
    const Tensor planes = zeros({pool.planes, pool.input_area()}, grad.dtype());
    return reshape(scatter_add(planes, 1, index, reshape(grad, index.shape())), ctx.input_shape(0));
  }
};

// ---- The average ----

/// Calls visit(plane, row of the output, line) on the host's threads, with a line of zeros as wide as the input.
/// Windows are summed down into it and then across, or spread the other way round.
template <class Visit>
void for_each_pooled_row(const Pooling& pool, const Visit& visit) {
  parallel_for(pool.planes, grain_for(pool.input_area()), [&](int64_t begin, int64_t end) {
    const Workspace<double> line({pool.across.input});
    for (int64_t plane = begin; plane < end; ++plane) {
      for (int64_t row = 0; row < pool.down.output; ++row) {
        std::fill_n(line.data(), pool.across.input, 0);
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

double share_of_window(const Pooling& pool) {
  return 1 / (static_cast<double>(pool.down.kernel) * static_cast<double>(pool.across.kernel));
}

template <class T>
void average_windows(const Pooling& pool, const T* x, T* y) {
  const double share = share_of_window(pool);
  for_each_pooled_row(pool, [=](int64_t plane, int64_t row, double* line) {
    const Interval rows = pool.down.inputs_of(row);
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      add_converted(line, x + plane * pool.input_area() + i * pool.across.input, pool.across.input);
    }
    T* out = y + plane * pool.output_area() + row * pool.across.output;
    for (int64_t column = 0; column < pool.across.output; ++column) {
      const Interval columns = pool.across.inputs_of(column);
      out[column] = static_cast<T>(share * std::accumulate(line + columns.begin, line + columns.end, 0.0));
    }
  });
}

template <class T>
void spread_over_windows(const Pooling& pool, const T* grad, T* x) {
  const double share = share_of_window(pool);
  for_each_pooled_row(pool, [=](int64_t plane, int64_t row, double* line) {
    T* sums = x + plane * pool.input_area();
    if (row == 0) std::fill_n(sums, pool.input_area(), 0);
    const T* g = grad + plane * pool.output_area() + row * pool.across.output;
    for (int64_t column = 0; column < pool.across.output; ++column) {
      const Interval columns = pool.across.inputs_of(column);
      for (int64_t j = columns.begin; j < columns.end; ++j) line[j] += share * g[column];
    }
    const Interval rows = pool.down.inputs_of(row);
    for (int64_t i = rows.begin; i < rows.end; ++i)
      add_converted(sums + i * pool.across.input, line, pool.across.input);
  });
}

/// The average is linear, so it and its gradient are each other's gradients. `shape` is the result's.
struct AvgPoolGradient : Function<AvgPoolGradient> {
  static constexpr auto signature =
      "avg_pool2d_gradient(Tensor grad, int[] shape, int[] kernel_size, int[] stride, int[] padding) -> Tensor";

  static Tensor forward(Context& /*ctx*/, const Tensor& grad, Dims shape, Dims kernel, Dims stride, Dims padding) {
    const Pooling pool(shape, kernel, stride, padding);
    Tensor x = empty(shape, grad.dtype());
    dispatch_floating(x.dtype(), [&]<class T> { spread_over_windows(pool, grad.data<T>(), x.mutable_data<T>()); });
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

  static Tensor forward(Context& /*ctx*/, const Tensor& x, Dims kernel, std::optional<Dims> stride, Dims padding) {
    const Pooling pool(x.shape(), kernel, stride, padding);
    Tensor y = empty(pool.output_shape(x.shape()), x.dtype());
    dispatch_floating(x.dtype(), [&]<class T> { average_windows(pool, x.data<T>(), y.mutable_data<T>()); });
    return y;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, Dims kernel, std::optional<Dims> stride,
                         Dims padding) {
    return AvgPoolGradient::apply(grad, ctx.input_shape(0), kernel, stride.value_or(kernel), padding);
  }
};

const Registered<MaxPool2d, AvgPool2d> poolings;

}  // namespace
}  // namespace backplane::kernels
