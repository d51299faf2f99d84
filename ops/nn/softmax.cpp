#include "nn/softmax.hpp"

#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "kernels/lines.hpp"
#include "nn/band.hpp"

namespace backplane::kernels {
namespace {

/// Runs kernel(lines, first, second, out) on every line of dense tensors along `dim`.
template <class T, class Kernel>
void for_each_softmax_line(int64_t dim, const Kernel& kernel, const Tensor& first, const Tensor& second,
                           const Tensor& out) {
  const Lines sizes = Lines::along(out.shape(), dim);
  if (out.numel() == 0) return;
  const T* a = first.data<T>();
  const T* b = second.data<T>();
  T* results = out.mutable_data<T>();
  const int64_t length = sizes.length;
  if (sizes.inner > 1) {
    return for_each_band<T>(sizes.outer, length, sizes.inner, 1, softmax_work,
                            [&](const Band<T>& band) { kernel(band.folded(), a, b, results); });
  }
  const bool turn = TurnedRows<T>::pays(sizes.outer, length);
  const int64_t together = turn ? TurnedRows<T>::most_rows : 1;
  parallel_for(sizes.outer, grain_for(softmax_work * length), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row += together) {
      if (!turn) {
        kernel(Slab<T>{row * length, length}, a, b, results);
        continue;
      }
      const int64_t rows = std::min(together, end - row);
      TurnedRows<T> turned(a + row * length, rows, length);
      if (a == b) {
        kernel(turned.band(), turned.data(), turned.data(), turned.data());
      } else {
        kernel(turned.band(), turned.data(), TurnedRows<T>(b + row * length, rows, length).data(), turned.data());
      }
      turned.turn_back(results + row * length);
    }
  });
}

/// `Op` has the kernels `value(lines, x, y)` and `gradient(lines, grad, y, out)`.
template <class Op>
struct AlongLines : Function<Op> {
  static Tensor forward(Context& ctx, const Tensor& x, int64_t dim) {
    Tensor y = ctx.recycle_or_empty(x);
    const auto kernel = [](const auto& lines, auto* in, auto* /*same*/, auto* out) { Op::value(lines, in, out); };
    dispatch_floating(x.dtype(), [&]<class T> { for_each_softmax_line<T>(dim, kernel, x, x, y); });
    ctx.save(y);
    return y;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, int64_t dim) {
    const Tensor& y = ctx.saved(0);
    Tensor out = ctx.recycle(grad);
    if (!out.defined()) out = ctx.recycle_or_empty(y);
    const auto kernel = [](const auto& lines, auto*... arrays) { Op::gradient(lines, arrays...); };
    dispatch_floating(y.dtype(), [&]<class T> { for_each_softmax_line<T>(dim, kernel, grad, y, out); });
    return out;
  }
};

struct Softmax : AlongLines<Softmax> {
  static constexpr auto signature = "softmax(Tensor x, int dim=-1) -> Tensor";
  static constexpr auto description = "exp(x), scaled to sum to 1 along dim";

  template <class Lines, class T>
  HWY_NOINLINE HWY_FLATTEN static void value(Lines lines, const T* x, T* y) {
    const auto factor =
        lines.derive([](auto total) { return 1 / total; }, sum_of_exponentials(lines, x, lines.peak(x), y));
    lines.each([&](Spot<T> at) { at.store(y, at.load(y) * at.of(factor)); });
  }
  template <class Lines, class T>
  HWY_NOINLINE static void gradient(Lines lines, const T* grad, const T* y, T* out) {
    softmax_gradient(lines, grad, y, out);
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, int64_t dim) {
    return differentiable_softmax_gradient(grad, ctx.saved(0), dim);
  }
};

struct LogSoftmax : AlongLines<LogSoftmax> {
  static constexpr auto signature = "log_softmax(Tensor x, int dim=-1) -> Tensor";
  static constexpr auto description = "The logarithm of the softmax along dim, without its underflow";

  template <class Lines, class T>
  HWY_NOINLINE HWY_FLATTEN static void value(Lines lines, const T* x, T* y) {
    const auto peak = lines.peak(x);
    const auto log_total =
        lines.derive([](auto total) { return log(total); }, sum_of_exponentials<T>(lines, x, peak, nullptr));
    // Added to a large peak, the logarithm would be rounded away.
    lines.each([&](Spot<T> at) { at.store(y, (at.load(x) - at.of(peak)) - at.of(log_total)); });
  }
  template <class Lines, class T>
  HWY_NOINLINE HWY_FLATTEN static void gradient(Lines lines, const T* grad, const T* y, T* out) {
    const auto total = lines.sum([&](Spot<T> at) { return at.load(grad); });
    lines.each([&](Spot<T> at) { at.store(out, at.load(grad) - exp(at.load(y)) * at.of(total)); });
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, int64_t dim) {
    return grad - exp(ctx.saved(0)) * sum(grad, dim, true);
  }
};

const Registered<Softmax, LogSoftmax> softmaxes;

}  // namespace
}  // namespace backplane::kernels
