#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "nn/buffers.hpp"
#include "nn/halving.hpp"
#include "nn/integer_windows.hpp"
#include "nn/pooling.hpp"

namespace backplane::kernels {
namespace {

/// Finds the maxima of one plane. NaN wins, and of equals the first.
template <class T>
struct PlaneMaxima {
  Pooling pool;
  /// All planes, since a pack may read beyond its own.
  const T* x;
  int64_t x_size;
  T* y;
  Position<T>* winners;

  void find_in(Interval planes) const {
    if (Halving<T>::suits(pool)) planes.begin = Halving<T>(pool).find_maxima(x, y, winners, planes);
    // Stores cannot touch a local copy, so its members stay in registers.
    const PlaneMaxima local = *this;
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      if (pool.across.stride == 1) {
        local.find<1>(plane);
      } else if (pool.across.stride == 2) {
        local.find<2>(plane);
      } else {
        local.find<0>(plane);
      }
    }
  }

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
  static constexpr Traits traits{.dtypes = numeric_dtypes};

  static Tensor forward(Context& ctx, const Tensor& x, Dims kernel, std::optional<Dims> stride, Dims padding) {
    const Pooling pool(x.shape(), kernel, stride, padding);
    Tensor y = empty(pool.output_shape(x.shape()), x.dtype());
    if (x.dtype() == int64) {
      pool_integer_maxima(pool, x, y);
      return y;
    }
    dispatch_floating(x.dtype(), [&]<class T> {
      require(pool.input_area() <= std::numeric_limits<Position<T>>::max() / 2, "images of ", x.shape().last(2),
              " are too large for ", x.dtype());
      // An int64 tensor holds the positions, two to an element if they are narrow.
      const int64_t words = (y.numel() * static_cast<int64_t>(sizeof(T)) + 7) / 8;
      const Tensor winners = ctx.needs_grad(0) ? empty({words}, int64) : Tensor();
      // A checkpoint compares all that is saved, a spare half too.
      if (winners.defined() && words > 0) winners.mutable_data<int64_t>()[words - 1] = 0;
      const PlaneMaxima<T> maxima{pool, x.data<T>(), x.numel(), y.mutable_data<T>(),
                                  reinterpret_cast<Position<T>*>(mutable_data_or_null<int64_t>(winners))};
      pool.share_planes([&](Interval planes) { maxima.find_in(planes); });
      ctx.save(winners);
    });
    return y;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad, Dims kernel, std::optional<Dims> stride,
                         Dims padding) {
    const Pooling pool(ctx.input_shape(0), kernel, stride, padding);
    Tensor result = empty_gradient(ctx, 0);
    dispatch_floating(grad.dtype(), [&]<class T> {
      pool.share_planes([&pool, g = grad.data<T>(), winners = static_cast<const Position<T>*>(ctx.saved(0).raw_data()),
                         x = result.mutable_data<T>()](Interval planes) {
        if (Halving<T>::suits(pool)) planes.begin = Halving<T>(pool).spread_gradient(g, winners, x, planes);
        const int64_t inputs = pool.input_area();
        const int64_t outputs = pool.output_area();
        for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
          T* sums = x + plane * inputs;
          std::fill_n(sums, inputs, 0);
          for (int64_t i = plane * outputs; i < (plane + 1) * outputs; ++i) sums[winners[i]] += g[i];
        }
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

const Registered<MaxPool2d> max_pooling;

}  // namespace
}  // namespace backplane::kernels
