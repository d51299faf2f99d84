#include "shape/lookup.hpp"

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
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

}  // namespace

Tensor look_up(const Tensor& table, const Lookup& lookup) {
  Tensor result = empty(lookup.shape, table.dtype());
  if (result.numel() == 0) return result;
  const LookupRuns runs(lookup.shape, {result.strides(), lookup.table_strides, lookup.position_strides});
  const auto read = dispatch(table.dtype(), []<class T> { return &read_runs<sizeof(T)>; });
  read(result.raw_mutable_data(), table.raw_data(), lookup, runs);
  return result;
}

void add_at(const Tensor& table, const Lookup& lookup, const Tensor& terms) {
  if (terms.numel() == 0) return;
  void* sums = table.raw_mutable_data();
  const auto add_block = [&](Dims shape, const LookupRuns::Offsets& at) {
    const LookupRuns runs(shape, {terms.strides(), lookup.table_strides, lookup.position_strides});
    dispatch(table.dtype(), [&]<class T> {
      add_runs(static_cast<T*>(sums) + at[1], terms.data<T>() + at[0], lookup.positions.data<int64_t>() + at[2],
               lookup.position_scale, runs);
    });
  };
  const int64_t dim = dim_to_split(lookup);
  if (dim < 0) return add_block(lookup.shape, {});

  // With narrower parts of the table, threads would write to the same cache lines.
  constexpr int64_t min_elements_per_thread = 64;
  const int64_t grain =
      std::max(grain_for(terms.numel() / lookup.shape[dim]), min_elements_per_thread / lookup.table_strides[dim]);
  parallel_for(lookup.shape[dim], grain, [&](int64_t begin, int64_t end) {
    Shape part = lookup.shape;
    part[dim] = end - begin;
    add_block(part,
              {begin * terms.strides()[dim], begin * lookup.table_strides[dim], begin * lookup.position_strides[dim]});
  });
}

}  // namespace backplane::kernels
