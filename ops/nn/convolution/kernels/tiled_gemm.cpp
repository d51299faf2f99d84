// A convolution is one matrix product for each tile: the filters of one group times the patches (im2col) of some rows
// of a large image, or of several whole small images.
#include "nn/convolution/kernels/tiled_gemm.hpp"

#include "kernels/round_up.hpp"
#include "nn/convolution/kernels/im2col.hpp"
#include "nn/kernels/parallel_sum.hpp"
#include "nn/kernels/segments.hpp"

namespace backplane::kernels {
namespace {

struct Tile {
  Interval images;
  int64_t group;
  Interval output_rows;
};

/// A tile's patches fit in the second-level cache, yet it has enough columns to amortise reading the weights.
struct Tiling {
  explicit Tiling(const Convolution& convolution) : conv(convolution) {
    constexpr int64_t min_columns = 256;
    const auto& [vertical, horizontal] = conv.window;
    const int64_t max_columns = std::clamp<int64_t>(65536 / std::max<int64_t>(conv.patch, 1), min_columns, 4096);
    tile_height =
        divide_up(vertical.output, divide_up(vertical.output, std::max<int64_t>(max_columns / horizontal.output, 1)));
    tiles_per_image = divide_up(vertical.output, tile_height);
    images_per_tile = std::max<int64_t>(std::min(min_columns / conv.window.output_area(), conv.images / threads()), 1);
    image_batches = divide_up(conv.images, images_per_tile);
  }

  Tile tile(int64_t image_batch, int64_t group, int64_t index) const {
    return {{image_batch * images_per_tile, std::min((image_batch + 1) * images_per_tile, conv.images)},
            group,
            {index * tile_height, std::min((index + 1) * tile_height, conv.window.vertical.output)}};
  }
  int64_t max_tile_columns() const { return images_per_tile * tile_height * conv.window.horizontal.output; }

  /// Whether a tile of x is its own matrix of patches.
  bool is_pointwise() const {
    const auto is_identity = [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0;
    };
    return images_per_tile == 1 && is_identity(conv.window.vertical) && is_identity(conv.window.horizontal);
  }

  /// The grain of a loop whose every step takes so many tiles.
  int64_t grain(int64_t tiles) const {
    // Eight multiply-adds cost about one simple operation, and so does gathering one element of a patch.
    return grain_for(std::min(conv.patch * (conv.out / 8 + 1), default_grain) *
                     std::min(tiles * max_tile_columns(), default_grain));
  }

  const Convolution& conv;
  int64_t tile_height;
  int64_t tiles_per_image;
  /// If this is above 1, images are not cut, and tiles_per_image is 1.
  int64_t images_per_tile;
  int64_t image_batches;
};

/// One thread's buffers for viewing tiles as matrices, with a column for each output.
template <class T>
class TileMatrices {
 public:
  explicit TileMatrices(const Tiling& tiling)
      : conv_(tiling.conv),
        is_pointwise_(tiling.is_pointwise()),
        patches_(conv_.window, is_pointwise_ ? 0 : conv_.in, tiling.max_tile_columns()),
        staging_({tiling.images_per_tile > 1 ? conv_.out : 0, tiling.max_tile_columns()}) {}

  MatrixView<const T> patches(const T* x, const Tile& tile) {
    if (is_pointwise_) return tile_of_image(x, conv_.in, tile, tile.images.begin);
    for_each_image(tile, [&](int64_t image, int64_t column) {
      patches_.gather(x + input_offset(tile, image), tile.output_rows, column);
    });
    return patches_.matrix(columns(tile)).as_const();
  }

  /// col2im: adds the patches a b to the elements of x that they would be gathered from. An image's first tile zeroes
  /// it.
  void add_patches(MatrixView<const T> a, MatrixView<const T> b, T* x, const Tile& tile) {
    if (is_pointwise_) return gemm<T>(tile_of_image(x, conv_.in, tile, tile.images.begin), a, b);
    gemm<T>(patches_.matrix(columns(tile)), a, b);
    for_each_image(tile, [&](int64_t image, int64_t column) {
      T* const channels = x + input_offset(tile, image);
      if (tile.output_rows.begin == 0) std::fill_n(channels, conv_.in * conv_.window.input_area(), 0);
      patches_.scatter_add(channels, tile.output_rows, column);
    });
  }

