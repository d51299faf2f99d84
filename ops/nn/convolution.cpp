// conv2d as one matrix product for each image, group and band of rows. It is linear in x and in weight, so it and its
// two gradients are three faces of one sum, and the gradients of each are the other two.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "kernels/gemm.hpp"
#include "nn/buffers.hpp"
#include "nn/parallel_sum.hpp"
#include "nn/patches.hpp"

namespace backplane::kernels {
namespace {

Dims kernel_size_of(Dims weight) {
  require(weight.rank() == 4, "weight must be [out, in / groups, height, width], but is ", weight);
  return weight.last(2);
}

/// The checked sizes of a convolution. A stack is the channels of one group in one image.
struct Convolution {
  Window window;
  int64_t images;
  int64_t groups;
  /// Channels in one group.
  int64_t in;
  int64_t out;
  /// Weights for one output.
  int64_t patch;

  Convolution(Dims x, Dims weight, Dims stride, Dims padding, Dims dilation, int64_t group_count)
      : window(x, kernel_size_of(weight), stride, padding, dilation),
        images(x.rank() == 4 ? x[0] : 1),
        groups(group_count),
        in(weight[1]),
        patch(weight.from(1).product()) {
    require(groups >= 1, "groups must be at least 1, but is ", groups);
    require(weight[0] >= groups && weight[0] % groups == 0, "weight is ", weight,
            ", and its output channels do not divide into ", groups, " groups");
    const int64_t channels = x.last(3)[0];
    require(channels % groups == 0 && channels / groups == in, "x is ", x, " and weight is ", weight,
            ", but x must have ", in, " channels in each of ", groups, " groups");
    out = weight[0] / groups;
  }

  /// Whether a stack is its own matrix of patches.
  bool is_pointwise() const {
    const auto is_identity = [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0;
    };
    return is_identity(window.down) && is_identity(window.across);
  }

  /// As many rows of the output as keep their patches in the second-level cache, yet make a product worth its packing.
  int64_t band_height() const {
    const int64_t columns = std::clamp<int64_t>(65536 / std::max<int64_t>(patch, 1), 256, 4096);
    const int64_t most = std::max<int64_t>(columns / window.across.output, 1);
    const int64_t count = (window.down.output - 1) / most + 1;
    return (window.down.output - 1) / count + 1;
  }

  /// The grain of a loop whose every step makes so many outputs in each channel of a stack.
  int64_t grain(int64_t outputs) const {
    // Eight multiply-adds cost about one simple operation, and so does gathering one element of a patch.
    return grain_for(std::min(patch * (out / 8 + 1), default_grain) * std::min(outputs, default_grain));
  }
};

/// One thread's means to take stacks apart into patches, band by band.
template <class T>
class Bands {
 public:
  explicit Bands(const Convolution& conv)
      : conv_(conv),
        height_(conv.band_height()),
        patches_({conv.is_pointwise() ? 0 : conv.patch, height_, conv.window.across.output}) {}

  static int64_t count(const Convolution& conv) { return (conv.window.down.output - 1) / conv.band_height() + 1; }

  /// A band of one stack of the output, or of its gradient.
  template <class Element>
  MatrixView<Element> outputs(Element* y, int64_t stack, int64_t band) const {
    return band_of(y, stack, conv_.out, band);
  }

  MatrixView<const T> filters(const T* weight, int64_t stack) const {
    return row_major(weight + stack % conv_.groups * conv_.out * conv_.patch, conv_.out, conv_.patch);
  }

  MatrixView<const T> patches(const T* x, int64_t stack, int64_t band) const {
    if (conv_.is_pointwise()) return band_of(x, stack, conv_.in, band);
    const T* image = x + stack * conv_.in * conv_.window.input_area();
    for_each_patch_row(conv_.window, conv_.in, rows(band), [&](const TapRectangle& tap, int64_t channel, int64_t row) {
      tap.gather(image + channel, patches_.data() + row);
    });
    return workspace(band).as_const();
  }

  /// Adds the patches a b to the places in x that they would be gathered from.
  void add_patches(MatrixView<const T> a, MatrixView<const T> b, T* x, int64_t stack, int64_t band) const {
    if (conv_.is_pointwise()) return gemm<T>(band_of(x, stack, conv_.in, band), a, b, 1, 1);
    gemm<T>(workspace(band), a, b);
    T* image = x + stack * conv_.in * conv_.window.input_area();
    for_each_patch_row(conv_.window, conv_.in, rows(band), [&](const TapRectangle& tap, int64_t channel, int64_t row) {
      tap.scatter_add(patches_.data() + row, image + channel);
    });
  }

 private:
  Interval rows(int64_t band) const {
    return {band * height_, std::min((band + 1) * height_, conv_.window.down.output)};
  }

  MatrixView<T> workspace(int64_t band) const {
    return row_major(patches_.data(), conv_.patch, rows(band).size() * conv_.window.across.output);
  }

  template <class Element>
  MatrixView<Element> band_of(Element* stacks, int64_t stack, int64_t channels, int64_t band) const {
    const int64_t area = conv_.window.output_area();
    const int64_t width = conv_.window.across.output;
    return row_major(stacks + stack * channels * area, channels, area)
        .block(0, rows(band).begin * width, channels, rows(band).size() * width);
  }

