// Views of a part of a tensor. Their gradient is added into the same part of the input's, at the cost of that part
// alone.
#include <backplane/ops/shape.hpp>
#include <backplane/parallel.hpp>

#include "kernels/family.hpp"
#include "shape/layout.hpp"

namespace backplane::kernels {
namespace {

/// A window's adjoint: zeros of `shape`, with x at these strides and offset.
struct FillWindow : Function<FillWindow> {
  static constexpr auto signature = "fill_window(Tensor x, int[] shape, int[] strides, int offset) -> Tensor";
  static constexpr Traits traits = any_tensor;

  static Tensor forward(Context& /*ctx*/, const Tensor& x, Dims shape, Dims strides, int64_t offset) {
    Tensor result = zeros(shape, x.dtype());
    result.as_strided(x.shape(), strides, offset).copy_from(x);
    return result;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, Dims shape, Dims strides, int64_t offset);
};

struct ReadWindow : Function<ReadWindow> {
  static constexpr auto signature = "read_window(Tensor x, int[] shape, int[] strides, int offset) -> Tensor";

  static Tensor forward(Context& /*ctx*/, const Tensor& x, Dims shape, Dims strides, int64_t offset) {
    return x.as_strided(shape, strides, offset);
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, Dims /*shape*/, Dims strides, int64_t offset) {
    return FillWindow::apply(grad, ctx.input_shape(0), strides, offset);
  }
};

Tensor FillWindow::backward(const Context& ctx, const Tensor& grad, Dims /*shape*/, Dims strides, int64_t offset) {
  return ReadWindow::apply(grad, ctx.input_shape(0), strides, offset);
}

bool is_dense(const Layout& layout) {
  int64_t expected = 1;
  for (int64_t dim = layout.rank() - 1; dim >= 0; expected *= layout.shape[dim--]) {
    if (layout.shape[dim] != 1 && layout.strides[dim] != expected) return false;
  }
  return true;
}

void add_to_window(const Tensor& total, const Layout& window, const Tensor& grad) {
  const int64_t count = grad.numel();
  if (count == 0) return;
  if (count > default_grain || !grad.is_contiguous() || !is_dense(window)) return window.view_of(total).add_from(grad);
  // A short row costs less to add than its view would to make.
  dispatch_floating(grad.dtype(), [&]<class T> {
    T* sums = total.mutable_data<T>() + window.offset;
    const T* terms = grad.data<T>();
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
  });
}

/// `Op` has `narrow(Layout&, settings...)`, which checks its settings and leaves the window in the layout.
template <class Op, class... Settings>
struct Window : Function<Op> {
  static constexpr Traits traits = any_tensor;

  static Tensor forward(Context& /*ctx*/, const Tensor& x, Settings... settings) {
    Layout window = Layout::of(x);
    Op::narrow(window, settings...);
    return window.view_of(x);
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, Settings... settings) {
    Tensor total = ctx.take_partial_gradient_or_zeros(0);
    Layout window = Layout::of(total);
    Op::narrow(window, settings...);
    add_to_window(total, window, grad);
    return total;
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, Settings... settings) {
    Layout window = Layout::dense(ctx.input_shape(0));
    Op::narrow(window, settings...);
    return FillWindow::apply(grad, ctx.input_shape(0), window.strides, window.offset);
  }
};

using Bound = std::optional<int64_t>;

struct SliceDim : Window<SliceDim, int64_t, Bound, Bound, int64_t> {
  static constexpr auto signature = "slice(Tensor x, int dim, int? start=None, int? stop=None, int step=1) -> Tensor";
  static constexpr auto description = "A view of start:stop:step along dim, by Python's rules";

