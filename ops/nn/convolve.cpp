// A convolution is one matrix product for each piece: one group's channels in a band of a large image, or in several
// small images side by side.
#include "nn/convolve.hpp"

#include "kernels/round_up.hpp"
#include "nn/parallel_sum.hpp"
#include "nn/patches.hpp"
#include "nn/slab.hpp"

namespace backplane::kernels {
namespace {

Dims kernel_size_of(Dims weight) {
  require(weight.rank() == 4, "weight must be [out, in / groups, height, width], but is ", weight);
  return weight.last(2);
}

struct Piece {
  Interval images;
  int64_t group;
  Interval band;
};

/// Pieces keep their patches in the second-level cache, yet are wide enough to repay reading the weights.
struct Cutting {
  explicit Cutting(const Convolution& convolution) : conv(convolution) {
    constexpr int64_t least_columns = 256;
    const auto& [down, across] = conv.window;
    const int64_t most_columns = std::clamp<int64_t>(65536 / std::max<int64_t>(conv.patch, 1), least_columns, 4096);
    band_height = divide_up(down.output, divide_up(down.output, std::max<int64_t>(most_columns / across.output, 1)));
    bands = divide_up(down.output, band_height);
    together = std::max<int64_t>(std::min(least_columns / conv.window.output_area(), conv.images / threads()), 1);
    bundles = divide_up(conv.images, together);
  }

  Piece piece(int64_t bundle, int64_t group, int64_t band) const {
    return {{bundle * together, std::min((bundle + 1) * together, conv.images)},
            group,
            {band * band_height, std::min((band + 1) * band_height, conv.window.down.output)}};
  }
  int64_t widest() const { return together * band_height * conv.window.across.output; }

  /// Whether a piece of x is its own matrix of patches.
  bool is_pointwise() const {
    const auto is_identity = [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0;
    };
    return together == 1 && is_identity(conv.window.down) && is_identity(conv.window.across);
  }

  /// The grain of a loop whose every step takes so many pieces.
  int64_t grain(int64_t pieces) const {
    // Eight multiply-adds cost about one simple operation, and so does gathering one element of a patch.
    return grain_for(std::min(conv.patch * (conv.out / 8 + 1), default_grain) *
                     std::min(pieces * widest(), default_grain));
  }

  const Convolution& conv;
  int64_t band_height;
  int64_t bands;
  /// The images in a bundle, which has one band if they are several.
  int64_t together;
  int64_t bundles;
};

/// One thread's means to see pieces as matrices, with a column for each output.
template <class T>
class PieceMatrices {
 public:
  explicit PieceMatrices(const Cutting& cutting)
      : conv_(cutting.conv),
        is_pointwise_(cutting.is_pointwise()),
        patches_(conv_.window, is_pointwise_ ? 0 : conv_.in, cutting.widest()),
        side_by_side_({cutting.together > 1 ? conv_.out : 0, cutting.widest()}) {}

  MatrixView<const T> patches(const T* x, const Piece& piece) {
    if (is_pointwise_) return band_of(x, conv_.in, piece, piece.images.begin);
    for_each_image(piece, [&](int64_t image, int64_t column) {
      patches_.gather(x + input_offset(piece, image), piece.band, column);
    });
    return patches_.matrix(columns(piece)).as_const();
  }

  /// Adds the patches a b to the places in x that they would be gathered from. A piece's first band clears those.
  void add_patches(MatrixView<const T> a, MatrixView<const T> b, T* x, const Piece& piece) {
    if (is_pointwise_) return gemm<T>(band_of(x, conv_.in, piece, piece.images.begin), a, b);
    gemm<T>(patches_.matrix(columns(piece)), a, b);
    for_each_image(piece, [&](int64_t image, int64_t column) {
      T* const channels = x + input_offset(piece, image);
      if (piece.band.begin == 0) std::fill_n(channels, conv_.in * conv_.window.input_area(), 0);
      patches_.scatter_add(channels, piece.band, column);
    });
  }

  MatrixView<const T> read_outputs(const T* y, const Piece& piece) const {
    if (piece.images.size() == 1) return band_of(y, conv_.out, piece, piece.images.begin);
    for_each_image(piece, [&](int64_t image, int64_t column) {
      copy_rows(staged(piece).block(0, column, conv_.out, conv_.window.output_area()),
                band_of(y, conv_.out, piece, image));
    });
    return staged(piece).as_const();
  }

  /// fill(matrix) writes the piece's part of y.
  template <class Fill>
  void write_outputs(T* y, const Piece& piece, const Fill& fill) const {
    if (piece.images.size() == 1) return fill(band_of(y, conv_.out, piece, piece.images.begin));
    fill(staged(piece));
    for_each_image(piece, [&](int64_t image, int64_t column) {
      copy_rows(band_of(y, conv_.out, piece, image),
                staged(piece).block(0, column, conv_.out, conv_.window.output_area()).as_const());
    });
  }

 private:
  int64_t columns(const Piece& piece) const {
    return piece.images.size() * piece.band.size() * conv_.window.across.output;
  }
  MatrixView<T> staged(const Piece& piece) const { return row_major(side_by_side_.data(), conv_.out, columns(piece)); }
  int64_t input_offset(const Piece& piece, int64_t image) const {
    return (image * conv_.groups + piece.group) * conv_.in * conv_.window.input_area();
  }

  /// Calls visit(image, its first column).
  template <class Visit>
  void for_each_image(const Piece& piece, const Visit& visit) const {
    for (int64_t i = 0; i < piece.images.size(); ++i) visit(piece.images.begin + i, i * conv_.window.output_area());
  }

