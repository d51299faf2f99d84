// Reading and adding through a tensor of positions: the kernels of all the indexing operators.
#pragma once

#include "shape/layout.hpp"

namespace backplane::kernels {

/// Pairs each element of `shape` with one of a table: element i with the one at offset
/// dot(i, table_strides) + positions[dot(i, position_strides)] * position_scale. Whoever makes one checks the
/// positions.
struct Lookup {
  Shape shape;
  Shape table_strides;
  Tensor positions;
  Shape position_strides;
  int64_t position_scale = 1;
};

/// The paired elements, in a new dense tensor.
Tensor look_up(const Tensor& table, const Lookup& lookup);

/// Adds `terms`, which have the lookup's shape, to the paired elements of a table whose strides do not overlap.
/// Repeats add in order.
void add_at(const Tensor& table, const Lookup& lookup, const Tensor& terms);

/// As add_at, but overwrites. Of repeats, the last stays.
void put_at(const Tensor& table, const Lookup& lookup, const Tensor& values);

/// As add_at, but keeps the larger or the smaller of each pair, or a NaN.
void keep_extremes_at(const Tensor& table, const Lookup& lookup, const Tensor& values, bool largest);

/// The adjoint of put_at: moves the paired elements into a new dense tensor, and leaves zeros. Of repeats, the last
/// gets the element and the others get 0.
Tensor take_at(const Tensor& table, const Lookup& lookup);

}  // namespace backplane::kernels