  static void narrow(Layout& layout, int64_t dim, Bound start, Bound stop, int64_t step) {
    dim = existing_dim(dim, layout.rank());
    require(step != 0, "step must not be 0");
    const int64_t size = layout.shape[dim];
    const bool forwards = step > 0;
    // Going backwards, -1 is the place before the first entry.
    const int64_t lowest = forwards ? 0 : -1;
    const int64_t highest = lowest + size;
    const auto clipped = [&](int64_t bound) { return std::clamp(bound < 0 ? bound + size : bound, lowest, highest); };
    const int64_t first = start ? clipped(*start) : forwards ? lowest : highest;
    const int64_t end = stop ? clipped(*stop) : forwards ? highest : lowest;
    const int64_t span = forwards ? end - first : first - end;
    layout.narrow(dim, first, span > 0 ? 1 + std::abs((span - 1) / step) : 0, step);
  }
};

struct Select : Window<Select, int64_t, int64_t> {
  static constexpr auto signature = "select(Tensor x, int dim, int index) -> Tensor";
  static constexpr auto description = "A view of one entry along dim, without that dim";

  static void narrow(Layout& layout, int64_t dim, int64_t index) {
    dim = existing_dim(dim, layout.rank());
    layout.offset += normalize_index(index, dim, layout.shape[dim]) * layout.strides[dim];
    layout.erase(dim);
  }
};

struct Diagonal : Window<Diagonal, int64_t, int64_t, int64_t> {
  static constexpr auto signature = "diagonal(Tensor x, int offset=0, int dim1=-2, int dim2=-1) -> Tensor";
  static constexpr auto description = "A view of the entries (i, i + offset) of two dims, as a new last dim";

  static void narrow(Layout& layout, int64_t offset, int64_t dim1, int64_t dim2) {
    require(layout.rank() >= 2, "x must have at least 2 dims, but is ", layout.shape);
    const auto [rows, columns] = distinct_dims(dim1, dim2, layout.rank());
    offset = std::clamp(offset, -layout.shape[rows], layout.shape[columns]);
    const int64_t row = std::max<int64_t>(-offset, 0);
    const int64_t column = std::max<int64_t>(offset, 0);
    const int64_t length = std::min(layout.shape[rows] - row, layout.shape[columns] - column);
    const int64_t stride = layout.strides[rows] + layout.strides[columns];
    layout.offset += row * layout.strides[rows] + column * layout.strides[columns];
    layout.erase(std::max(rows, columns));
    layout.erase(std::min(rows, columns));
    layout.push_back(length, stride);
  }

  static std::pair<int64_t, int64_t> distinct_dims(int64_t dim1, int64_t dim2, int64_t rank) {
    const std::pair dims(normalize_dim(dim1, rank), normalize_dim(dim2, rank));
    require(dims.first != dims.second, "dim1 and dim2 must differ, but both are dim ", dims.first);
    return dims;
  }
};

struct DiagEmbed : Function<DiagEmbed> {
  static constexpr auto signature = "diag_embed(Tensor x, int offset=0, int dim1=-2, int dim2=-1) -> Tensor";
  static constexpr auto description = "Square matrices in two dims, zero but for the last dim of x on a diagonal";
  static constexpr Traits traits = any_tensor;

  static Tensor forward(Context& /*ctx*/, const Tensor& x, int64_t offset, int64_t dim1, int64_t dim2) {
    require(x.rank() >= 1, "x must have at least 1 dim, but has rank 0");
    require(offset >= -INT32_MAX && offset <= INT32_MAX, "offset ", offset, " is too large");
    const auto [rows, columns] = Diagonal::distinct_dims(dim1, dim2, x.rank() + 1);
    const int64_t side = x.shape().back() + std::abs(offset);
    Shape shape = x.shape().first(x.rank() - 1);
    shape.insert(std::min(rows, columns), side);
    shape.insert(std::max(rows, columns), side);
    Tensor result = zeros(shape, x.dtype());
    diagonal(result, offset, dim1, dim2).copy_from(x);
    return result;
  }
  static Tensor backward(const Context& /*ctx*/, const Tensor& grad, int64_t offset, int64_t dim1, int64_t dim2) {
    return diagonal(grad, offset, dim1, dim2);
  }
};

const Registered<SliceDim, Select, Diagonal, DiagEmbed> windows;

}  // namespace
}  // namespace backplane::kernels
