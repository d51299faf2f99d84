#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "nn/kernels/buffers.hpp"
#include "nn/pooling/kernels/integers.hpp"
#include "nn/pooling/kernels/max_pool.hpp"
#include "nn/pooling/kernels/max_pool_2x2.hpp"
#include "nn/pooling/kernels/sizes.hpp"

namespace backplane::kernels {
namespace {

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
      const Tensor argmax = ctx.needs_grad(0) ? empty({words}, int64) : Tensor();
      // A checkpoint compares saved tensors byte by byte, so an unused half of the last element must be defined.
      if (argmax.defined() && words > 0) argmax.mutable_data<int64_t>()[words - 1] = 0;
      const PlaneMaxima<T> maxima{pool, x.data<T>(), x.numel(), y.mutable_data<T>(),
                                  reinterpret_cast<Position<T>*>(mutable_data_or_null<int64_t>(argmax))};
      pool.parallel_for_planes([&](Interval planes) { maxima.find_in(planes); });
      ctx.save(argmax);
    });
    return y;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad, Dims kernel, std::optional<Dims> stride,
                         Dims padding) {
    const Pooling pool(ctx.input_shape(0), kernel, stride, padding);
    Tensor result = empty_gradient(ctx, 0);
    dispatch_floating(grad.dtype(), [&]<class T> {
      pool.parallel_for_planes([&pool, g = grad.data<T>(),
                                argmax = static_cast<const Position<T>*>(ctx.saved(0).raw_data()),
                                x = result.mutable_data<T>()](Interval planes) {
        if (MaxPool2x2<T>::applies_to(pool)) planes.begin = MaxPool2x2<T>(pool).scatter_gradient(g, argmax, x, planes);
        const int64_t inputs = pool.input_area();
        const int64_t outputs = pool.output_area();
        for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
          T* sums = x + plane * inputs;
          std::fill_n(sums, inputs, 0);
          for (int64_t i = plane * outputs; i < (plane + 1) * outputs; ++i) sums[argmax[i]] += g[i];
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
