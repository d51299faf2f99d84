#include "loops/strided.hpp"
#include "loops/transposed_tile.hpp"
#include "loops/traversal.hpp"

namespace backplane::loops {
namespace {

/// A bool is added as a byte, and the sum of two is their `or`.
template <class T>
T sum_of(T a, T b) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    return a | b;
  } else {
    return a + b;
  }
}

template <class T>
[[gnu::always_inline]] inline void add_row(T* out, const T* a, int64_t a_step, const T* b, int64_t count) {
  if (a_step == 1) {  // NOLINT(bugprone-branch-clone): it does not look into OpenMP loops
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = sum_of(a[i], b[i]);
  } else {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = sum_of(a[i * a_step], b[i]);
  }
}

/// `b` is transposed against `out`.
template <class T>
void add_tiles(const bp_tensor& out, const bp_tensor& a, const bp_tensor& b, Transposition dims) {
  const auto add_tile = [&](const auto& at, int64_t rows, int64_t columns) {
    const int64_t out_pitch = out.strides[dims.row_dim];
    const int64_t a_pitch = a.strides[dims.row_dim];
    const int64_t a_step = a.strides[dims.column_dim];
    T* sums = static_cast<T*>(out.data) + at[0];
    const T* terms = static_cast<const T*>(a.data) + at[1];
    const TransposedTile<T> tile(static_cast<const T*>(b.data) + at[2], b.strides[dims.column_dim], rows, columns, sums,
                                 out_pitch);
    for (int64_t row = 0; row < rows; ++row) {
      add_row(sums + row * out_pitch, terms + row * a_pitch, a_step, tile.row(row), columns);
    }
  };
  for_each_tile<3>(shape_of(out), {strides_of(out), strides_of(a), strides_of(b)}, dims, add_tile);
}

template <class T>
bool add_as(const bp_tensor& out, const bp_tensor& a, const bp_tensor& b) {
  const std::optional<Transposition> of_a = transposition_of(out, a);
  if (const std::optional<Transposition> of_b = transposition_of(out, b)) {
    // There is one buffer, so if both are transposed, `a` is first copied to `out`.
    add_tiles<T>(out, of_a && try_copy(out, a) ? out : a, b, *of_b);
    return true;
  }
  if (of_a) {
    add_tiles<T>(out, b, a, *of_a);
    return true;
  }

  const std::array strides{strides_of(out), strides_of(a), strides_of(b)};
  const StridedRuns<3> runs(shape_of(out), strides);
  const auto add_column = [&](const auto& at, const auto& steps, int64_t count) {
    T* const sums = static_cast<T*>(out.data) + at[0];
    const T* const left = static_cast<const T*>(a.data) + at[1];
    const T* const right = static_cast<const T*>(b.data) + at[2];
    const int64_t out_step = steps[0];
    const int64_t a_step = steps[1];
    const int64_t b_step = steps[2];
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i) sums[i * out_step] = sum_of(left[i * a_step], right[i * b_step]);
  };
  if (!has_many_short_runs(runs)) return false;
  for_each_column(shape_of(out), strides, runs, add_column);
  return true;
}

}  // namespace

bool try_add(const bp_tensor& out, const bp_tensor& a, const bp_tensor& b) {
  if (may_overlap_itself(out)) return false;
  if (type_of(out) == boolean) return add_as<uint8_t>(out, a, b);
  return numeric_dtypes.contains(type_of(out)) &&
         dispatch_numeric(type_of(out), [&]<class T> { return add_as<T>(out, a, b); });
}

}  // namespace backplane::loops
