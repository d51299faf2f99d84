// Complex products and solves as real ones, so that they share the real kernels. Multiplying by x + iy is the real
// matrix [[x, -y], [y, x]], and a complex matrix acts as the real one that is made of those blocks.
#pragma once

#include <backplane/ops.hpp>

namespace backplane::linalg {

/// The conjugate transposes.
inline Tensor adjoint(const Tensor& a) { return is_complex(a.dtype()) ? conj(a).T() : a.T(); }

/// [..., m, n] as real matrices [..., m, 2n], in which the parts of each element are neighbours in their row.
inline Tensor parts_in_rows(const Tensor& a) {
  Shape shape = a.shape();
  shape[shape.rank() - 1] *= 2;
  return reshape(view_as_real(a), shape);
}

/// The inverse of parts_in_rows.
inline Tensor from_parts_in_rows(const Tensor& parts) {
  Shape shape = parts.shape();
  shape[shape.rank() - 1] /= 2;
  shape.push_back(2);
  return view_as_complex(reshape(parts, shape));
}

/// The real matrices r, [..., 2k, 2n], for which parts_in_rows(a b) = parts_in_rows(a) r.
inline Tensor as_right_factor(const Tensor& b) {
  Shape shape = b.shape();
  shape[shape.rank() - 2] *= 2;
  return parts_in_rows(reshape(stack({b, make_complex(-imag(b), real(b))}, -2), shape));
}

/// It takes the same four real products for each complex one as the plain formula does.
inline Tensor complex_matmul(const Tensor& a, const Tensor& b) {
  // The right factor is copied at twice its size, so that had better be the smaller one.
  if (b.numel() > 4 * a.numel()) return complex_matmul(b.T(), a.T()).T().contiguous();
  return from_parts_in_rows(matmul(parts_in_rows(a), as_right_factor(b)));
}

}  // namespace backplane::linalg
