#include "linalg/triangular.hpp"

#include <backplane/create.hpp>
#include <backplane/kernels/pack.hpp>
#include <backplane/parallel.hpp>

#include "kernels/round_up.hpp"

namespace backplane::linalg {
namespace {

constexpr int64_t max_rows_without_gemm = 16;

/// Solves for a strip of `b` that is `Packs` packs wide, of which the last holds `last` elements.
template <int Packs, class T>
HWY_INLINE void substitute_in_strip(MatrixView<const T> a, Diagonal diagonal, T* b, int64_t row_stride, int64_t last) {
  using Pack = simd::Pack<T>;
  const auto width = [&](int pack) { return pack == Packs - 1 ? last : Pack::lanes; };
  const auto load = [&](int64_t row, int pack) {
    return Pack::load(b + row * row_stride + pack * Pack::lanes, width(pack), 0);
  };
  for (int64_t i = 0; i < a.rows; ++i) {
    std::array<Pack, Packs> rest;
#pragma GCC unroll 4
    for (int s = 0; s < Packs; ++s) rest[s] = load(i, s);
    for (int64_t k = 0; k < i; ++k) {
      const Pack weight = -entry(a, i, k);
#pragma GCC unroll 4
      for (int s = 0; s < Packs; ++s) rest[s] = mul_add(weight, load(k, s), rest[s]);
    }
#pragma GCC unroll 4
    for (int s = 0; s < Packs; ++s) {
      (diagonal == Diagonal::ones ? rest[s] : rest[s] / entry(a, i, i))
          .store(b + i * row_stride + s * Pack::lanes, width(s));
    }
  }
}

template <class T>
void substitute_in_column(MatrixView<const T> a, Diagonal diagonal, MatrixView<T> b) {
  for (int64_t i = 0; i < a.rows; ++i) {
    T rest = entry(b, i, 0);
    for (int64_t k = 0; k < i; ++k) rest -= entry(a, i, k) * entry(b, k, 0);
    entry(b, i, 0) = diagonal == Diagonal::ones ? rest : rest / entry(a, i, i);
  }
}

template <class T>
void substitute_directly(MatrixView<const T> a, Triangle triangle, Diagonal diagonal, MatrixView<T> b) {
  if (triangle == Triangle::upper) {
    // Read backwards, an upper triangle is a lower one.
    a = {&entry(a, a.rows - 1, a.rows - 1), a.rows, a.rows, -a.row_stride, -a.column_stride};
    b = {&entry(b, b.rows - 1, 0), b.rows, b.columns, -b.row_stride, 1};
  }
  constexpr int64_t lanes = simd::Pack<T>::lanes;
  int64_t j = 0;
  for (; j + 4 * lanes <= b.columns; j += 4 * lanes)
    substitute_in_strip<4>(a, diagonal, b.data + j, b.row_stride, lanes);
  for (; j + 4 <= b.columns; j += lanes) substitute_in_strip<1>(a, diagonal, b.data + j, b.row_stride, b.columns - j);
  for (; j < b.columns; ++j) substitute_in_column(a, diagonal, b.block(0, j, b.rows, 1));
}

/// Solves for one half of the rows, subtracts their contribution from the other half with one product, and solves for
/// that.
template <class T>
void substitute_by_halves(MatrixView<const T> a, Triangle triangle, Diagonal diagonal, MatrixView<T> b) {
  if (a.rows <= max_rows_without_gemm) return substitute_directly(a, triangle, diagonal, b);
  struct Rows {
    int64_t begin;
    int64_t count;
  };
  const int64_t middle = (a.rows / max_rows_without_gemm + 1) / 2 * max_rows_without_gemm;
  Rows first{0, middle};
  Rows second{middle, a.rows - middle};
  if (triangle == Triangle::upper) std::swap(first, second);
  const auto of_a = [&](Rows rows, Rows columns) {
    return a.block(rows.begin, columns.begin, rows.count, columns.count);
  };
  const auto of_b = [&](Rows rows) { return b.block(rows.begin, 0, rows.count, b.columns); };
  substitute_by_halves(of_a(first, first), triangle, diagonal, of_b(first));
  kernels::gemm(of_b(second), of_a(second, first), of_b(first).as_const(), T{-1}, T{1});
  substitute_by_halves(of_a(second, second), triangle, diagonal, of_b(second));
}

template <class T>
void substitute_on_one_thread(MatrixView<const T> a, Triangle triangle, Diagonal diagonal, MatrixView<T> b) {
  if (b.column_stride == 1) return substitute_by_halves(a, triangle, diagonal, b);
  // Narrow enough to stay in the cache between the two copies.
  constexpr int64_t strip = 96;
  const Tensor storage = empty({b.rows, std::min(strip, b.columns)}, dtype_of<T>);
  for (int64_t j = 0; j < b.columns; j += strip) {
    const MatrixView<T> part = b.block(0, j, b.rows, std::min(strip, b.columns - j));
    const MatrixView<T> dense = kernels::row_major(storage.mutable_data<T>(), part.rows, part.columns);
    copy_matrix(dense, part.as_const());
    substitute_by_halves(a, triangle, diagonal, dense);
    copy_matrix(part, dense.as_const());
  }
}

}  // namespace

template <class T>
void substitute(MatrixView<const T> a, Triangle triangle, Diagonal diagonal, MatrixView<T> b) {
  if (b.rows == 0) return;
  // Threads take whole groups of columns, so that they do not share cache lines.
  constexpr int64_t group = 32;
  if (b.columns <= group) return substitute_on_one_thread(a, triangle, diagonal, b);
  parallel_for(kernels::divide_up(b.columns, group), grain_for(a.rows * a.rows * group / 16),
               [&](int64_t begin, int64_t end) {
                 const int64_t width = std::min(end * group, b.columns) - begin * group;
                 substitute_on_one_thread(a, triangle, diagonal, b.block(0, begin * group, b.rows, width));
               });
}

template void substitute(MatrixView<const float>, Triangle, Diagonal, MatrixView<float>);
template void substitute(MatrixView<const double>, Triangle, Diagonal, MatrixView<double>);

}  // namespace backplane::linalg
