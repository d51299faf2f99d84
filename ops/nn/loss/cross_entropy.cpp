// The forward computes every exponential anyway, so it also saves the gradient for an upstream gradient of 1. The
// backward only scales that, and does nothing at all in the usual case that the upstream gradient is 1.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "nn/loss/kernels/cross_entropy_rows.hpp"
#include "nn/loss/kernels/loss_reduction.hpp"

namespace backplane::kernels {
namespace {

/// A view of [n, c, ...] as [n, ..., c], or back again.
Tensor with_dim_moved(const Tensor& x, int64_t from, int64_t to) {
  if (x.rank() <= 2) return x;
  const auto moved = [&](Shape items) {
    const int64_t item = items[from];
    items.erase(from);
    items.insert(to, item);
    return items;
  };
  return x.as_strided(moved(x.shape()), moved(x.strides()));
}

int64_t class_dim_of(const Tensor& x) { return x.rank() == 1 ? 0 : 1; }

/// Checks the targets, and counts those that are not ignored.
int64_t count_targets(const Tensor& target, int64_t classes, int64_t ignore_index) {
  int64_t counted = 0;
  for (const int64_t label : std::span(target.data<int64_t>(), target.numel())) {
    if (label == ignore_index) continue;
    require(label >= 0 && label < classes, "target ", label, " is out of range for ", classes, " classes");
    ++counted;
  }
  return counted;
}

struct CrossEntropy : Function<CrossEntropy> {
  static constexpr auto signature =
      "cross_entropy(Tensor x, Tensor<int64> target, str reduction='mean', int ignore_index=-100, "
      "float label_smoothing=0) -> Tensor";
  static constexpr auto description =
      "-log_softmax of logits [n, c] at the classes [n]; also [c] with one class, or [n, c, ...] with [n, ...]";

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& target, std::string_view reduction_name,
                        int64_t ignore_index, double smoothing) {
    const LossReduction reduction = loss_reduction_named(reduction_name);
    require(smoothing >= 0 && smoothing <= 1, "label_smoothing must be from 0 to 1, but is ", smoothing);
    require(x.rank() >= 1, "x must have a dim of classes, but has rank 0");
    Shape expected = x.shape();
    expected.erase(class_dim_of(x));
    require(target.shape() == expected, "target must be ", expected, " since x is ", x.shape(), ", but is ",
            target.shape());

    const int64_t classes = x.size(class_dim_of(x));
    const int64_t counted = count_targets(target, classes, ignore_index);
    const Tensor rows = with_dim_moved(x, 1, x.rank() - 1).contiguous();
    const Tensor gradients = ctx.needs_grad(0) ? empty_like(rows) : Tensor();
    Tensor losses = reduction == LossReduction::none ? empty(target.shape(), x.dtype()) : Tensor();
    const double total = dispatch_floating(x.dtype(), [&]<class T> {
      const CrossEntropyRows<T> kernel{classes, smoothing, loss_term_weight(reduction, counted)};
      return kernel.run(rows, target, ignore_index, losses, gradients);
    });
    ctx.save(x, target, gradients);
    if (losses.defined()) return losses;
    return scalar(reduced_loss(reduction, total, counted), x.dtype());
  }

  static Tensor backward(const Context& ctx, const Tensor& grad, std::string_view /*reduction*/, int64_t ignore_index,
                         double /*smoothing*/) {
    const Tensor& gradients = ctx.saved(2);
    const Tensor out = ctx.recycle_or_empty(gradients);
    dispatch_floating(out.dtype(),
                      [&]<class T> { scale_counted_rows<T>(gradients, grad, ctx.saved(1), ignore_index, out); });
    return with_dim_moved(out, out.rank() - 1, 1);
  }

  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, std::string_view reduction,
                                        int64_t ignore_index, double smoothing) {
    const Tensor& x = ctx.saved(0);
    const int64_t dim = class_dim_of(x);
    const int64_t classes = x.size(dim);
    const Tensor target = unsqueeze(ctx.saved(1), dim);
    const Tensor ignored = target == ignore_index;
    Shape along_classes = Shape::filled(x.rank(), 1);
    along_classes[dim] = classes;
    const Tensor is_target = reshape(arange(classes), along_classes) == target;

    // An ignored row may hold anything, so it is cleared before the softmax.
    const Tensor probabilities = softmax(masked_fill(x, ignored, 0), dim);
    const Tensor others = masked_fill(probabilities, is_target, 0);
    const double smoothing_per_class = smoothing / static_cast<double>(classes);
    const Tensor gradients = where(is_target, smoothing - sum(others, dim, true), others) - smoothing_per_class;
    const double weight =
        loss_term_weight(loss_reduction_named(reduction), count_targets(ctx.saved(1), classes, ignore_index));
    return gradients * masked_fill(unsqueeze(grad.broadcast_to(ctx.input_shape(1)), dim) * weight, ignored, 0);
  }
};

const Registered<CrossEntropy> classification_loss;

}  // namespace
}  // namespace backplane::kernels
