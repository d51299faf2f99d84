// Between a signal and its overlapping frames, differentiable to any order. Frame f starts at sample f · hop.
#pragma once

#include "fourier/kernels/dft.hpp"

namespace backplane::kernels {

/// The spectra [..., bins, frames] of the frames of a real signal [..., samples], each times a real window.
/// The frames are never stored. `dft` is from_real, and as long as the window.
Tensor spectra_of_frames(const Tensor& signal, const Tensor& window, int64_t hop, const Dft& dft);

/// Its adjoint, where `dft` is to_real: the sum of the frames with those spectra, each times the window.
Tensor signal_of_spectra(const Tensor& spectra, const Tensor& window, int64_t hop, int64_t samples, const Dft& dft);

/// The sum [..., samples] of frames [..., frames, length], real or complex, which reach exactly to its end.
Tensor overlap_add(const Tensor& frames, int64_t hop);

}  // namespace backplane::kernels
