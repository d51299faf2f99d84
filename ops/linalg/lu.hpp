// LU factorisation with row pivoting, behind solve, inv and the determinants.
#pragma once

#include "linalg/lapack.hpp"
#include "linalg/stack.hpp"
#include "linalg/triangular.hpp"

namespace backplane::linalg {

/// One matrix a = p^T l u, where l has ones on its diagonal and shares `factors` with u.
template <class T>
struct Lu {
  MatrixView<T> factors;
  int64_t* pivots;

  /// False if `a` holds NaN or infinity, which the factors then pass on.
  bool factorise(MatrixView<const T> a) const {
    copy_matrix(factors, a);
    const bool is_finite = is_finite_dense(factors);
    if (is_finite) Lapack<T>::lu(factors, pivots);
    // OpenBLAS may drop a NaN. Below a subnormal pivot it overflows or leaves the column unscaled, by its version.
    if (!is_finite_dense(factors) || has_subnormal_pivot()) factorise_by_division(a);
    return is_finite;
  }
  bool is_singular() const { return has_zero_on_diagonal(factors); }
  /// The determinant of p.
  int pivot_sign() const {
    int sign = 1;
    for (int64_t i = 0; i < factors.rows; ++i) sign = pivots[i] == i ? sign : -sign;
    return sign;
  }

  /// b = a^-1 b. In this and the next two, `b` has dense rows.
  void solve(MatrixView<T> b) const {
    for (int64_t i = 0; i < b.rows; ++i) swap_with_pivot(b, i);
    substitute(factors.as_const(), Triangle::lower, Diagonal::ones, b);
    substitute(factors.as_const(), Triangle::upper, Diagonal::stored, b);
  }
  /// b = a^-T b.
  void solve_transposed(MatrixView<T> b) const {
    substitute(factors.as_const().transposed(), Triangle::lower, Diagonal::stored, b);
    finish_transposed_solve(b);
  }
  /// b = p^T l^-T b.
  void finish_transposed_solve(MatrixView<T> b) const {
    substitute(factors.as_const().transposed(), Triangle::upper, Diagonal::ones, b);
    for (int64_t i = b.rows - 1; i >= 0; --i) swap_with_pivot(b, i);
  }

 private:
  bool has_subnormal_pivot() const {
    for (int64_t i = 0; i < factors.rows; ++i) {
      if (std::fpclassify(entry(factors, i, i)) == FP_SUBNORMAL) return true;
    }
    return false;
  }

  void factorise_by_division(MatrixView<const T> a) const {
    copy_matrix(factors, a);
    const int64_t size = factors.rows;
    for (int64_t k = 0; k < size; ++k) {
      T* const column = &entry(factors, 0, k);
      // NaN counts as the largest, or a zero above it would be mistaken for a singular column.
      const auto is_smaller = [](T x, T y) { return std::isnan(y) ? !std::isnan(x) : std::abs(x) < std::abs(y); };
      pivots[k] = std::max_element(column + k, column + size, is_smaller) - column;
      for (int64_t j = 0; j < size; ++j) std::swap(entry(factors, k, j), entry(factors, pivots[k], j));
      if (column[k] != 0) {
        for (int64_t i = k + 1; i < size; ++i) column[i] /= column[k];
      }
      for (int64_t j = k + 1; j < size; ++j) {
        for (int64_t i = k + 1; i < size; ++i) entry(factors, i, j) -= column[i] * entry(factors, k, j);
      }
    }
  }

  void swap_with_pivot(MatrixView<T> b, int64_t i) const {
    if (pivots[i] != i) std::swap_ranges(&entry(b, i, 0), &entry(b, i, 0) + b.columns, &entry(b, pivots[i], 0));
  }
};

/// Room for the factorisations of a stack.
struct LuStack {
  /// Each matrix is stored by columns.
  Tensor factors;
  Tensor pivots;

  static LuStack like(const Stack& a) {
    return {empty_stack(a.batch, {a.rows, a.rows}, a.dtype), empty_stack(a.batch, {a.rows}, int64)};
  }

  template <class T>
  Lu<T> at(int64_t item, Dims whole_batch) const {
    return {Stack(factors).at<T>(item, whole_batch).transposed(),
            Stack(pivots, {.rows = false}).at<int64_t>(item, whole_batch).data};
  }

  /// Factorises one item of `a`.
  template <class T>
  Lu<T> factorise(const Stack& a, int64_t item) const {
    const Lu<T> lu = at<T>(item, a.batch);
    lu.factorise(a.at<const T>(item));
    return lu;
  }
  /// The same, but refuses one that has no inverse.
  template <class T>
  Lu<T> factorise_invertible(const Stack& a, int64_t item) const {
    const Lu<T> lu = factorise<T>(a, item);
    if (lu.is_singular()) a.fail_at(item, "is singular");
    return lu;
  }
};

}  // namespace backplane::linalg
