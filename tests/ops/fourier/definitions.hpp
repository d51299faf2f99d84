// What the tests of Fourier transforms share.
#pragma once

#include "support/expect.hpp"

/// Normal real and imaginary parts, the same on every run.
inline bp::Tensor complex_noise(bp::Dims shape, bp::DType dtype = bp::complex128) {
  bp::Generator generator(2);
  return bp::randn(shape, dtype, generator);
}

/// ‖got - want‖ / ‖want‖, in units of the precision of `got`. A transform's errors are spread over all its elements.
inline double relative_error_in_eps(const bp::Tensor& got, const bp::Tensor& want) {
  bp::require(got.shape() == want.shape(), "the shapes are ", got.shape(), " and ", want.shape());
  const auto norm = [](const bp::Tensor& x) { return bp::vector_norm(bp::view_as_real(x.to(bp::complex128))).item(); };
  const double eps = bp::real_dtype(got.dtype()) == bp::float32 ? 0x1p-23 : 0x1p-52;
  return norm(got.to(bp::complex128) - want) / norm(want) / eps;
}