  MatrixView<const T> read_outputs(const T* y, const Tile& tile) const {
    if (tile.images.size() == 1) return tile_of_image(y, conv_.out, tile, tile.images.begin);
    for_each_image(tile, [&](int64_t image, int64_t column) {
      copy_rows(staged(tile).block(0, column, conv_.out, conv_.window.output_area()),
                tile_of_image(y, conv_.out, tile, image));
    });
    return staged(tile).as_const();
  }

  /// fill(matrix) writes the tile's part of y.
  template <class Fill>
  void write_outputs(T* y, const Tile& tile, const Fill& fill) const {
    if (tile.images.size() == 1) return fill(tile_of_image(y, conv_.out, tile, tile.images.begin));
    fill(staged(tile));
    for_each_image(tile, [&](int64_t image, int64_t column) {
      copy_rows(tile_of_image(y, conv_.out, tile, image),
                staged(tile).block(0, column, conv_.out, conv_.window.output_area()).as_const());
    });
  }

 private:
  int64_t columns(const Tile& tile) const {
    return tile.images.size() * tile.output_rows.size() * conv_.window.horizontal.output;
  }
  MatrixView<T> staged(const Tile& tile) const { return row_major(staging_.data(), conv_.out, columns(tile)); }
  int64_t input_offset(const Tile& tile, int64_t image) const {
    return (image * conv_.groups + tile.group) * conv_.in * conv_.window.input_area();
  }

  /// Calls visit(image, its first column).
  template <class Visit>
  void for_each_image(const Tile& tile, const Visit& visit) const {
    for (int64_t i = 0; i < tile.images.size(); ++i) visit(tile.images.begin + i, i * conv_.window.output_area());
  }

  /// For images of the output's size, with `channels` in a group.
  template <class Element>
  MatrixView<Element> tile_of_image(Element* images, int64_t channels, const Tile& tile, int64_t image) const {
    const int64_t area = conv_.window.output_area();
    const int64_t width = conv_.window.horizontal.output;
    return row_major(images + (image * conv_.groups + tile.group) * channels * area, channels, area)
        .block(0, tile.output_rows.begin * width, channels, tile.output_rows.size() * width);
  }

  static void copy_rows(MatrixView<T> to, MatrixView<const T> from) {
    for (int64_t i = 0; i < to.rows; ++i)
      std::copy_n(from.data + i * from.row_stride, to.columns, to.data + i * to.row_stride);
  }

