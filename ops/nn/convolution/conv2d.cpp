// conv2d is bilinear in x and weight. So it, its input gradient and its weight gradient are closed under
// differentiation: the two gradients of each of them are the other two.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "kernels/tensor_reuse.hpp"
#include "nn/convolution/kernels/integers.hpp"
#include "nn/convolution/kernels/tiled_gemm.hpp"
#include "nn/kernels/buffers.hpp"

namespace backplane::kernels {
namespace {

// The two gradients as operators, for gradients of higher order. `shape` is the result's.

Tensor differentiable_weight_gradient(const Tensor& grad, const Tensor& x, Dims shape, Dims stride, Dims padding,
                                      Dims dilation, int64_t groups);

struct ConvInputGradient : Function<ConvInputGradient> {
  static constexpr auto signature =
      "conv2d_input_gradient(Tensor grad, Tensor weight, int[] shape, int[] stride, int[] padding, int[] dilation, "
      "int groups) -> Tensor";

  static Tensor forward(Context& ctx, const Tensor& grad, const Tensor& weight, Dims shape, Dims stride, Dims padding,
                        Dims dilation, int64_t groups) {
    ctx.save(grad, weight);
    return conv_input_gradient({shape, weight.shape(), stride, padding, dilation, groups}, grad, weight, shape);
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& x, Dims /*shape*/, Dims stride, Dims padding,
                             Dims dilation, int64_t groups) {
    Tensors<2> grads;
    if (ctx.needs_grad(0)) grads[0] = conv2d(x, ctx.saved(1), std::nullopt, stride, padding, dilation, groups);
    if (ctx.needs_grad(1)) {
      grads[1] = differentiable_weight_gradient(ctx.saved(0), x, ctx.input_shape(1), stride, padding, dilation, groups);
    }
    return grads;
  }
};

struct ConvWeightGradient : Function<ConvWeightGradient> {
  static constexpr auto signature =
      "conv2d_weight_gradient(Tensor grad, Tensor x, int[] shape, int[] stride, int[] padding, int[] dilation, "
      "int groups) -> Tensor";

  static Tensor forward(Context& ctx, const Tensor& grad, const Tensor& x, Dims shape, Dims stride, Dims padding,
                        Dims dilation, int64_t groups) {
    ctx.save(grad, x);
    const Convolution conv(x.shape(), shape, stride, padding, dilation, groups);
    Tensor result = empty(shape, x.dtype());
    conv_parameter_gradients(conv, grad, x, result, {});
    return result;
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& weight, Dims /*shape*/, Dims stride, Dims padding,
                             Dims dilation, int64_t groups) {
    Tensors<2> grads;
    if (ctx.needs_grad(0)) grads[0] = conv2d(ctx.saved(1), weight, std::nullopt, stride, padding, dilation, groups);
    if (ctx.needs_grad(1)) {
      grads[1] = ConvInputGradient::apply(ctx.saved(0), weight, ctx.input_shape(1), stride, padding, dilation, groups);
    }
    return grads;
  }
};

Tensor differentiable_weight_gradient(const Tensor& grad, const Tensor& x, Dims shape, Dims stride, Dims padding,
                                      Dims dilation, int64_t groups) {
  return ConvWeightGradient::apply(grad, x, shape, stride, padding, dilation, groups);
}

struct Conv2d : Function<Conv2d> {
  static constexpr auto signature =
      "conv2d(Tensor x, Tensor weight, Tensor? bias=None, int[] stride=[1,1], int[] padding=[0,0], "
      "int[] dilation=[1,1], int groups=1) -> Tensor";
  static constexpr auto description =
      "The cross-correlation of images [batch, in, height, width] with weight [out, in / groups, height, width]";
  static constexpr Traits traits{.dtypes = numeric_dtypes};

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& weight, const Tensor& bias, Dims stride,
                        Dims padding, Dims dilation, int64_t groups) {
    const Convolution conv(x.shape(), weight.shape(), stride, padding, dilation, groups);
    require_one_for_each("output channel", weight.size(0), "bias", bias);
    ctx.save(kept_if(ctx.needs_grad(1), x), kept_if(ctx.needs_grad(0), weight));
    Shape shape = conv.window.output_shape(x.shape());
    shape[shape.rank() - 3] = weight.size(0);
    Tensor y = empty(shape, x.dtype());
    (x.dtype() == int64 ? convolve_integers : convolve)(conv, x, weight, bias, y);
    return y;
  }

  static Tensors<3> backward(const Context& ctx, const Tensor& grad, Dims stride, Dims padding, Dims dilation,
                             int64_t groups) {
    const Convolution conv(ctx.input_shape(0), ctx.input_shape(1), stride, padding, dilation, groups);
    Tensors<3> grads{Tensor(), empty_gradient(ctx, 1), empty_gradient(ctx, 2)};
    if (grads[1].defined() || grads[2].defined())
      conv_parameter_gradients(conv, grad, ctx.saved(0), grads[1], grads[2]);
    if (ctx.needs_grad(0)) grads[0] = conv_input_gradient(conv, grad, ctx.saved(1), ctx.input_shape(0));
    return grads;
  }

  static Tensors<3> differentiable_backward(const Context& ctx, const Tensor& grad, Dims stride, Dims padding,
                                            Dims dilation, int64_t groups) {
    Tensors<3> grads;
    if (ctx.needs_grad(0)) {
      grads[0] = ConvInputGradient::apply(grad, ctx.saved(1), ctx.input_shape(0), stride, padding, dilation, groups);
    }
    if (ctx.needs_grad(1)) {
      grads[1] = ConvWeightGradient::apply(grad, ctx.saved(0), ctx.input_shape(1), stride, padding, dilation, groups);
    }
    if (ctx.needs_grad(2)) grads[2] = reshape(grad.sum_to({grad.size(-3), 1, 1}), ctx.input_shape(2));
    return grads;
  }

  static Tensor jvp(const JvpContext& ctx, const Tensor& x, const Tensor& weight, const Tensor& /*bias*/, Dims stride,
                    Dims padding, Dims dilation, int64_t groups) {
    const auto convolved = [&](const Tensor& images, const Tensor& filters) {
      return conv2d(images, filters, std::nullopt, stride, padding, dilation, groups);
    };
    return ctx.sum_of_terms([&](const Tensor& dx) { return convolved(dx, weight); },
                            [&](const Tensor& dweight) { return convolved(x, dweight); },
                            [](const Tensor& dbias) {
                              return reshape(dbias, {dbias.numel(), 1, 1});
                            });
  }
};

const Registered<Conv2d> convolutions;

}  // namespace
}  // namespace backplane::kernels
