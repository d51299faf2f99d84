// The innermost loop of a matrix product: a tile of the result stays in registers while its sums grow.
#pragma once

#include <backplane/kernels/pack.hpp>

#include "kernels/gemm/product.hpp"

namespace backplane::kernels {

/// The largest tile, which leaves registers for a row of b and an element of a.
inline constexpr bool has_32_registers = HWY_ARCH_ARM_A64 || simd::Pack<float>::lanes >= 16;
inline constexpr int tile_rows = has_32_registers ? 8 : 6;
inline constexpr int tile_packs = has_32_registers ? 3 : 2;

/// Which of a matrix's strides is 1.
enum class Dense : bool { rows, columns };

/// c = alpha sums + beta addend.
template <class T, std::size_t Packs, std::size_t Rows>
HWY_INLINE void store_tile(const Product<T>& p, const std::array<std::array<simd::Pack<T>, Packs>, Rows>& sums) {
  using Pack = simd::Pack<T>;
  const auto store = [&](int64_t rows, int64_t last, const auto& with_addend) __attribute__((always_inline)) {
    const Pack alpha = p.alpha;
    const int64_t pitch = p.c.row_stride;
    T* const c = p.c.data;
#pragma GCC unroll 8
    for (int64_t i = 0; i < int64_t{Rows}; ++i) {
      if (i >= rows) break;
#pragma GCC unroll 4
      for (int64_t j = 0; j < int64_t{Packs}; ++j) {
        const int64_t width = j == Packs - 1 ? last : Pack::lanes;
        with_addend(alpha * sums[i][j], i, j * Pack::lanes, width).store(c + i * pitch + j * Pack::lanes, width);
      }
    }
  };
  const MatrixView<const T> addend = p.addend;
  const Pack beta = p.beta;
  const auto alone = [](Pack sum, int64_t /*row*/, int64_t /*column*/, int64_t /*width*/) { return sum; };
  const auto with_dense = [&](Pack sum, int64_t row, int64_t column, int64_t width) __attribute__((always_inline)) {
    return mul_add(beta, Pack::load(addend.data + row * addend.row_stride + column, width, 0), sum);
  };
  const auto with_repeated = [&](Pack sum, int64_t row, int64_t /*column*/, int64_t /*width*/) {
    return mul_add(beta, Pack(addend.data[row * addend.row_stride]), sum);
  };
  const int64_t last = p.c.columns - int64_t{Packs - 1} * Pack::lanes;
  if (p.beta == 0) return store(p.c.rows, last, alone);
  if (addend.column_stride == 0) return store(p.c.rows, last, with_repeated);
  store(p.c.rows, last, with_dense);
}

/// The terms that a tile adds between two prefetches.
inline constexpr int64_t terms_per_prefetch = 16;

/// Computes p, which has at most `Rows` rows and ends in the last of `Packs` packs. The rows of b are dense and can be
/// read to the end of that pack; if a has dense columns, they can be read for all `Rows`.
/// Meanwhile it prefetches the p.depth() elements at `to_prefetch` into the second-level cache.
template <int Rows, int Packs, Dense LayoutOfA, class T>
HWY_NOINLINE void multiply_tile(const Product<T>& p, const T* to_prefetch) {
  using Pack = simd::Pack<T>;
  constexpr int64_t lanes = Pack::lanes;
  // Missing rows repeat the last one, and are not stored.
  std::array<const T*, Rows> a;
  std::array<std::array<Pack, Packs>, Rows> sums;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    a[i] = p.a.data + std::min<int64_t>(i, p.c.rows - 1) * p.a.row_stride;
#pragma GCC unroll 4
    for (int j = 0; j < Packs; ++j) sums[i][j] = 0;
  }

  const int64_t depth = p.depth();
  const int64_t a_step = p.a.column_stride;
  const int64_t b_step = p.b.row_stride;
  const T* column = p.a.data;
  const T* b = p.b.data;
  const auto add_term = [&](int64_t k) __attribute__((always_inline)) {
    std::array<Pack, Packs> terms;
#pragma GCC unroll 4
    for (int j = 0; j < Packs; ++j) {
      terms[j] = Pack::load(b + j * lanes);
      if (j * sizeof(Pack) % 64 == 0) __builtin_prefetch(b + 8 * b_step + j * lanes);
    }
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Pack weight = LayoutOfA == Dense::rows ? a[i][k] : column[i];
#pragma GCC unroll 4
      for (int j = 0; j < Packs; ++j) sums[i][j] = mul_add(weight, terms[j], sums[i][j]);
    }
    b += b_step;
    column += a_step;
  };
  // Short sums leave no time to prefetch their own part of c, so they prefetch a later one.
  if (depth < Rows * terms_per_prefetch / 2) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < Packs; ++j) __builtin_prefetch(p.c.data + i * p.c.row_stride + (Packs + j) * lanes);
    }
  }
  int64_t k = 0;
  for (int64_t row = 0; k + terms_per_prefetch <= depth; k += terms_per_prefetch, ++row) {
    // A few requests at a time leave the cache free to serve b.
    if (row < Rows) {
#pragma GCC unroll 4
      for (int j = 0; j < Packs; ++j) __builtin_prefetch(p.c.data + row * p.c.row_stride + j * lanes);
    }
    __builtin_prefetch(to_prefetch + k, 0, 2);
#pragma GCC unroll 4
    for (int64_t i = 0; i < terms_per_prefetch; ++i) add_term(k + i);
  }
  for (; k < depth; ++k) add_term(k);
  store_tile(p, sums);
}

}  // namespace backplane::kernels
