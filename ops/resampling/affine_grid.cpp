#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

/// A row for each pixel: its coordinates, from that of the last dim on, and then a 1.
template <class T>
Tensor homogeneous_pixels(Dims sizes, bool align_corners) {
  const int64_t axes = sizes.rank();
  Tensor pixels = ones({sizes.product(), axes + 1}, dtype_of<T>);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t dim = axes - 1 - axis;
    const int64_t size = sizes[dim];
    const double span = std::max<int64_t>(align_corners ? size - 1 : size, 1);
    const int64_t repeats = sizes.from(dim + 1).product();
    T* column = pixels.mutable_data<T>() + axis;
    for (int64_t row = 0, end = pixels.size(0); row < end;) {
      for (int64_t i = 0; i < size; ++i) {
        const auto coordinate = static_cast<T>((2 * i + 1 - size) / span);
        for (int64_t repeat = 0; repeat < repeats; ++repeat) column[row++ * (axes + 1)] = coordinate;
      }
    }
  }
  return pixels;
}

struct AffineGrid : Function<AffineGrid> {
  static constexpr auto signature = "affine_grid(Tensor theta, int[] size, bool? align_corners=None) -> Tensor";
  static constexpr auto description =
      "The grid for grid_sample that maps the pixels of images or volumes of this size by each matrix of theta";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& theta, Dims size, std::optional<bool> align_corners) {
    require(size.rank() == 4 || size.rank() == 5, "size must be [batch, channels] and two or three more dims, but is ",
            size);
    require(std::ranges::min(size) > 0, "size must be positive, but is ", size);
    const int64_t axes = size.rank() - 2;
    require(theta.shape() == Dims{size[0], axes, axes + 1}, "theta must be ", Dims{size[0], axes, axes + 1},
            " for a size of ", size, ", but is ", theta.shape());
    const Tensor pixels = dispatch_floating(
        theta.dtype(), [&]<class T> { return homogeneous_pixels<T>(size.from(2), align_corners == true); });
    Shape shape = size;
    shape.erase(1);
    shape.push_back(axes);
    return reshape(matmul(pixels, transpose(theta)), shape);
  }
};

const Registered<AffineGrid> affine_grids;

}  // namespace
}  // namespace backplane::kernels
