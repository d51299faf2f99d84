#include "nn/softmax.hpp"

#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

template <class T>
using LineKernel = void (*)(Slab<T> line, const T* first, const T* second, T* out);

/// Runs a kernel on every line of dense tensors along `dim`: rows one by one, and columns a pack at a time.
template <class T>
void for_each_softmax_line(int64_t dim, LineKernel<T> kernel, const Tensor& first, const Tensor& second,
                           const Tensor& out) {
  constexpr int64_t lanes = simd::Pack<T>::lanes;
  const AroundDim sizes(out.shape(), dim);
  if (out.numel() == 0) return;
  const T* a = first.data<T>();
  const T* b = second.data<T>();
  T* results = out.mutable_data<T>();
  const int64_t strips = (sizes.inner + lanes - 1) / lanes;
  const int64_t grain = grain_for(softmax_work * sizes.size * std::min(sizes.inner, lanes));
  parallel_for(sizes.outer * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      if (sizes.inner == 1) {
        kernel({line * sizes.size, sizes.size}, a, b, results);
        continue;
      }
      const int64_t column = line % strips * lanes;
      const int64_t start = line / strips * sizes.size * sizes.inner + column;
      kernel({start, std::min(lanes, sizes.inner - column), sizes.size, sizes.inner, true}, a, b, results);
    }
  });
}

/// `Op` has the kernels `value(line, x, unused, y)` and `gradient(line, grad, y, out)`.
template <class Op>
struct AlongLines : Function<Op> {
  static Tensor forward(Context& ctx, const Tensor& x, int64_t dim) {
    Tensor y = ctx.recycle_or_empty(x);
    dispatch_floating(x.dtype(), [&]<class T> { for_each_softmax_line<T>(dim, Op::template value<T>, x, x, y); });
    ctx.save(y);
    return y;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, int64_t dim) {
    const Tensor& y = ctx.saved(0);
    Tensor out = ctx.recycle(grad);
    if (!out.defined()) out = ctx.recycle_or_empty(y);
    dispatch_floating(y.dtype(),
                      [&]<class T> { for_each_softmax_line<T>(dim, Op::template gradient<T>, grad, y, out); });
    return out;
  }
};

struct Softmax : AlongLines<Softmax> {
  static constexpr auto signature = "softmax(Tensor x, int dim=-1) -> Tensor";
  static constexpr auto description = "exp(x), scaled to sum to 1 along dim";

  template <class T>
  static void value(Slab<T> line, const T* x, const T* /*unused*/, T* y) {
    const simd::Pack<T> total = sum_of_exponentials(line, x, line.peak(x), y);
    scale_and_shift<T>(line, y, 1 / total, 0, y);
  }
  template <class T>
  static void gradient(Slab<T> line, const T* grad, const T* y, T* out) {
    softmax_gradient(line, grad, y, out);
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, int64_t dim) {
    return differentiable_softmax_gradient(grad, ctx.saved(0), dim);
  }
};

struct LogSoftmax : AlongLines<LogSoftmax> {
  static constexpr auto signature = "log_softmax(Tensor x, int dim=-1) -> Tensor";
  static constexpr auto description = "The logarithm of the softmax along dim, without its underflow";

  template <class T>
  static void value(Slab<T> line, const T* x, const T* /*unused*/, T* y) {
    const simd::Pack<T> peak = line.peak(x);
    const simd::Pack<T> log_total = log(sum_of_exponentials<T>(line, x, peak, nullptr));
    // Added to a large peak, the logarithm would be rounded away.
    line.each([&](Spot<T> at) { at.store(y, (at.load(x) - peak) - log_total); });
  }
  template <class T>
  HWY_FLATTEN static void gradient(Slab<T> line, const T* grad, const T* y, T* out) {
    const simd::Pack<T> total = line.sum([&](Spot<T> at) { return at.load(grad); });
    line.each([&](Spot<T> at) { at.store(out, at.load(grad) - exp(at.load(y)) * total); });
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, int64_t dim) {
    return grad - exp(ctx.saved(0)) * sum(grad, dim, true);
  }
};

const Registered<Softmax, LogSoftmax> softmaxes;

}  // namespace
}  // namespace backplane::kernels
