// Windows and frequencies for the Fourier transforms, with PyTorch's arguments.
#pragma once

#include <backplane/tensor.hpp>

#pragma GCC visibility push(default)
namespace backplane {

/// alpha - beta cos(2πi / n). A periodic window, which suits stft, has n = length; a symmetric one has length - 1.
Tensor hamming_window(int64_t length, bool periodic = true, double alpha = 0.54, double beta = 0.46,
                      DType dtype = float32);
/// The same with alpha = beta = 1/2, so that it starts at 0.
Tensor hann_window(int64_t length, bool periodic = true, DType dtype = float32);

/// The frequency of each bin of the fft of n samples that lie d apart: 0, the positive ones, and then the negative.
Tensor fftfreq(int64_t n, double d = 1, DType dtype = float32);
/// The same for the n / 2 + 1 bins of rfft, none of which is negative.
Tensor rfftfreq(int64_t n, double d = 1, DType dtype = float32);

}  // namespace backplane
#pragma GCC visibility pop
