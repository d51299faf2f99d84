#include "linalg/lapack.hpp"

// The wrapper library would load ARPACK and SuperLU into every host.
#define ARMA_DONT_USE_WRAPPER
#define ARMA_DONT_USE_ARPACK
#define ARMA_DONT_USE_SUPERLU
#define ARMA_DONT_USE_HDF5
#define ARMA_DONT_USE_OPENMP
#define ARMA_WARN_LEVEL 0
#include <cblas.h>

#include <armadillo>
#include <backplane/error.hpp>
#include <climits>

namespace backplane::linalg {
namespace {

/// LAPACK prints, or even exits, when given a size that has overflowed.
int lapack_size(int64_t size) {
  require(size <= INT_MAX, "a size of ", size, " is beyond LAPACK's 32-bit integers");
  return static_cast<int>(size);
}

template <class T>
MatrixView<T> view_of(arma::Mat<T>& matrix) {
  const auto rows = static_cast<int64_t>(matrix.n_rows);
  return {matrix.memptr(), rows, static_cast<int64_t>(matrix.n_cols), 1, rows};
}

template <class T>
arma::Mat<T> work_matrix_for(MatrixView<const T> a) {
  const auto side = static_cast<double>(std::min(a.rows, a.columns));
  const double workspace = static_cast<double>(a.rows) * static_cast<double>(a.columns) + 8 * side * side;
  require(workspace <= INT_MAX, "a matrix of ", a.rows, " by ", a.columns, " is beyond LAPACK's 32-bit integers");
  return arma::Mat<T>(static_cast<arma::uword>(a.rows), static_cast<arma::uword>(a.columns), arma::fill::none);
}

/// Runs an Armadillo decomposition, which returns whether it converged, on a column-major copy.
template <class T, class Decompose>
Outcome decompose_copy(MatrixView<const T> a, bool symmetrise, const Decompose& decompose) {
  arma::Mat<T> copy = work_matrix_for(a);
  if (symmetrise) {
    copy_symmetric_part(view_of(copy), a);
    mirror_lower(view_of(copy));
  } else {
    copy_matrix(view_of(copy), a);
  }
  if (!is_finite_dense(view_of(copy))) return Outcome::not_finite;
  return decompose(copy) ? Outcome::done : Outcome::no_convergence;
}

template <class T>
void copy_out(MatrixView<T> to, arma::Mat<T>& from) {
  copy_matrix(to, view_of(from).as_const());
}

}  // namespace

template <class T>
void Lapack<T>::lu(Output a, int64_t* pivots) {
  int size = lapack_size(a.rows);
  int info = 0;
  arma::Col<int> from_one(static_cast<arma::uword>(size), arma::fill::none);
  arma::lapack::getrf(&size, &size, a.data, &size, from_one.memptr(), &info);
  std::transform(from_one.begin(), from_one.end(), pivots, [](int row) { return row - 1; });
}

template <class T>
int64_t Lapack<T>::cholesky(Output a) {
  int size = lapack_size(a.rows);
  int info = 0;
  // LAPACK reads by columns, so it sees the transpose.
  char triangle = 'U';
  arma::lapack::potrf(&triangle, &size, a.data, &size, &info);
  // OpenBLAS overlooks a pivot that overflow has made NaN.
  for (int i = 0; i < size && info == 0; ++i) {
    if (std::isnan(entry(a, i, i))) info = i + 1;
  }
  return info;
}

template <class T>
void Lapack<T>::solve_triangular(Input a, Triangle triangle, Diagonal diagonal, Output b) {
  const bool by_rows = b.column_stride == 1 && b.row_stride >= b.columns;
  const auto in_blas_order = [&](auto matrix) { return by_rows ? matrix : matrix.transposed(); };
  const auto is_readable = [&](Input matrix) {
    const Input seen = in_blas_order(matrix);
    return seen.column_stride == 1 && seen.row_stride >= seen.columns && seen.row_stride <= INT_MAX;
  };
  arma::Mat<T> packed;
  if (!is_readable(a) && !is_readable(a.transposed())) {
    packed.set_size(static_cast<arma::uword>(a.rows), static_cast<arma::uword>(a.rows));
    copy_matrix(view_of(packed), a);
    a = view_of(packed).as_const();
  }
  const bool transposed = !is_readable(a);
  const Input stored = transposed ? a.transposed() : a;

  const auto call = [&](auto for_vector, auto for_matrix) {
    const auto order = by_rows ? CblasRowMajor : CblasColMajor;
    const auto half = (triangle == Triangle::lower) != transposed ? CblasLower : CblasUpper;
    const auto transpose = transposed ? CblasTrans : CblasNoTrans;
    const auto unit = diagonal == Diagonal::ones ? CblasUnit : CblasNonUnit;
    const int size = lapack_size(a.rows);
    const int a_stride = lapack_size(in_blas_order(stored).row_stride);
    if (b.columns == 1) {
      for_vector(order, half, transpose, unit, size, a.data, a_stride, b.data, lapack_size(b.row_stride));
    } else {
      for_matrix(order, CblasLeft, half, transpose, unit, size, lapack_size(b.columns), 1, a.data, a_stride, b.data,
                 lapack_size(in_blas_order(b).row_stride));
    }
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_strsv, cblas_strsm);
  } else {
    call(cblas_dtrsv, cblas_dtrsm);
  }
}

template <class T>
Outcome Lapack<T>::eigenvalues(Input a, Output values) {
  return decompose_copy(a, true, [&](const arma::Mat<T>& symmetric) {
    arma::Col<T> w;
    if (!arma::eig_sym(w, symmetric)) return false;
    copy_out(values, w);
    return true;
  });
}

template <class T>
Outcome Lapack<T>::eigenvectors(Input a, Output values, Output vectors) {
  return decompose_copy(a, true, [&](const arma::Mat<T>& symmetric) {
    arma::Col<T> w;
    arma::Mat<T> v;
    if (!arma::eig_sym(w, v, symmetric)) return false;
    copy_out(values, w);
    copy_out(vectors, v);
    return true;
  });
}

template <class T>
Outcome Lapack<T>::singular_values(Input a, Output values) {
  return decompose_copy(a, false, [&](const arma::Mat<T>& matrix) {
    arma::Col<T> s;
    if (!arma::svd(s, matrix)) return false;
    copy_out(values, s);
    return true;
  });
}

template <class T>
Outcome Lapack<T>::singular_vectors(Input a, Output u, Output values, Output vh) {
  return decompose_copy(a, false, [&](const arma::Mat<T>& matrix) {
    arma::Mat<T> left;
    arma::Col<T> s;
    arma::Mat<T> right;
    // Divide and conquer is the faster method, and QR iteration the surer one.
    const auto converges = [&](const char* method) { return arma::svd_econ(left, s, right, matrix, "both", method); };
    if (!converges("dc") && !converges("std")) return false;
    copy_out(u, left);
    copy_out(values, s);
    copy_out(vh.transposed(), right);
    return true;
  });
}

template <class T>
Outcome Lapack<T>::qr(Input a, Output q, Output r) {
  return decompose_copy(a, false, [&](const arma::Mat<T>& matrix) {
    arma::Mat<T> orthogonal;
    arma::Mat<T> triangular;
    if (!arma::qr_econ(orthogonal, triangular, matrix)) return false;
    copy_out(q, orthogonal);
    copy_out(r, triangular);
    return true;
  });
}

template struct Lapack<float>;
template struct Lapack<double>;

}  // namespace backplane::linalg
