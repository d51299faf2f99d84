#include "shape/lookup.hpp"

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
#include <cmath>
#include <cstring>

namespace backplane::kernels {
namespace {

// The layouts that are walked together: that of the result or the terms, the table's, and the positions'.
using LookupRuns = StridedRuns<3>;

/// Elements are only moved, so dtypes of one size share this.
template <std::size_t Size>
void read_runs(void* result, const void* table, const Lookup& lookup, const LookupRuns& runs) {
  using Item = std::array<std::byte, Size>;
  const auto* positions = lookup.positions.data<int64_t>();
  parallel_for(runs.count(), default_grain, [&](int64_t begin, int64_t end) {
    const int64_t scale = lookup.position_scale;
    const int64_t table_step = runs.steps()[1];
    const int64_t position_step = runs.steps()[2];
    runs.for_each(begin, end, [=](const LookupRuns::Offsets& at, int64_t count) {
      Item* out = static_cast<Item*>(result) + at[0];
      const Item* in = static_cast<const Item*>(table) + at[1];
      const int64_t* position = positions + at[2];
      if (position_step == 0 && table_step == 1 && count >= 8) {
        std::memcpy(out, in + *position * scale, static_cast<std::size_t>(count) * Size);
      } else {
        for (int64_t i = 0; i < count; ++i) out[i] = in[i * table_step + position[i * position_step] * scale];
      }
    });
  });
}

template <class T>
void add_runs(T* table, const T* terms, const int64_t* positions, int64_t scale, const LookupRuns& runs) {
  const int64_t term_step = runs.steps()[0];
  const int64_t table_step = runs.steps()[1];
  const int64_t position_step = runs.steps()[2];
  runs.for_each(0, runs.count(), [=](const LookupRuns::Offsets& at, int64_t count) {
    const T* in = terms + at[0];
    const int64_t* position = positions + at[2];
    if (position_step == 0 && table_step == 1 && term_step == 1) {
      T* row = table + at[1] + *position * scale;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) row[i] = static_cast<T>(row[i] + in[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        T& sum = table[at[1] + i * table_step + position[i * position_step] * scale];
        sum = static_cast<T>(sum + in[i * term_step]);
      }
    }
  });
}

/// A dim that can be split among threads, or -1. The positions do not index it, so no two threads add to one element.
int64_t dim_to_split(const Lookup& lookup) {
  int64_t best = -1;
  for (int64_t dim = 0; dim < lookup.shape.rank(); ++dim) {
    if (lookup.table_strides[dim] == 0) continue;
    if (best < 0 || (lookup.shape[best] < threads() && lookup.shape[dim] > lookup.shape[best])) best = dim;
  }
  return best;
}

/// Calls visit(runs, offsets) for blocks that share no element of the table, on several threads if there are many.
/// `strides` are those of the tensor that has the lookup's shape.
template <class Visit>
void for_each_block(const Lookup& lookup, Dims strides, const Visit& visit) {
  const auto visit_block = [&](Dims shape, const LookupRuns::Offsets& at) {
    visit(LookupRuns(shape, {strides, lookup.table_strides, lookup.position_strides}), at);
  };
  const int64_t dim = dim_to_split(lookup);
  if (dim < 0) return visit_block(lookup.shape, {});

  // With narrower parts of the table, threads would write to the same cache lines.
  constexpr int64_t min_elements_per_thread = 64;
  const int64_t grain = std::max(grain_for(lookup.shape.product() / lookup.shape[dim]),
                                 min_elements_per_thread / std::abs(lookup.table_strides[dim]));
  parallel_for(lookup.shape[dim], grain, [&](int64_t begin, int64_t end) {
    Shape part = lookup.shape;
    part[dim] = end - begin;
    visit_block(part, {begin * strides[dim], begin * lookup.table_strides[dim], begin * lookup.position_strides[dim]});
  });
}

/// Calls visit(value, its element of the table). Values with one element come in row-major order.
template <class Value, class T, class Visit>
void for_each_pair(Value* values, Dims strides, T* table, const Lookup& lookup, int64_t first_position, Visit visit) {
  const int64_t* positions = lookup.positions.data<int64_t>() + first_position;
  for_each_block(lookup, strides, [&](const LookupRuns& runs, const LookupRuns::Offsets& block) {
    const LookupRuns::Offsets steps = runs.steps();
    const int64_t scale = lookup.position_scale;
    runs.for_each(0, runs.count(), [&](const LookupRuns::Offsets& at, int64_t count) {
      Value* value = values + block[0] + at[0];
      const int64_t first = block[1] + at[1];
      const int64_t* position = positions + block[2] + at[2];
      for (int64_t i = 0; i < count; ++i)
        visit(value[i * steps[0]], table[first + i * steps[1] + position[i * steps[2]] * scale]);
    });
  });
}

}  // namespace

Tensor look_up(const Tensor& table, const Lookup& lookup) {
  Tensor result = empty(lookup.shape, table.dtype());
  if (result.numel() == 0) return result;
  const LookupRuns runs(lookup.shape, {result.strides(), lookup.table_strides, lookup.position_strides});
  const auto read = dispatch_any(table.dtype(), []<class T> { return &read_runs<sizeof(T)>; });
  read(result.raw_mutable_data(), table.raw_data(), lookup, runs);
  return result;
}

void add_at(const Tensor& table, const Lookup& lookup, const Tensor& terms) {
  if (terms.numel() == 0) return;
  void* sums = table.raw_mutable_data();
  for_each_block(lookup, terms.strides(), [&](const LookupRuns& runs, const LookupRuns::Offsets& at) {
    dispatch_any(table.dtype(), [&]<class T> {
      add_runs(static_cast<T*>(sums) + at[1], terms.data<T>() + at[0], lookup.positions.data<int64_t>() + at[2],
               lookup.position_scale, runs);
    });
  });
}

void put_at(const Tensor& table, const Lookup& lookup, const Tensor& values) {
  if (values.numel() == 0) return;
  dispatch_any(table.dtype(), [&]<class T> {
    for_each_pair(values.data<T>(), values.strides(), table.mutable_data<T>(), lookup, 0,
                  [](const T& value, T& element) { element = value; });
  });
}

void keep_extremes_at(const Tensor& table, const Lookup& lookup, const Tensor& values, bool largest) {
  if (values.numel() == 0) return;
  dispatch(table.dtype(), [&]<class T> {
    const auto keep = [largest](T value, T& element) {
      // These keep a NaN that is their first argument.
      element = largest ? std::max(element, value) : std::min(element, value);
      if constexpr (std::is_floating_point_v<T>) {
        if (std::isnan(value)) [[unlikely]]
          element = value;
      }
    };
    for_each_pair(values.data<T>(), values.strides(), table.mutable_data<T>(), lookup, 0, keep);
  });
}

Tensor take_at(const Tensor& table, const Lookup& lookup) {
  Tensor taken = empty(lookup.shape, table.dtype());
  if (taken.numel() == 0) return taken;
  // With every dim reversed, the last of repeats comes first.
  Lookup reversed = lookup;
  Shape strides = taken.strides();
  const auto reverse = [&](Shape& steps) {
    int64_t last = 0;
    for (int64_t dim = 0; dim < steps.rank(); ++dim)
      last += (lookup.shape[dim] - 1) * std::exchange(steps[dim], -steps[dim]);
    return last;
  };
  const LookupRuns::Offsets last{reverse(strides), reverse(reversed.table_strides), reverse(reversed.position_strides)};
  dispatch_differentiable(table.dtype(), [&]<class T> {
    for_each_pair(taken.mutable_data<T>() + last[0], strides, table.mutable_data<T>() + last[1], reversed, last[2],
                  [](T& value, T& element) { value = std::exchange(element, T{}); });
  });
  return taken;
}

}  // namespace backplane::kernels
