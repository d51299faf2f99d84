// The largest and smallest elements, and where they are. NaN beats every number.
#include "kernels/family.hpp"
#include "kernels/map.hpp"
#include "reduce/fold.hpp"
#include "reduce/lines.hpp"
#include "reduce/ties.hpp"

namespace backplane::kernels {
namespace {

struct CountTiesRule : SumRule {
  static Wide term(Wide x, Wide extreme, double /*parameter*/) {
    return where((x == extreme) | isnan(x), Wide(1), Wide(0));
  }
};

constexpr auto if_tied = [](auto x, auto extreme, auto share) { return where((x == extreme) | isnan(x), share, 0); };

template <class Op, bool Largest>
struct Extreme : Function<Op> {
  static constexpr Traits traits{.dtypes = all_dtypes, .strided = true};

  static Tensor forward(Context& ctx, const Tensor& x, OptionalDims dim, bool keepdim) {
    const Reduction reduction(x.shape(), dim, keepdim);
    reduction.require_elements();
    Tensor extreme = fold<ExtremeRule<Largest>>(x, reduction);
    ctx.save(x, extreme);
    return extreme;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, OptionalDims dim, bool keepdim) {
    const Tensor& x = ctx.saved(0);
    const Tensor& extreme = ctx.saved(1);
    const Reduction reduction(x.shape(), dim, keepdim);
    const Tensor shares = grad / fold_floats<CountTiesRule>(x, reduction, {.anchors = extreme.to(float64)});
    return map_gradient(ctx, 0, Recycle::yes, if_tied, x, reduction.with_kept_dims(extreme),
                        reduction.with_kept_dims(shares));
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, OptionalDims dim, bool keepdim) {
    return share_among_ties(grad, ctx.saved(0), ctx.saved(1), dim, keepdim);
  }
};

struct Amax : Extreme<Amax, true> {
  static constexpr auto signature = "amax(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The largest element over dim; ties share the gradient evenly";
};

struct Amin : Extreme<Amin, false> {
  static constexpr auto signature = "amin(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The smallest element over dim; ties share the gradient evenly";
};

/// If a line has a NaN, then that is its extreme.
template <class T>
bool reaches(T value, T extreme) {
  return (value == extreme) | (value != value);  // NOLINT(misc-redundant-expression)
}

template <class T>
int64_t first_to_reach(const T* line, int64_t length, T extreme) {
  if constexpr (std::is_floating_point_v<T>) {
    using Pack = simd::Pack<T>;
    for (int64_t i = 0; i < length; i += Pack::lanes) {
      const Pack values = Pack::load(line + i, length - i, line[i]);
      const int64_t lane = simd::hn::FindFirstTrue(typename Pack::Tag(), ((values == extreme) | isnan(values)).raw);
      if (lane >= 0) return i + lane;
    }
    return 0;
  } else {
    return std::find(line, line + length - 1, extreme) - line;
  }
}

/// Finding the extremes first and their places after keeps both loops in vectors.
Tensor find_extremes(const Tensor& x, const Tensor& extremes, const Lines& lines) {
  Tensor result = empty(extremes.shape(), int64);
  auto* all_places = result.mutable_data<int64_t>();
  dispatch_numeric(x.dtype(), [&]<class T> {
    const T* elements = x.data<T>();
    const T* all_wanted = extremes.data<T>();
    lines.for_each_band([=](int64_t block, int64_t column, int64_t width) {
      const T* band = elements + block * lines.length * lines.inner + column;
      const T* wanted = all_wanted + block * lines.inner + column;
      int64_t* places = all_places + block * lines.inner + column;
      if (lines.inner == 1) {
        *places = first_to_reach(band, lines.length, *wanted);
        return;
      }
      std::fill_n(places, width, 0);
      for (int64_t row = lines.length - 1; row >= 0; --row) {
        const T* values = band + row * lines.inner;
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) places[i] = reaches(values[i], wanted[i]) ? row : places[i];
      }
    });
  });
  return result;
}

template <class Op, bool Largest>
struct PlaceOfExtreme : Function<Op> {
  static constexpr Traits traits{.dtypes = numeric_dtypes};

  static Tensor forward(Context& /*ctx*/, const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
    const Reduction reduction(x.shape(), dim ? DimSet::of({*dim}, x.rank()) : DimSet::every(), keepdim);
    reduction.require_elements();
    return find_extremes(x, fold<ExtremeRule<Largest>>(x, reduction),
                         dim ? Lines::along(x.shape(), *dim) : Lines{.length = x.numel()});
  }
};

struct Argmax : PlaceOfExtreme<Argmax, true> {
  static constexpr auto signature = "argmax(Tensor x, int? dim=None, bool keepdim=False) -> Tensor<int64>";
  static constexpr auto description = "The position of the first largest element along dim, or in row-major order";
};

struct Argmin : PlaceOfExtreme<Argmin, false> {
  static constexpr auto signature = "argmin(Tensor x, int? dim=None, bool keepdim=False) -> Tensor<int64>";
  static constexpr auto description = "The position of the first smallest element along dim, or in row-major order";
};

const Registered<Amax, Amin, Argmax, Argmin> extremes_and_places;

}  // namespace
}  // namespace backplane::kernels