  const Convolution& conv_;
  int64_t height_;
  Workspace<T> patches_;
};

template <class T>
void convolve(const Convolution& conv, const T* x, const T* weight, const T* bias, T* y) {
  const int64_t band_count = Bands<T>::count(conv);
  const int64_t grain = conv.grain(conv.window.output_area() / band_count);
  parallel_for(conv.images * conv.groups * band_count, grain, [&](int64_t begin, int64_t end) {
    const Bands<T> bands(conv);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t stack = item / band_count;
      const int64_t band = item % band_count;
      const MatrixView<T> outputs = bands.outputs(y, stack, band);
      const MatrixView<const T> filters = bands.filters(weight, stack);
      const MatrixView<const T> patches = bands.patches(x, stack, band);
      if (bias == nullptr) {
        gemm<T>(outputs, filters, patches);
      } else {
        gemm_plus<T>(outputs, filters, patches,
                     {bias + stack % conv.groups * conv.out, conv.out, outputs.columns, 1, 0});
      }
    }
  });
}

Tensor conv_input_gradient(const Convolution& conv, const Tensor& grad, const Tensor& weight, Dims shape) {
  Tensor result = empty(shape, grad.dtype());
  if (result.numel() == 0) return result;
  dispatch_floating(grad.dtype(), [&]<class T> {
    const T* upstream = grad.data<T>();
    const T* filters = weight.data<T>();
    T* sums = result.mutable_data<T>();
    const int64_t stack_size = conv.in * conv.window.input_area();
    const int64_t band_count = Bands<T>::count(conv);
    // The windows of neighbouring bands overlap, so one thread takes a whole stack.
    parallel_for(conv.images * conv.groups, conv.grain(conv.window.output_area()), [&](int64_t begin, int64_t end) {
      const Bands<T> bands(conv);
      for (int64_t stack = begin; stack < end; ++stack) {
        std::fill_n(sums + stack * stack_size, stack_size, 0);
        for (int64_t band = 0; band < band_count; ++band) {
          bands.add_patches(bands.filters(filters, stack).transposed(), bands.outputs(upstream, stack, band), sums,
                            stack, band);
        }
      }
    });
  });
  return result;
}

/// Fills those of the two gradients that are defined, in one pass over `grad`. Only the weight's needs x.
template <class T>
void conv_parameter_gradients(const Convolution& conv, const T* grad, const T* x, const Tensor& of_weight,
                              const Tensor& of_bias) {
  const int64_t weights = of_weight.defined() ? of_weight.numel() : 0;
  const int64_t biases = of_bias.defined() ? of_bias.numel() : 0;
  const int64_t band_count = Bands<T>::count(conv);
  const int64_t grain = conv.grain(conv.window.output_area() / band_count * conv.groups);
  const Workspace<T> sums({weights + biases});
  parallel_sum(conv.images * band_count, grain, sums.data(), weights + biases,
               [&](int64_t begin, int64_t end, T* partial) {
                 const Bands<T> bands(conv);
                 for (int64_t item = begin; item < end; ++item) {
                   for (int64_t group = 0; group < conv.groups; ++group) {
                     const int64_t stack = item / band_count * conv.groups + group;
                     const MatrixView<const T> g = bands.outputs(grad, stack, item % band_count);
                     for (int64_t channel = 0; channel < conv.out && biases > 0; ++channel) {
                       partial[weights + group * conv.out + channel] +=
                           sum_of_elements(g.data + channel * g.row_stride, g.columns);
                     }
                     if (weights == 0) continue;
                     gemm<T>(row_major(partial + group * conv.out * conv.patch, conv.out, conv.patch), g,
                             bands.patches(x, stack, item % band_count).transposed(), 1, 1);
                   }
                 }
               });
  std::copy_n(sums.data(), weights, mutable_data_or_null<T>(of_weight));
  std::copy_n(sums.data() + weights, biases, mutable_data_or_null<T>(of_bias));
}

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
    dispatch_floating(x.dtype(),
                      [&]<class T> { conv_parameter_gradients(conv, grad.data<T>(), x.data<T>(), result, {}); });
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

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& weight, const Tensor& bias, Dims stride,
                        Dims padding, Dims dilation, int64_t groups) {
    const Convolution conv(x.shape(), weight.shape(), stride, padding, dilation, groups);
    require_one_for_each("output channel", weight.size(0), "bias", bias);
    ctx.save(kept_if(ctx.needs_grad(1), x), kept_if(ctx.needs_grad(0), weight));
    Shape shape = conv.window.output_shape(x.shape());
    shape[shape.rank() - 3] = weight.size(0);
    Tensor y = empty(shape, x.dtype());
    dispatch_floating(x.dtype(), [&]<class T> {
      convolve(conv, x.data<T>(), weight.data<T>(), data_or_null<T>(bias), y.mutable_data<T>());
    });
    return y;
  }

  static Tensors<3> backward(const Context& ctx, const Tensor& grad, Dims stride, Dims padding, Dims dilation,
                             int64_t groups) {
    const Convolution conv(ctx.input_shape(0), ctx.input_shape(1), stride, padding, dilation, groups);
    Tensors<3> grads{Tensor(), empty_gradient(ctx, 1), empty_gradient(ctx, 2)};
    if (grads[1].defined() || grads[2].defined()) {
      dispatch_floating(grad.dtype(), [&]<class T> {
        conv_parameter_gradients(conv, grad.data<T>(), data_or_null<T>(ctx.saved(0)), grads[1], grads[2]);
      });
    }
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
};

const Registered<Conv2d> convolutions;

}  // namespace
}  // namespace backplane::kernels
