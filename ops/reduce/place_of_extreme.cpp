// Where the largest and smallest elements are. NaN beats every number.
#include "kernels/family.hpp"
#include "kernels/lines.hpp"
#include "kernels/transposed_copy.hpp"
#include "reduce/fold.hpp"

namespace backplane::kernels {
namespace {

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

template <bool Largest, class T>
HWY_INLINE T extreme_of_row(const T* row, int64_t length) {
  using Pack = simd::Pack<T>;
  Pack extreme = *row;
  auto has_nan = isnan(extreme);
  for (int64_t i = 0; i < length; i += Pack::lanes) {
    simd::prefetch_ahead(row + i);
    const Pack values = Pack::load(row + i, length - i, *row);
    extreme = Largest ? fast_max(values, extreme) : fast_min(values, extreme);
    has_nan = has_nan | isnan(values);
  }
  if (any(has_nan)) return simd::not_a_number<T>;
  return Largest ? fast_max_of_lanes(extreme) : fast_min_of_lanes(extreme);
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

/// The same for floats, in one pass that finds the extremes too. Rows are numbered in lanes of the elements' own type.
template <bool Largest, class T>
void search_columns(const T* rows, int64_t count, int64_t pitch, int64_t width, int64_t* places) {
  using Pack = simd::Pack<T>;
  constexpr int64_t together = 8;
  alignas(64) std::array<T, Lines::widest_band> extremes;
  alignas(64) std::array<T, Lines::widest_band> numbers;
  for (int64_t first = 0; first < count; first += together) {
    for (int64_t i = 0; i < width; i += Pack::lanes) {
      Pack extreme = first == 0 ? Pack::load(rows + i, width - i, 0) : Pack::load(&extremes[i]);
      Pack place = first == 0 ? Pack(0) : Pack::load(&numbers[i]);
      Pack number = first;
      for (int64_t row = first; row < std::min(first + together, count); ++row, number += 1) {
        const Pack values = Pack::load(rows + row * pitch + i, width - i, 0);
        // The CPU does not foresee the jump to the next rows of a wider matrix.
        if (pitch > Lines::widest_band && row + together < count)
          __builtin_prefetch(rows + (row + together) * pitch + i);
        const auto stays = (Largest ? values <= extreme : values >= extreme) | isnan(extreme);
        extreme = where(stays, extreme, values);
        place = where(stays, place, number);
      }
      extreme.store(&extremes[i]);
      place.store(&numbers[i]);
    }
  }
#pragma omp simd
  for (int64_t i = 0; i < width; ++i) places[i] = static_cast<int32_t>(numbers[i]);
}

/// Up to this, a row is too short for a loop of its own.
constexpr int64_t short_search = 32;

/// Short rows are searched as columns, by search(columns, pitch, first row, rows).
template <class T, class Search>
void search_short_rows(const T* elements, const Lines& lines, const Search& search) {
  constexpr int64_t together = 128;
  const int64_t length = lines.length;
  parallel_for(lines.outer, grain_for(length), [&](int64_t begin, int64_t end) {
    alignas(64) std::array<T, short_search * together> columns;
    for (int64_t first = begin; first < end; first += together) {
      const int64_t rows = std::min(together, end - first);
      copy_transposed(columns.data(), together, elements + first * length, length, rows, length);
      search(columns.data(), together, first, rows);
    }
  });
}

bool has_short_rows(const Lines& lines) { return lines.inner == 1 && lines.length <= short_search; }
bool has_few_columns(const Lines& lines) { return lines.inner <= short_search && lines.length >= 1024; }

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
  if (has_short_rows(lines)) {
    return search_short_rows(elements, lines, [=](const T* columns, int64_t pitch, int64_t first, int64_t rows) {
      mark_first_rows(columns, length, pitch, rows, all_wanted + first, all_places + first);
    });
  }
  lines.for_each_band([=](int64_t block, int64_t column, int64_t width) {
    const T* band = elements + block * length * lines.inner + column;
    const T* wanted = all_wanted + block * lines.inner + column;
    int64_t* places = all_places + block * lines.inner + column;
    if (lines.inner == 1) {
      *places = first_to_reach(band, length, *wanted);
    } else if (has_few_columns(lines)) {
      // Threads may share the matrix, and each needs whole rows.
      std::array<int64_t, short_search> found;
      search_few_columns(band - column, length, lines.inner, wanted - column, found.data());
      std::copy_n(&found[column], width, places);
    } else {
      mark_first_rows(band, length, lines.inner, width, wanted, places);
    }
  });
}

/// Whether memory is read only once: rows stay in the cache, and float32 can number the elements of a column.
bool suits_one_pass(const Lines& lines) {
  constexpr int64_t exact_in_float32 = 1 << std::numeric_limits<float>::digits;
  if (lines.inner == 1) return lines.length <= 4 * default_grain;
  return !has_few_columns(lines) && lines.length <= exact_in_float32;
}

template <bool Largest, class T>
void find_places_in_one_pass(const T* elements, const Lines& lines, int64_t* places) {
  const int64_t length = lines.length;
  if (has_short_rows(lines)) {
    return search_short_rows(elements, lines, [=](const T* columns, int64_t pitch, int64_t first, int64_t rows) {
      search_columns<Largest>(columns, length, pitch, rows, places + first);
    });
  }
  if (lines.inner == 1) {
    return parallel_for(lines.outer, grain_for(length), [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const T* row = elements + i * length;
        places[i] = first_to_reach(row, length, extreme_of_row<Largest>(row, length));
      }
    });
  }
  lines.for_each_band([=](int64_t block, int64_t column, int64_t width) {
    search_columns<Largest>(elements + block * length * lines.inner + column, length, lines.inner, width,
                            places + block * lines.inner + column);
  });
}

/// x is dense.
template <bool Largest>
Tensor places_of_extremes(const Tensor& x, std::optional<int64_t> dim) {
  const Reduction reduction(x.shape(), dim ? DimSet::of({*dim}, x.rank()) : DimSet::every(), true);
  Tensor places = empty(reduction.result_shape(), int64);
  const Lines lines = dim ? Lines::along(x.shape(), *dim) : Lines{.length = x.numel()};
  if (is_floating(x.dtype()) && suits_one_pass(lines)) {
    dispatch_floating(x.dtype(), [&]<class T> {
      find_places_in_one_pass<Largest>(x.data<T>(), lines, places.mutable_data<int64_t>());
    });
    return places;
  }
  const Tensor extremes = fold<ExtremeRule<Largest>>(x, reduction);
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

const Registered<Argmax, Argmin> places_of_largest_and_smallest;

}  // namespace
}  // namespace backplane::kernels
