// Normalising each row of a dense matrix, and the gradients of that.
#pragma once

#include "nn/kernels/buffers.hpp"
#include "nn/kernels/columns.hpp"
#include "nn/normalization/kernels/moments.hpp"
#include "nn/normalization/kernels/wide_norm.hpp"

namespace backplane::kernels {

template <class T>
struct RowNorm {
  using Pack = simd::Pack<T>;

  int64_t rows;
  int64_t width;
  const T* x;
  const T* weight;
  Centring centring;
  double eps;

  /// For an x that has elements.
  RowNorm(const Tensor& input, int64_t row_length, const Tensor& scales, Centring centre, double epsilon)
      : rows(input.numel() / row_length),
        width(row_length),
        x(input.data<T>()),
        weight(data_or_null<T>(scales)),
        centring(centre),
        eps(epsilon) {}

  int64_t grain() const { return grain_for(norm_work * width + 64); }
  bool transposes_rows() const { return TransposedRows<T>::is_worthwhile(rows, width); }
  Segments<T> row(int64_t index) const { return {index * width, width}; }

  template <class Layout>
  HWY_INLINE Pack weighted(const Layout& layout, PackPosition<T> at, Pack values) const {
    return weight != nullptr ? values * parameter(layout, at, weight) : values;
  }

  // With Segments a pack holds adjacent columns of one row. With a ColumnPack it holds one column of several rows.
  static HWY_INLINE Pack parameter(const Segments<T>& /*row*/, PackPosition<T> at, const T* array) {
    return at.in_segment().load(array);
  }
  static HWY_INLINE Pack parameter(const ColumnPack<T>& /*rows*/, PackPosition<T> at, const T* array) {
    return array[at.column];
  }

