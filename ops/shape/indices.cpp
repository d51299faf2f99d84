#include "shape/indices.hpp"

#include <backplane/strided.hpp>
#include <functional>

#include "shape/subscript.hpp"

namespace backplane::kernels {
namespace {

/// The table's offsets for an int64 index of `dim`.
Tensor offsets_of_positions(const Tensor& table, int64_t dim, const Tensor& index) {
  const Tensor dense = index.contiguous();
  const auto* positions = dense.data<int64_t>();
  const int64_t size = table.shape()[dim];
  const int64_t stride = table.strides()[dim];
  Tensor result = empty_like(index);
  auto* offsets = result.mutable_data<int64_t>();
  for (int64_t i = 0, count = index.numel(); i < count; ++i)
    offsets[i] = normalize_index(positions[i], dim, size) * stride;
  return result;
}

/// The table's offsets where a mask of the dims from `dim` on is true, as a vector.
Tensor offsets_of_mask(const Tensor& table, int64_t dim, const Tensor& mask) {
  const Dims covered = table.shape().from(dim).first(mask.rank());
  require(mask.shape() == covered, "a mask from dim ", dim, " of x must be ", covered, ", but is ", mask.shape());
  const Tensor dense = mask.contiguous();
  const auto* next = static_cast<const uint8_t*>(dense.raw_data());
  const int64_t length = mask.numel();
  int64_t count = 0;
#pragma omp simd reduction(+ : count)
  for (int64_t i = 0; i < length; ++i) count += next[i];

  // One extra element lets the loop write every offset and keep only some, without a branch to mispredict.
  const Tensor result = empty({count + 1}, int64);
  auto* out = result.mutable_data<int64_t>();
  const StridedRuns<1> runs(covered, {table.strides().from(dim).first(mask.rank())});
  const int64_t step = runs.steps()[0];
  runs.for_each(0, length, [&](const StridedRuns<1>::Offsets& at, int64_t run) {
    for (int64_t i = 0, offset = at[0]; i < run; ++i, offset += step) {
      *out = offset;
      out += *next++;
    }
  });
  return result.as_strided({count}, {1});
}

Tensor sum_of_offsets(const Tensor& a, const Tensor& b) {
  if (!a.defined()) return b;
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  Tensor sum = a.shape() == shape ? a : a.broadcast_to(shape).clone();
  sum.add_from(b);
  return sum;
}

bool picks_nothing(const Tensor& index) {
  if (index.dtype() != boolean) return index.numel() == 0;
  const Tensor dense = index.contiguous();
  return std::ranges::none_of(std::span(dense.data<bool>(), dense.numel()), std::identity());
}

}  // namespace

Lookup lookup_of_indices(const Tensor& table, TensorList indices, int64_t destination) {
  int64_t covered = 0;
  for (const Tensor& index : indices) covered += dims_covered(index);
  require(covered <= table.rank(), "the indices cover ", covered, " dims, but x is ", table.shape());

  // Indices that broadcast to nothing pick nothing, so none of them is out of range.
  const bool unused = indices.size() > 1 && std::ranges::any_of(indices, picks_nothing);
  Tensor offsets = indices.empty() ? scalar(0) : Tensor();
  int64_t dim = 0;
  for (const Tensor& index : indices) {
    offsets = sum_of_offsets(offsets, index.dtype() == boolean     ? offsets_of_mask(table, dim, index)
                                      : unused && index.rank() > 0 ? zeros(index.shape(), int64)
                                                                   : offsets_of_positions(table, dim, index));
    dim += dims_covered(index);
  }

  Lookup lookup{offsets.shape(), Shape::filled(offsets.rank(), 0), offsets, offsets.strides()};
  lookup.shape.append(table.shape().from(covered));
  lookup.table_strides.append(table.strides().from(covered));
  lookup.position_strides.append(Shape::filled(table.rank() - covered, 0));
  for (Shape* dims : {&lookup.shape, &lookup.table_strides, &lookup.position_strides}) {
    int64_t* const picked_end = dims->begin() + offsets.rank();
    std::rotate(dims->begin(), picked_end, picked_end + destination);
  }
  return lookup;
}

}  // namespace backplane::kernels
