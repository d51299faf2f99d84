// One matrix product, its parts, and the ways of computing one.
#pragma once

#include <algorithm>

#include "kernels/gemm.hpp"

namespace backplane::kernels {

/// c = alpha a b + beta addend. The addend has a column stride of 0 or 1, may be c, and is not read if beta is 0.
template <class T>
struct Product {
  MatrixView<T> c;
  MatrixView<const T> a;
  MatrixView<const T> b;
  MatrixView<const T> addend;
  T alpha;
  T beta;

  int64_t depth() const { return a.columns; }
  /// In multiply-adds.
  double work() const {
    return static_cast<double>(c.rows) * static_cast<double>(c.columns) * static_cast<double>(depth());
  }
  /// Whether setting up tiles would take longer than the arithmetic.
  bool is_tiny() const { return work() <= 2048; }
  /// Whether it costs little more than reading its operands and writing its result.
  bool has_vector() const { return c.rows == 1 || c.columns == 1 || depth() <= 1; }

  Product rows(int64_t begin, int64_t end) const {
    const auto cut = [&](auto matrix) { return matrix.block(begin, 0, end - begin, matrix.columns); };
    return {cut(c), cut(a), b, cut(addend), alpha, beta};
  }
  Product columns(int64_t begin, int64_t end) const {
    const auto cut = [&](auto matrix) { return matrix.block(0, begin, matrix.rows, end - begin); };
    return {cut(c), a, cut(b), cut(addend), alpha, beta};
  }
  /// The terms [begin, end) of every sum. All but the first ones are added to c.
  Product terms(int64_t begin, int64_t end) const {
    return {c,
            a.block(0, begin, c.rows, end - begin),
            b.block(begin, 0, end - begin, c.columns),
            begin == 0 ? addend : c.as_const(),
            alpha,
            begin == 0 ? beta : 1};
  }
  /// The same terms, without the addend, written to the dense matrix `sums` instead of c.
  Product terms_into(int64_t begin, int64_t end, T* sums) const {
    const Product part = terms(begin, end);
    return {row_major(sums, c.rows, c.columns), part.a, part.b, addend, alpha, 0};
  }
};

/// For loops that add to c itself.
template <class T>
[[gnu::noinline]] void copy_addend(const Product<T>& p) {
  for (int64_t i = 0; i < p.c.rows; ++i) {
    const T* from = p.addend.data + i * p.addend.row_stride;
    T* to = p.c.data + i * p.c.row_stride;
    if (p.addend.column_stride == 0) {
      std::fill_n(to, p.c.columns, *from);
    } else {
      std::copy_n(from, p.c.columns, to);
    }
  }
}

/// For a product that is tiny or has a vector in it: plain loops that read the operands in place.
template <class T>
void multiply_directly(const Product<T>& product);

/// Computes a product whose result has very few rows or columns, and returns whether this is one.
template <class T>
bool multiply_if_thin(const Product<T>& product);

/// For all others: tiles of the result in registers, from blocks of the operands in the caches.
template <class T>
void multiply_in_tiles(const Product<T>& product);

/// Offers the product to the plugins that override matmul, and returns whether one has computed it.
template <class T>
bool multiply_with_override(const Product<T>& product);

}  // namespace backplane::kernels