  const Convolution& conv_;
  bool is_pointwise_;
  Patches<T> patches_;
  Workspace<T> staging_;
};

/// Estimates the cost of one term of a product with a result of this shape, to choose between computing it and its
/// transpose. Columns are padded to whole packs, and the 8 stands for transposing the right operand.
template <class T>
int64_t cost_of_product_term(int64_t rows, int64_t columns) {
  return divide_up(columns, simd::Pack<T>::lanes) * (rows + 8);
}

}  // namespace

void convolve(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& y) {
  if (y.numel() == 0) return;
  const Tiling tiling(conv);
  dispatch_floating(x.dtype(), [&]<class T> {
    const T* const images = x.data<T>();
    const T* const weights = weight.data<T>();
    const T* const biases = data_or_null<T>(bias);
    T* const results = y.mutable_data<T>();
    parallel_for(
        tiling.image_batches * conv.groups * tiling.tiles_per_image, tiling.grain(1), [&](int64_t begin, int64_t end) {
          TileMatrices<T> matrices(tiling);
          for (int64_t item = begin; item < end; ++item) {
            const int64_t slice = item / tiling.tiles_per_image;
            const Tile tile = tiling.tile(slice / conv.groups, slice % conv.groups, item % tiling.tiles_per_image);
            const MatrixView<const T> filters =
                row_major(weights + tile.group * conv.out * conv.patch, conv.out, conv.patch);
            const MatrixView<const T> patches = matrices.patches(images, tile);
            matrices.write_outputs(results, tile, [&](MatrixView<T> outputs) {
              if (biases == nullptr) return gemm<T>(outputs, filters, patches);
              gemm_plus<T>(outputs, filters, patches,
                           {biases + tile.group * conv.out, conv.out, outputs.columns, 1, 0});
            });
          }
        });
  });
}

Tensor conv_input_gradient(const Convolution& conv, const Tensor& grad, const Tensor& weight, Dims shape) {
  Tensor result = empty(shape, grad.dtype());
  if (result.numel() == 0) return result;
  const Tiling tiling(conv);
  const Tensor transposed =
      weight.as_strided({conv.groups, conv.patch, conv.out}, {conv.out * conv.patch, 1, conv.patch}).contiguous();
  dispatch_floating(grad.dtype(), [&]<class T> {
    const T* const upstream = grad.data<T>();
    const T* const weights = transposed.data<T>();
    T* const sums = result.mutable_data<T>();
    // The windows of an image's tiles overlap, so one thread takes them all.
    parallel_for(
        tiling.image_batches * conv.groups, tiling.grain(tiling.tiles_per_image), [&](int64_t begin, int64_t end) {
          TileMatrices<T> matrices(tiling);
          for (int64_t slice = begin; slice < end; ++slice) {
            for (int64_t index = 0; index < tiling.tiles_per_image; ++index) {
              const Tile tile = tiling.tile(slice / conv.groups, slice % conv.groups, index);
              matrices.add_patches(row_major(weights + tile.group * conv.out * conv.patch, conv.patch, conv.out),
                                   matrices.read_outputs(upstream, tile), sums, tile);
            }
          }
        });
  });
  return result;
}

void conv_parameter_gradients(const Convolution& conv, const Tensor& grad, const Tensor& x, const Tensor& of_weight,
                              const Tensor& of_bias) {
  const int64_t weights = of_weight.defined() ? of_weight.numel() : 0;
  const int64_t biases = of_bias.defined() ? of_bias.numel() : 0;
  const Tiling tiling(conv);
  const Tensor sums = empty({weights + biases}, grad.dtype());
  dispatch_floating(grad.dtype(), [&]<class T> {
    const T* const upstream = grad.data<T>();
    const T* const images = data_or_null<T>(x);
    const bool transposes =
        cost_of_product_term<T>(conv.patch, conv.out) < cost_of_product_term<T>(conv.out, conv.patch);
    const auto add_tile = [&](TileMatrices<T>& matrices, const Tile& tile, T* partial) {
      const MatrixView<const T> g = matrices.read_outputs(upstream, tile);
      for (int64_t channel = 0; channel < conv.out && biases > 0; ++channel) {
        partial[weights + tile.group * conv.out + channel] +=
            sum_of_elements(g.data + channel * g.row_stride, g.columns);
      }
      if (weights == 0) return;
      const MatrixView<const T> patches = matrices.patches(images, tile);
      const auto& [left, right] = transposes ? std::pair(patches, g) : std::pair(g, patches);
      gemm<T>(row_major(partial + tile.group * conv.out * conv.patch, left.rows, right.rows), left, right.transposed(),
              1, 1);
    };
    parallel_sum(tiling.image_batches * tiling.tiles_per_image, tiling.grain(conv.groups), sums.mutable_data<T>(),
                 sums.numel(), [&](int64_t begin, int64_t end, T* partial) {
                   TileMatrices<T> matrices(tiling);
                   for (int64_t item = begin; item < end; ++item) {
                     for (int64_t group = 0; group < conv.groups; ++group) {
                       add_tile(matrices,
                                tiling.tile(item / tiling.tiles_per_image, group, item % tiling.tiles_per_image),
                                partial);
                     }
                   }
                 });
    if (weights == 0) return;
    const Shape shape{conv.groups, conv.out, conv.patch};
    const Shape dense = row_major_strides(shape);
    of_weight.as_strided(shape, dense)
        .copy_from(sums.as_strided(shape, transposes ? Shape{dense[0], 1, conv.out} : dense));
  });
  if (biases > 0) of_bias.copy_from(sums.as_strided({biases}, {1}, weights));
}

}  // namespace backplane::kernels
