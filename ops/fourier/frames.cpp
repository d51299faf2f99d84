#include "fourier/frames.hpp"

#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "fourier/transform.hpp"
#include "kernels/tensor_reuse.hpp"

namespace backplane::kernels {
namespace {

/// The gradient by the window of ⟨spectra, spectra_of_frames(signal, window)⟩.
Tensor window_gradient(const Tensor& signal, const Tensor& spectra, int64_t hop, const Dft& to_real) {
  const Tensor frames = unfold(signal, -1, to_real.length, hop);
  return (transform_along(transpose(spectra, -2, -1), -1, to_real) * frames).sum_to({to_real.length});
}

struct SpectraOfFrames : Function<SpectraOfFrames> {
  static constexpr auto signature =
      "spectra_of_frames(Tensor signal, Tensor window, int hop, int length, float scale, bool mirrors) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& signal, const Tensor& window, int64_t hop, int64_t length,
                        double scale, bool mirrors) {
    ctx.save(kept_if(ctx.needs_grad(1), signal), kept_if(ctx.needs_grad(0), window));
    const Dft dft{Dft::Kind::from_real, length, scale, mirrors};
    const int64_t frames = (signal.size(-1) - length) / hop + 1;
    Shape shape = signal.shape();
    shape.back() = dft.bins();
    shape.push_back(frames);
    Tensor spectra = empty(shape, promote(signal.dtype(), complex64));
    if (spectra.numel() == 0) return spectra;
    transform_lines(dft, unfold(signal, -1, length, hop), transpose(spectra, -2, -1), window.contiguous());
    return spectra;
  }

  static Tensors<2> backward(const Context& ctx, const Tensor& grad, int64_t hop, int64_t length, double scale,
                             bool mirrors) {
    const Dft adjoint{Dft::Kind::to_real, length, scale, mirrors};
    const int64_t samples = ctx.input_shape(0).back();
    return {ctx.needs_grad(0) ? signal_of_spectra(grad, ctx.saved(1), hop, samples, adjoint) : Tensor(),
            ctx.needs_grad(1) ? window_gradient(ctx.saved(0), grad, hop, adjoint) : Tensor()};
  }

  static Tensor jvp(const JvpContext& ctx, const Tensor& signal, const Tensor& window, int64_t hop, int64_t length,
                    double scale, bool mirrors) {
    return ctx.sum_of_terms([&](const Tensor& tangent) { return apply(tangent, window, hop, length, scale, mirrors); },
                            [&](const Tensor& tangent) { return apply(signal, tangent, hop, length, scale, mirrors); });
  }
};

struct SignalOfSpectra : Function<SignalOfSpectra> {
  static constexpr auto signature =
      "signal_of_spectra(Tensor<complex64|complex128> spectra, Tensor window, int hop, int samples, int length, "
      "float scale, bool mirrors) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& spectra, const Tensor& window, int64_t hop, int64_t samples,
                        int64_t length, double scale, bool mirrors) {
    ctx.save(kept_if(ctx.needs_grad(1), spectra), kept_if(ctx.needs_grad(0), window));
    Shape shape = spectra.shape().first(spectra.rank() - 2);
    shape.push_back(samples);
    Tensor signal = empty(shape, real_dtype(spectra.dtype()));
    if (signal.numel() == 0) return signal;
    const Dft dft{Dft::Kind::to_real, length, scale, mirrors};
    transform_and_overlap(dft, transpose(spectra, -2, -1), window.contiguous(), hop, signal);
    return signal;
  }

  static Tensors<2> backward(const Context& ctx, const Tensor& grad, int64_t hop, int64_t /*samples*/, int64_t length,
                             double scale, bool mirrors) {
    const Dft dft{Dft::Kind::to_real, length, scale, mirrors};
    return {ctx.needs_grad(0) ? spectra_of_frames(grad, ctx.saved(1), hop, dft.adjoint()) : Tensor(),
            ctx.needs_grad(1) ? window_gradient(grad, ctx.saved(0), hop, dft) : Tensor()};
  }

  static Tensor jvp(const JvpContext& ctx, const Tensor& spectra, const Tensor& window, int64_t hop, int64_t samples,
                    int64_t length, double scale, bool mirrors) {
    const Dft dft{Dft::Kind::to_real, length, scale, mirrors};
    return ctx.sum_of_terms(
        [&](const Tensor& tangent) { return signal_of_spectra(tangent, window, hop, samples, dft); },
        [&](const Tensor& tangent) { return signal_of_spectra(spectra, tangent, hop, samples, dft); });
  }
};

struct OverlapAdd : Function<OverlapAdd> {
  static constexpr auto signature = "overlap_add(Tensor frames, int hop) -> Tensor";
  static constexpr Traits traits{.dtypes = gradient_dtypes, .strided = true};
  static constexpr auto jvp = linear_jvp;

  static Tensor forward(Context& /*ctx*/, const Tensor& frames, int64_t hop) {
    const int64_t count = frames.size(-2);
    const int64_t length = frames.size(-1);
    Shape shape = frames.shape().first(frames.rank() - 1);
    shape.back() = (count - 1) * hop + length;
    Tensor signal = zeros(shape, frames.dtype());
    // Pieces of `hop` samples, one from each frame, do not overlap.
    const Tensor places = unfold(signal, -1, length, hop);
    for (int64_t start = 0; start < length; start += hop) {
      slice(places, -1, start, start + hop).add_from(slice(frames, -1, start, start + hop));
    }
    return signal;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad, int64_t hop) {
    return unfold(grad, -1, ctx.input_shape(0).back(), hop);
  }
};

}  // namespace

Tensor spectra_of_frames(const Tensor& signal, const Tensor& window, int64_t hop, const Dft& dft) {
  return SpectraOfFrames::apply(signal, window, hop, dft.length, dft.scale, dft.mirrors);
}

Tensor signal_of_spectra(const Tensor& spectra, const Tensor& window, int64_t hop, int64_t samples, const Dft& dft) {
  return SignalOfSpectra::apply(spectra, window, hop, samples, dft.length, dft.scale, dft.mirrors);
}

Tensor overlap_add(const Tensor& frames, int64_t hop) { return OverlapAdd::apply(frames, hop); }

}  // namespace backplane::kernels