  /// A column's position in working memory, which has one element for each column, or with a ColumnPack one pack.
  static HWY_INLINE PackPosition<T> slot(const Segments<T>& /*row*/, PackPosition<T> at) { return at.in_segment(); }
  static HWY_INLINE PackPosition<T> slot(const ColumnPack<T>& /*rows*/, PackPosition<T> at) {
    return {at.column * Pack::lanes, at.column, Pack::lanes};
  }
};

/// `index` is that of the first of the rows. Returns false, and writes nothing, if one of them is out of range.
template <class T, class Layout>
HWY_INLINE bool normalise_rows(const RowNorm<T> norm, const Layout layout, int64_t index, const T* bias, T* y,
                               T* kept) {
  using Pack = simd::Pack<T>;
  const Moments<T> moments = Moments<T>::of(layout, norm.x, norm.centring);
  if (HWY_UNLIKELY(!layout.holds_throughout(moments.in_range(norm.eps)))) return false;
  if (kept != nullptr) Moments<T>::store(layout, moments, kept + index, norm.rows);
  const Pack scale = moments.inverse_deviation(norm.eps);
  layout.for_each([&](PackPosition<T> at) {
    const Pack value = norm.weighted(layout, at, moments.centred(at.load(norm.x)) * scale);
    at.store(y, bias != nullptr ? value + norm.parameter(layout, at, bias) : value);
  });
  return true;
}

/// Returns whether the moments of every row were in range. Those of the others are not kept.
template <class T>
HWY_FLATTEN bool normalise_range(const RowNorm<T> norm, int64_t begin, int64_t end, const T* bias, T* y, T* kept) {
  bool in_range = true;
  const auto fall_back = [&](const T* from, T* to, NormGroup row) {
    normalise_widely<T>(from, to, row, norm.centring, norm.eps, {norm.weight, bias, 1});
    in_range = false;
  };
  if (!norm.transposes_rows()) {
    for (int64_t row = begin; row < end; ++row) {
      if (!normalise_rows(norm, norm.row(row), row, bias, y, kept))
        fall_back(norm.x, y, {row * norm.width, norm.width});
    }
    return in_range;
  }
  for (int64_t row = begin; row < end; row += TransposedRows<T>::max_rows) {
    TransposedRows<T> x(norm.x + row * norm.width, std::min(TransposedRows<T>::max_rows, end - row), norm.width);
    RowNorm<T> transposed = norm;
    transposed.x = x.data();
    x.for_each_column_pack([&](ColumnPack<T> columns) {
      if (normalise_rows(transposed, columns, row + columns.first, bias, x.data(), kept)) return;
      for (int64_t i = 0; i < columns.width; ++i)
        fall_back(x.data(), x.data(), {columns.first + i, 1, columns.rows, columns.stride});
    });
    x.transpose_back(y + row * norm.width);
  }
  return in_range;
}

template <class T>
struct RowNormGradients {
  const T* upstream;
  const T* moments;
  /// May be null, or the upstream gradient's memory.
  T* x;
  bool adds_to_x;
};

/// Arrays with a slot for each column.
template <class T>
struct ColumnSlots {
  T* weighted;
  /// Both null, or they collect the gradients of the weight and the bias.
  T* of_weight;
  T* of_bias;
};

template <class T, class Layout>
HWY_INLINE void differentiate_rows(const RowNorm<T> norm, const RowNormGradients<T> grads, const Layout layout,
                                   int64_t index, const ColumnSlots<T> slots) {
  using Pack = simd::Pack<T>;
  const Moments<T> moments = Moments<T>::load(layout, grads.moments + index, norm.rows);
  const Pack scale = moments.inverse_deviation(norm.eps);
  CompensatedSum<T> grad_sum;
  CompensatedSum<T> grad_dot_x;
  layout.for_each([&](PackPosition<T> at) {
    const PackPosition<T> column = norm.slot(layout, at);
    const Pack g = at.load(grads.upstream);
    const Pack standard = at.masked(moments.centred(at.load(norm.x)) * scale);
    const Pack weighted_g = norm.weighted(layout, at, g);
    column.store(slots.weighted, weighted_g);
    grad_sum.add(weighted_g);
    grad_dot_x.add(weighted_g * standard);
    if (slots.of_weight == nullptr) return;
    column.store(slots.of_weight, mul_add(g, standard, column.load(slots.of_weight)));
    column.store(slots.of_bias, g + column.load(slots.of_bias));
  });
  if (grads.x == nullptr) return;

  const Pack offset = norm.centring == Centring::yes ? layout.total(grad_sum) / norm.width : 0;
  const Pack slope = layout.total(grad_dot_x) / norm.width * scale;
  layout.for_each([&](PackPosition<T> at) {
    const Pack weighted_g = norm.slot(layout, at).load(slots.weighted);
    const Pack value = ((weighted_g - offset) - moments.centred(at.load(norm.x)) * slope) * scale;
    at.store(grads.x, grads.adds_to_x ? value + at.load(grads.x) : value);
  });
}

/// `sums` is null, or collects the weight's gradient followed by the bias's.
template <class T>
HWY_FLATTEN void differentiate_long_rows(const RowNorm<T> norm, const RowNormGradients<T> grads, int64_t begin,
                                         int64_t end, T* sums) {
  const Workspace<T> weighted({norm.width});
  const ColumnSlots<T> slots{weighted.data(), sums, sums != nullptr ? sums + norm.width : nullptr};
  for (int64_t row = begin; row < end; ++row) differentiate_rows(norm, grads, norm.row(row), row, slots);
}

template <class T>
HWY_FLATTEN void differentiate_short_rows(const RowNorm<T> norm, const RowNormGradients<T> grads, int64_t begin,
                                          int64_t end, T* sums) {
  using Pack = simd::Pack<T>;
  alignas(64) std::array<T, 3 * TransposedRows<T>::max_length * Pack::lanes> memory;
  const int64_t size = norm.width * Pack::lanes;
  std::fill_n(memory.data(), 2 * size, 0);
  const ColumnSlots<T> slots{&memory[2 * size], sums != nullptr ? memory.data() : nullptr, &memory[size]};
  for (int64_t row = begin; row < end; row += TransposedRows<T>::max_rows) {
    const auto transposed_rows = [&](const T* array) {
      return TransposedRows<T>(array + row * norm.width, std::min(TransposedRows<T>::max_rows, end - row), norm.width);
    };
    TransposedRows<T> x = transposed_rows(norm.x);
    TransposedRows<T> upstream = transposed_rows(grads.upstream);
    const auto run = [&](TransposedRows<T>& of_x) {
      RowNorm<T> transposed = norm;
      transposed.x = x.data();
      const RowNormGradients<T> transposed_grads{upstream.data(), grads.moments,
                                                 grads.x != nullptr ? of_x.data() : nullptr, grads.adds_to_x};
      x.for_each_column_pack([&](ColumnPack<T> columns) {
        differentiate_rows(transposed, transposed_grads, columns, row + columns.first, slots);
      });
      if (grads.x != nullptr) of_x.transpose_back(grads.x + row * norm.width);
    };
    if (grads.adds_to_x) {
      TransposedRows<T> so_far = transposed_rows(grads.x);
      run(so_far);
    } else {
      run(upstream);
    }
  }
  for (int64_t i = 0; sums != nullptr && i < 2 * norm.width; ++i) {
    sums[i] += sum_of_lanes(Pack::load(&memory[i * Pack::lanes]));
  }
}

}  // namespace backplane::kernels