  /// For images of the output's size, with `channels` in a group.
  template <class Element>
  MatrixView<Element> band_of(Element* images, int64_t channels, const Piece& piece, int64_t image) const {
    const int64_t area = conv_.window.output_area();
    const int64_t width = conv_.window.across.output;
    return row_major(images + (image * conv_.groups + piece.group) * channels * area, channels, area)
        .block(0, piece.band.begin * width, channels, piece.band.size() * width);
  }

  static void copy_rows(MatrixView<T> to, MatrixView<const T> from) {
    for (int64_t i = 0; i < to.rows; ++i)
      std::copy_n(from.data + i * from.row_stride, to.columns, to.data + i * to.row_stride);
  }

  const Convolution& conv_;
  bool is_pointwise_;
  Patches<T> patches_;
  Workspace<T> side_by_side_;
};

/// A product's right side has to be transposed, and fills whole packs. This is about what one term of it costs.
template <class T>
int64_t cost_of_product_term(int64_t rows, int64_t columns) {
  return divide_up(columns, simd::Pack<T>::lanes) * (rows + 8);
}

}  // namespace

Convolution::Convolution(Dims x, Dims weight, Dims stride, Dims padding, Dims dilation, int64_t group_count)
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

void convolve(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& y) {
  if (y.numel() == 0) return;
  const Cutting cutting(conv);
  dispatch_floating(x.dtype(), [&]<class T> {
    const T* const images = x.data<T>();
    const T* const weights = weight.data<T>();
    const T* const biases = data_or_null<T>(bias);
    T* const results = y.mutable_data<T>();
    parallel_for(cutting.bundles * conv.groups * cutting.bands, cutting.grain(1), [&](int64_t begin, int64_t end) {
      PieceMatrices<T> matrices(cutting);
      for (int64_t item = begin; item < end; ++item) {
        const int64_t stack = item / cutting.bands;
        const Piece piece = cutting.piece(stack / conv.groups, stack % conv.groups, item % cutting.bands);
        const MatrixView<const T> filters =
            row_major(weights + piece.group * conv.out * conv.patch, conv.out, conv.patch);
        const MatrixView<const T> patches = matrices.patches(images, piece);
        matrices.write_outputs(results, piece, [&](MatrixView<T> outputs) {
          if (biases == nullptr) return gemm<T>(outputs, filters, patches);
          gemm_plus<T>(outputs, filters, patches, {biases + piece.group * conv.out, conv.out, outputs.columns, 1, 0});
        });
      }
    });
  });
}

Tensor conv_input_gradient(const Convolution& conv, const Tensor& grad, const Tensor& weight, Dims shape) {
  Tensor result = empty(shape, grad.dtype());
  if (result.numel() == 0) return result;
  const Cutting cutting(conv);
  const Tensor transposed =
      weight.as_strided({conv.groups, conv.patch, conv.out}, {conv.out * conv.patch, 1, conv.patch}).contiguous();
  dispatch_floating(grad.dtype(), [&]<class T> {
    const T* const upstream = grad.data<T>();
    const T* const weights = transposed.data<T>();
    T* const sums = result.mutable_data<T>();
    // The windows of neighbouring bands overlap, so one thread takes them all.
    parallel_for(cutting.bundles * conv.groups, cutting.grain(cutting.bands), [&](int64_t begin, int64_t end) {
      PieceMatrices<T> matrices(cutting);
      for (int64_t stack = begin; stack < end; ++stack) {
        for (int64_t band = 0; band < cutting.bands; ++band) {
          const Piece piece = cutting.piece(stack / conv.groups, stack % conv.groups, band);
          matrices.add_patches(row_major(weights + piece.group * conv.out * conv.patch, conv.patch, conv.out),
                               matrices.read_outputs(upstream, piece), sums, piece);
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
  const Cutting cutting(conv);
  const Tensor sums = empty({weights + biases}, grad.dtype());
  dispatch_floating(grad.dtype(), [&]<class T> {
    const T* const upstream = grad.data<T>();
    const T* const images = data_or_null<T>(x);
    const bool transposes =
        cost_of_product_term<T>(conv.patch, conv.out) < cost_of_product_term<T>(conv.out, conv.patch);
    const auto add_piece = [&](PieceMatrices<T>& matrices, const Piece& piece, T* partial) {
      const MatrixView<const T> g = matrices.read_outputs(upstream, piece);
      for (int64_t channel = 0; channel < conv.out && biases > 0; ++channel) {
        partial[weights + piece.group * conv.out + channel] +=
            sum_of_elements(g.data + channel * g.row_stride, g.columns);
      }
      if (weights == 0) return;
      const MatrixView<const T> patches = matrices.patches(images, piece);
      const auto& [left, right] = transposes ? std::pair(patches, g) : std::pair(g, patches);
      gemm<T>(row_major(partial + piece.group * conv.out * conv.patch, left.rows, right.rows), left, right.transposed(),
              1, 1);
    };
    parallel_sum(cutting.bundles * cutting.bands, cutting.grain(conv.groups), sums.mutable_data<T>(), sums.numel(),
                 [&](int64_t begin, int64_t end, T* partial) {
                   PieceMatrices<T> matrices(cutting);
                   for (int64_t item = begin; item < end; ++item) {
                     for (int64_t group = 0; group < conv.groups; ++group) {
                       add_piece(matrices, cutting.piece(item / cutting.bands, group, item % cutting.bands), partial);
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
