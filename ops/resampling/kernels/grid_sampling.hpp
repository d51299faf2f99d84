// Reading images at the points of a grid, and the gradients of that.
#pragma once

#include <array>
#include <backplane/tensor.hpp>

namespace backplane::kernels {

enum class GridPadding : uint8_t { zeros, border, reflection };

/// Axes are numbered as a point's coordinates are: 0 is the last dim of x.
struct GridSampling {
  int64_t images;
  int64_t channels;
  /// In each image.
  int64_t points;
  int64_t axes;
  /// 1 for an axis that is not there. Their product fits in 32 bits.
  std::array<int64_t, 3> sizes;
  /// The pixels that a point reads along each axis: 1 for nearest, 2 for linear and 4 for cubic.
  int64_t side;
  GridPadding padding;
  bool align_corners;
  /// How often the interpolant is differentiated by each coordinate before it is read.
  std::array<int64_t, 3> orders;

  int64_t area() const { return sizes[0] * sizes[1] * sizes[2]; }
};

/// All tensors are dense and have elements.
void sample_at_grid(const GridSampling& sampling, const Tensor& x, const Tensor& grid, const Tensor& y);

/// Fills `of_x` and `of_grid`. Either may be undefined, and only the second needs x.
void differentiate_grid_sampling(const GridSampling& sampling, const Tensor& x, const Tensor& grid, const Tensor& grad,
                                 const Tensor& of_x, const Tensor& of_grid);

}  // namespace backplane::kernels
