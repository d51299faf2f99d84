#include "kernels/family.hpp"
#include "nn/buffers.hpp"
#include "nn/moments.hpp"

namespace backplane::kernels {
namespace {

/// Calls visit(slab, first channel) on the host's threads. Where channels are adjacent, a slab is a pack of them.
template <class T, class Visit>
void for_each_channel(Dims shape, const Visit& visit) {
  const AroundDim sizes(shape, 1);
  const bool by_lane = sizes.inner == 1;
  const int64_t together = by_lane ? simd::Pack<T>::lanes : 1;
  const int64_t grain = grain_for(norm_work * std::min(sizes.outer * sizes.inner, default_grain) * together);
  parallel_for((sizes.size + together - 1) / together, grain, [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin * together; channel < end * together; channel += together) {
      const int64_t length = by_lane ? std::min(together, sizes.size - channel) : sizes.inner;
      const int64_t segments = length > 0 ? sizes.outer : 0;
      visit(Slab<T>{channel * sizes.inner, length, segments, sizes.size * sizes.inner, by_lane}, channel);
    }
  });
}

template <class T>
simd::Pack<T> channel_parameter(Slab<T> slab, const T* parameters, int64_t channel, T otherwise) {
  return parameters != nullptr ? slab.load_statistic(parameters + channel) : otherwise;
}

template <class T>
Tensors<3> batch_norm_forward(Context& ctx, const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  using Pack = simd::Pack<T>;
  const int64_t channels = x.size(1);
  const Tensor kept = empty({Moments<T>::arrays, channels}, x.dtype());
  ctx.save(x, weight, kept);
  Tensors<3> results{ctx.recycle_or_empty(x), empty({channels}, x.dtype()), empty({channels}, x.dtype())};
  const auto normalise = [eps, channels, from = x.data<T>(), weights = data_or_null<T>(weight),
                          biases = data_or_null<T>(bias), all_moments = kept.mutable_data<T>(),
                          y = results[0].mutable_data<T>(), means = results[1].mutable_data<T>(),
                          variances = results[2].mutable_data<T>()](Slab<T> slab, int64_t channel) {
    const Moments<T> moments = Moments<T>::of(slab, from, Centring::yes);
    moments.store(slab, all_moments + channel, channels);
    // An infinite mean leaves a remainder of NaN.
    slab.store_statistic(means + channel, moments.mean + where(isnan(moments.remainder), 0, moments.remainder));
    slab.store_statistic(variances + channel, moments.variance);
    const Pack scale = moments.inverse_deviation(eps) * channel_parameter<T>(slab, weights, channel, 1);
    const Pack shift = channel_parameter<T>(slab, biases, channel, 0);
    slab.each([=](Spot<T> at) { at.store(y, mul_add(moments.centred(at.load(from)), scale, shift)); });
  };
  for_each_channel<T>(x.shape(), normalise);
  return results;
}

template <class T>
Tensors<3> batch_norm_backward(const Context& ctx, const Tensor& grad, double eps) {
  using Pack = simd::Pack<T>;
  Tensors<3> grads{ctx.needs_grad(0) ? ctx.recycle_or_empty(grad) : Tensor(), empty_gradient(ctx, 1),
                   empty_gradient(ctx, 2)};
  const auto differentiate = [eps, channels = grad.size(1), g = grad.data<T>(), x = ctx.saved(0).data<T>(),
                              weights = data_or_null<T>(ctx.saved(1)), all_moments = ctx.saved(2).data<T>(),
                              of_x = mutable_data_or_null<T>(grads[0]), of_weight = mutable_data_or_null<T>(grads[1]),
                              of_bias = mutable_data_or_null<T>(grads[2])](Slab<T> slab, int64_t channel) {
    const Moments<T> moments = Moments<T>::load(slab, all_moments + channel, channels);
    const Pack scale = moments.inverse_deviation(eps);
    PackSum<T> plain;
    PackSum<T> weighted;
    slab.each([&](Spot<T> at) {
      plain.add(at.load(g));
      weighted.add(at.masked(at.load(g) * moments.centred(at.load(x))));
    });
    const Pack along_ones = slab.total(plain);
    const Pack along_x = slab.total(weighted) * scale;
    if (of_bias != nullptr) slab.store_statistic(of_bias + channel, along_ones);
    if (of_weight != nullptr) slab.store_statistic(of_weight + channel, along_x);
    if (of_x == nullptr) return;

    const Pack offset = along_ones / slab.population();
    const Pack slope = along_x / slab.population() * scale;
    const Pack factor = scale * channel_parameter<T>(slab, weights, channel, 1);
    slab.each(
        [=](Spot<T> at) { at.store(of_x, ((at.load(g) - offset) - moments.centred(at.load(x)) * slope) * factor); });
  };
  for_each_channel<T>(grad.shape(), differentiate);
  return grads;
}

struct BatchNorm : Function<BatchNorm> {
  static constexpr auto signature =
      "batch_norm(Tensor x, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> "
      "(Tensor y, const Tensor mean, const Tensor var)";
  static constexpr auto description =
      "(x - mean) / sqrt(var + eps) over all dims but 1, times weight, plus bias; var is biased";

  static Tensors<3> forward(Context& ctx, const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
    require(eps > 0, "eps must be positive, but is ", eps);
    if (x.shape() == Dims{0} && !weight.defined() && !bias.defined()) {
      // An empty batch may lack the dim of channels, as in PyTorch. Its statistics then lack it too.
      const auto of_nothing = [&] { return scalar(simd::not_a_number<double>, x.dtype()); };
      return {empty_like(x), of_nothing(), of_nothing()};
    }
    require(x.rank() >= 2, "x must be [batch, channels, ...], but is ", x.shape());
    require(x.size(0) != 1 || x.shape().from(2).product() != 1, "needs more than one value for each channel, but x is ",
            x.shape());
    require_one_for_each("channel", x.size(1), "weight", weight);
    require_one_for_each("channel", x.size(1), "bias", bias);
    return dispatch_floating(x.dtype(), [&]<class T> { return batch_norm_forward<T>(ctx, x, weight, bias, eps); });
  }
  static Tensors<3> backward(const Context& ctx, TensorList grads, double eps) {
    if (grads[0].numel() == 0) return zero_gradients<3>(ctx);
    return dispatch_floating(grads[0].dtype(), [&]<class T> { return batch_norm_backward<T>(ctx, grads[0], eps); });
  }
  static Tensors<3> differentiable_backward(const Context& ctx, TensorList grads, double eps) {
    const Tensor& grad = grads[0];
    if (grad.rank() == 1) return zero_gradients<3>(ctx);
    Shape dims{0};
    Shape parameter_shape{grad.size(1)};
    for (int64_t dim = 2; dim < grad.rank(); ++dim) {
      dims.push_back(dim);
      parameter_shape.push_back(1);
    }
    return differentiable_norm_gradients(ctx, grad, dims, parameter_shape, Centring::yes, eps);
  }
};

const Registered<BatchNorm> batch_normalisation;

}  // namespace
}  // namespace backplane::kernels
