// The largest and smallest elements, and where they are. NaN beats every number.
#include "kernels/family.hpp"
#include "kernels/map.hpp"
#include "kernels/transposed_copy.hpp"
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

/// Finds the first row in which each column reaches its extreme.
template <class T>
void mark_first_rows(const T* rows, int64_t count, int64_t pitch, int64_t width, const T* wanted, int64_t* places) {
  std::fill_n(places, width, 0);
  for (int64_t row = count - 1; row >= 0; --row) {
    const T* values = rows + row * pitch;
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) places[i] = reaches(values[i], wanted[i]) ? row : places[i];
  }
}

/// Up to this, a row is too short for a loop of its own.
constexpr int64_t short_search = 32;

/// Short rows are searched as columns.
template <class T>
void search_short_rows(const T* rows, int64_t count, int64_t length, const T* wanted, int64_t* places) {
  constexpr int64_t together = 128;
  alignas(64) std::array<T, short_search * together> columns;
  for (int64_t first = 0; first < count; first += together) {
    const int64_t width = std::min(together, count - first);
    copy_transposed(columns.data(), together, rows + first * length, length, width, length);
    mark_first_rows(columns.data(), length, together, width, wanted + first, places + first);
  }
}

/// The rows of a narrow matrix are read many as one, until each column's place is found.
template <class T>
void search_few_columns(const T* matrix, int64_t rows, int64_t width, const T* wanted, int64_t* places) {
  constexpr int64_t as_one = 64;
  std::array<T, short_search * as_one> repeated;
  for (int64_t i = 0; i < as_one; ++i) std::copy_n(wanted, width, &repeated[i * width]);
  std::fill_n(places, width, rows);
  for (int64_t first = 0, missing = width; missing > 0 && first < rows; first += as_one) {
    const T* values = matrix + first * width;
    const int64_t count = std::min(as_one, rows - first) * width;
    int hits = 0;
#pragma omp simd reduction(+ : hits)
    for (int64_t i = 0; i < count; ++i) hits += reaches(values[i], repeated[i]) ? 1 : 0;
    for (int64_t column = 0; hits > 0 && column < width; ++column) {
      for (int64_t i = column; places[column] == rows && i < count; i += width) {
        if (!reaches(values[i], wanted[column])) continue;
        places[column] = first + i / width;
        --missing;
      }
    }
  }
}

/// Finding the extremes first and their places after keeps both loops in vectors.
template <class T>
void find_places(const T* elements, const Lines& lines, const T* all_wanted, int64_t* all_places) {
  const int64_t length = lines.length;
  if (lines.inner == 1 && length <= short_search) {
    return parallel_for(lines.outer, grain_for(length), [=](int64_t begin, int64_t end) {
      search_short_rows(elements + begin * length, end - begin, length, all_wanted + begin, all_places + begin);
    });
  }
  lines.for_each_band([=](int64_t block, int64_t column, int64_t width) {
    const T* band = elements + block * length * lines.inner + column;
    const T* wanted = all_wanted + block * lines.inner + column;
    int64_t* places = all_places + block * lines.inner + column;
    if (lines.inner == 1) {
      *places = first_to_reach(band, length, *wanted);
    } else if (lines.inner <= short_search && length >= 1024) {
      // Threads may share the matrix, and each needs whole rows.
      std::array<int64_t, short_search> found;
      search_few_columns(band - column, length, lines.inner, wanted - column, found.data());
      std::copy_n(&found[column], width, places);
    } else {
      mark_first_rows(band, length, lines.inner, width, wanted, places);
    }
  });
}

/// x is dense.
template <bool Largest>
Tensor places_of_extremes(const Tensor& x, std::optional<int64_t> dim) {
  const Reduction reduction(x.shape(), dim ? DimSet::of({*dim}, x.rank()) : DimSet::every(), true);
  const Tensor extremes = fold<ExtremeRule<Largest>>(x, reduction);
  Tensor places = empty(extremes.shape(), int64);
  const Lines lines = dim ? Lines::along(x.shape(), *dim) : Lines{.length = x.numel()};
  dispatch_numeric(
      x.dtype(), [&]<class T> { find_places(x.data<T>(), lines, extremes.data<T>(), places.mutable_data<int64_t>()); });
  return places;
}

template <class Op, bool Largest>
struct PlaceOfExtreme : Function<Op> {
  static constexpr Traits traits{.dtypes = numeric_dtypes, .strided = true};

  static Tensor forward(Context& /*ctx*/, const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
    const Reduction reduction(x.shape(), dim ? DimSet::of({*dim}, x.rank()) : DimSet::every(), keepdim);
    reduction.require_elements();
    if (dim && !x.is_contiguous() && x.rank() >= 2) {
      // A transposed matrix is searched as it lies.
      if (const Tensor swapped = transpose(x); swapped.is_contiguous()) {
        const int64_t given = normalize_dim(*dim, x.rank());
        const int64_t moved = given < x.rank() - 2 ? given : 2 * x.rank() - 3 - given;
        return reduction.as_result(transpose(places_of_extremes<Largest>(swapped, moved)).contiguous());
      }
    }
    const Tensor places = places_of_extremes<Largest>(x.contiguous(), dim);
    return places.as_strided(reduction.result_shape(), row_major_strides(reduction.result_shape()));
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
