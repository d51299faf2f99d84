// `float` arguments that stand for an element of a tensor, which may be an int64 that no double holds.
#pragma once

#include <backplane/create.hpp>
#include <backplane/scalar.hpp>

namespace backplane::kernels {

inline bool fits_int64(const Scalar& value) {
  return value.is_integer() || (value.real() >= -0x1p63 && value.real() < 0x1p63);
}

/// A tensor of rank 0.
inline Tensor as_element(const Scalar& value, DType dtype) {
  return dtype == int64 && value.is_integer() ? scalar(value.integer()) : scalar(value.real(), dtype);
}

}  // namespace backplane::kernels
