// Tensors laid out as Fortran and LAPACK want them. They keep their shape, and the first index runs fastest.
#pragma once

#include <backplane/create.hpp>

namespace backplane {

/// The elements are not initialised.
inline Tensor column_major_empty(Dims shape, DType dtype = float32) {
  const Tensor memory = empty(shape, dtype);
  Shape strides;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) strides.push_back(shape.first(dim).product());
  return memory.as_strided(shape, strides);
}

inline Tensor column_major_zeros(Dims shape, DType dtype = float32) {
  Tensor result = column_major_empty(shape, dtype);
  result.copy_from(scalar(0, dtype));
  return result;
}

/// Always a copy, so a routine may overwrite it. It has no gradient: it is for a forward or a backward.
inline Tensor column_major_copy(const Tensor& source) {
  Tensor result = column_major_empty(source.shape(), source.dtype());
  result.copy_from(source);
  return result;
}

}  // namespace backplane
