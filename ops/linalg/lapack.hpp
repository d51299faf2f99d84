// Factorisations of one matrix. Only lapack.cpp includes Armadillo, which is slow to compile.
#pragma once

#include <complex>

#include "linalg/matrix.hpp"

namespace backplane::linalg {

enum class Outcome { done, bad_input, no_convergence };

/// For float and double, and matrices that are not empty.
template <class T>
struct Lapack {
  using Input = MatrixView<const T>;
  using Output = MatrixView<T>;

  /// Replaces a dense column-major `a` with l and u, where l u is `a` after swapping rows i and pivots[i] in turn.
  /// A singular matrix leaves a zero on the diagonal.
  static void lu(Output a, int64_t* pivots);
  /// Replaces the lower triangle of an `a` with dense rows by its factor. Returns 0, or the size of the first leading
  /// block that is not positive definite.
  static int64_t cholesky(Output a);

  // These take any strides. The values are columns.

  /// Of the symmetric part of `a`, ascending.
  static Outcome eigenvalues(Input a, Output values);
  static Outcome eigenvectors(Input a, Output values, Output vectors);
  /// Descending.
  static Outcome singular_values(Input a, Output values);
  static Outcome singular_vectors(Input a, Output u, Output values, Output vh);
  static Outcome qr(Input a, Output q, Output r);
};

/// Of a square `a` of double or std::complex<double>, in no particular order. `vectors` is dense and column-major, or
/// null if they are not wanted.
template <class T>
Outcome general_eigenproblem(MatrixView<const T> a, std::complex<double>* values, std::complex<double>* vectors);

/// Replaces a square `a` by its left singular vectors, and gives the descending values and the right vectors. Both
/// matrices are dense and column-major. Jacobi's method is slow, but keeps the digits of small values however the rows
/// are scaled.
Outcome singular_vectors_by_jacobi(MatrixView<double> a, double* values, MatrixView<double> right);

}  // namespace backplane::linalg
