// Discrete Fourier transforms of all the lines of a tensor.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane::kernels {

/// A linear map from one line to another, with w = exp(2πi / length):
///
///     forward     y[k] = scale · Σ x[j] w^-jk
///     inverse     x[j] = scale · Σ y[k] w^jk
///     from_real   y[k] = scale · c[k] Σ x[j] w^-jk,        for k up to length / 2
///     to_real     x[j] = scale · Σ c[k] Re(y[k] w^jk),     over those k
///
/// If `mirrors` is set, c[k] is 2 for each bin that also stands for its mirror image, length - k. Else it is 1. So rfft
/// does not mirror and irfft does, and the adjoint of every kind is its opposite with the same settings.
struct Dft {
  enum class Kind : int64_t { forward, inverse, from_real, to_real };

  Kind kind;
  int64_t length;
  double scale;
  bool mirrors = false;

  bool is_real() const { return kind == Kind::from_real || kind == Kind::to_real; }
  bool is_forward() const { return kind == Kind::forward || kind == Kind::from_real; }
  int64_t bins() const { return is_real() ? length / 2 + 1 : length; }
  int64_t input_size() const { return is_forward() ? length : bins(); }
  int64_t output_size() const { return is_forward() ? bins() : length; }

  Dft adjoint() const {
    const Kind of_real = is_forward() ? Kind::to_real : Kind::from_real;
    return {is_real() ? of_real : is_forward() ? Kind::inverse : Kind::forward, length, scale, mirrors};
  }
};

// The tensors below have any strides, one precision, and at least one element. A window is dense, real and
// `dft.length` long.

/// Transforms each line along the last dim of x, times the window if there is one, into that line of y. Lines are cut
/// or padded with zeros as their sizes need. y may be x itself.
void transform_lines(const Dft& dft, const Tensor& x, const Tensor& y, const Tensor& window = {});

/// Transforms [..., frames, bins] to real lines, multiplies them by the window, and sums them `hop` apart into
/// `signal`, which is a dense [..., samples] that they fit in.
void transform_and_overlap(const Dft& dft, const Tensor& spectra, const Tensor& window, int64_t hop,
                           const Tensor& signal);

}  // namespace backplane::kernels
