// Products are split among the host's threads here. Each part goes to a loop of ours if it is tiny or has a vector in
// it, and otherwise to BLAS on one thread.
#include "kernels/gemm.hpp"

#include <cblas.h>

#include <backplane/create.hpp>
#include <backplane/parallel.hpp>
#include <climits>

#include "kernels/blas_threads.hpp"
#include "kernels/simd.hpp"

namespace backplane::kernels {
namespace {

// Both in multiply-adds.
constexpr double most_work_without_blas = 4096;
constexpr double least_work_for_a_thread = 1 << 19;

/// c = alpha a b + beta c.
template <class T>
struct Product {
  MatrixView<T> c;
  MatrixView<const T> a;
  MatrixView<const T> b;
  T alpha;
  T beta;

  int64_t depth() const { return a.columns; }
  double work() const {
    return static_cast<double>(c.rows) * static_cast<double>(c.columns) * static_cast<double>(depth());
  }
  /// Whether it costs little more than reading its operands and writing its result.
  bool has_vector() const { return c.rows == 1 || c.columns == 1 || depth() <= 1; }
  /// Longer sums are halved and added pairwise, which keeps float32 accurate. BLAS sums in blocks of its own, except
  /// for a small result.
  int64_t longest_sum() const { return !has_vector() && c.rows * c.columns <= 1024 ? 1024 : 16384; }

  Product rows(int64_t begin, int64_t end) const {
    return {c.block(begin, 0, end - begin, c.columns), a.block(begin, 0, end - begin, depth()), b, alpha, beta};
  }
  Product columns(int64_t begin, int64_t end) const {
    return {c.block(0, begin, c.rows, end - begin), a, b.block(0, begin, depth(), end - begin), alpha, beta};
  }
  /// The terms [begin, end) of every sum, as sums = alpha a b + keep sums.
  Product terms(int64_t begin, int64_t end, MatrixView<T> sums, T keep) const {
    return {sums, a.block(0, begin, c.rows, end - begin), b.block(begin, 0, end - begin, c.columns), alpha, keep};
  }
};

/// A row-major copy, which lives in `storage`.
template <class T>
[[gnu::noinline]] MatrixView<const T> packed(MatrixView<const T> matrix, Tensor& storage) {
  storage = empty({matrix.rows, matrix.columns}, dtype_of<T>);
  T* next = storage.mutable_data<T>();
  for (int64_t i = 0; i < matrix.rows; ++i) {
    const T* row = matrix.data + i * matrix.row_stride;
    for (int64_t j = 0; j < matrix.columns; ++j) *next++ = row[j * matrix.column_stride];
  }
  return row_major(storage.data<T>(), matrix.rows, matrix.columns);
}

template <class T>
MatrixView<const T> with_dense_rows(MatrixView<const T> matrix, Tensor& storage) {
  return matrix.column_stride == 1 || matrix.columns == 1 ? matrix : packed(matrix, storage);
}

// ---- Our own loops ----

/// A block of c, `Packs` packs wide from `column` on, as sums of b's rows. The last pack holds `last` elements.
template <int Packs, class T>
HWY_INLINE void combine_rows_in_block(const Product<T>& p, int64_t column, int64_t last) {
  using Pack = simd::Pack<T>;
  const auto [c, a, b, alpha, beta] = p;
  const auto width = [&](int pack) { return pack == Packs - 1 ? last : Pack::lanes; };
  for (int64_t i = 0; i < c.rows; ++i) {
    std::array<Pack, Packs> sums;
#pragma GCC unroll 4
    for (int s = 0; s < Packs; ++s) sums[s] = 0;
    for (int64_t k = 0; k < a.columns; ++k) {
      const Pack weight = a.data[i * a.row_stride + k * a.column_stride];
      const T* row = b.data + k * b.row_stride + column;
#pragma GCC unroll 4
      for (int s = 0; s < Packs; ++s)
        sums[s] = mul_add(weight, Pack::load(row + s * Pack::lanes, width(s), 0), sums[s]);
    }
#pragma GCC unroll 4
    for (int s = 0; s < Packs; ++s) {
      T* out = c.data + i * c.row_stride + column + s * Pack::lanes;
      const Pack sum = alpha * sums[s];
      (beta == 0 ? sum : mul_add(Pack(beta), Pack::load(out, width(s), 0), sum)).store(out, width(s));
    }
  }
}

/// For a `b` with dense rows.
template <class T>
void combine_rows(const Product<T>& p) {
  constexpr int64_t lanes = simd::Pack<T>::lanes;
  const int64_t columns = p.c.columns;
  int64_t column = 0;
  for (; column + 4 * lanes <= columns; column += 4 * lanes) combine_rows_in_block<4>(p, column, lanes);
  for (; column + 2 * lanes <= columns; column += 2 * lanes) combine_rows_in_block<2>(p, column, lanes);
  for (; column < columns; column += lanes) combine_rows_in_block<1>(p, column, columns - column);
}

/// The same, a few rows at a time, so that a large matrix is walked in the order of memory.
template <class T>
void combine_rows_in_strips(const Product<T>& p) {
  constexpr int64_t strip = 8;
  if (p.work() <= most_work_without_blas) return combine_rows(p);
  for (int64_t i = 0; i < p.c.rows; i += strip) {
    const Product<T> part = p.rows(i, std::min(i + strip, p.c.rows));
    // Narrow rows lie close together, and longer strips round less.
    const int64_t step = p.c.columns <= 64 ? 16 * strip : strip;
    for (int64_t k = 0; k < p.depth(); k += step) {
      combine_rows(part.terms(k, std::min(k + step, p.depth()), part.c, k == 0 ? p.beta : 1));
    }
  }
}

/// Row `i` of c in `Count` columns from `j` on.
template <int Count, class T>
HWY_INLINE void dot_columns(const Product<T>& p, int64_t i, int64_t j) {
  using Pack = simd::Pack<T>;
  const T* row = p.a.data + i * p.a.row_stride;
  const T* columns = p.b.data + j * p.b.column_stride;
  std::array<Pack, Count> sums;
#pragma GCC unroll 4
  for (int s = 0; s < Count; ++s) sums[s] = 0;
  const auto add_terms = [&](int64_t k, int64_t count) __attribute__((always_inline)) {
    const Pack x = Pack::load(row + k, count, 0);
#pragma GCC unroll 4
    for (int s = 0; s < Count; ++s) {
      sums[s] = mul_add(x, Pack::load(columns + s * p.b.column_stride + k, count, 0), sums[s]);
    }
  };
  int64_t k = 0;
  for (; k + Pack::lanes <= p.depth(); k += Pack::lanes) add_terms(k, Pack::lanes);
  if (k < p.depth()) add_terms(k, p.depth() - k);
#pragma GCC unroll 4
  for (int s = 0; s < Count; ++s) {
    T& out = p.c.data[i * p.c.row_stride + (j + s) * p.c.column_stride];
    const T sum = p.alpha * sum_of_lanes(sums[s]);
    out = p.beta == 0 ? sum : sum + p.beta * out;
  }
}

/// For an `a` with dense rows and a `b` with dense columns. Here `c` may have any strides.
template <class T>
void dot_rows_with_columns(const Product<T> p) {
  for (int64_t i = 0; i < p.c.rows; ++i) {
    int64_t j = 0;
    for (; j + 4 <= p.c.columns; j += 4) dot_columns<4>(p, i, j);
    for (; j < p.c.columns; ++j) dot_columns<1>(p, i, j);
  }
}

template <class T>
void multiply_directly(Product<T> p) {
  if (p.c.columns == 1) p = {p.c.transposed(), p.b.transposed(), p.a.transposed(), p.alpha, p.beta};
  const bool dense_result = p.c.column_stride == 1;
  const bool long_sums = p.depth() > 1 && (p.c.columns == 1 || (p.b.row_stride == 1 && p.b.column_stride != 1));
  Tensor a_storage;
  Tensor b_storage;
  if (dense_result && !long_sums) {
    p.b = with_dense_rows(p.b, b_storage);
    return combine_rows_in_strips(p);
  }
  p.a = with_dense_rows(p.a, a_storage);
  p.b = with_dense_rows(p.b.transposed(), b_storage).transposed();
  dot_rows_with_columns(p);
}

// ---- BLAS ----

template <class T>
struct BlasOperand {
  explicit BlasOperand(MatrixView<const T> matrix) {
    const auto is_row_major = [](MatrixView<const T> m) {
      return m.column_stride == 1 && m.row_stride >= m.columns && m.row_stride <= INT_MAX;
    };
    if (is_row_major(matrix.transposed())) {
      transpose = CblasTrans;
      matrix = matrix.transposed();
    } else if (!is_row_major(matrix)) {
      matrix = packed(matrix, storage);
    }
    data = matrix.data;
    stride = static_cast<int>(matrix.row_stride);
  }

  Tensor storage;
  const T* data;
  int stride;
  CBLAS_TRANSPOSE transpose = CblasNoTrans;
};

template <class T>
void multiply_with_blas(const Product<T>& p) {
  const BlasOperand<T> a(p.a);
  const BlasOperand<T> b(p.b);
  const auto call = [&](auto routine) {
    routine(CblasRowMajor, a.transpose, b.transpose, static_cast<int>(p.c.rows), static_cast<int>(p.c.columns),
            static_cast<int>(p.depth()), p.alpha, a.data, a.stride, b.data, b.stride, p.beta, p.c.data,
            static_cast<int>(p.c.row_stride));
  };
  const BlasThreads serial(1);
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

// ---- Splitting ----

template <class T>
void add_dense(MatrixView<T> sums, const T* terms) {
  for (int64_t i = 0; i < sums.rows; ++i) {
    T* row = sums.data + i * sums.row_stride;
#pragma omp simd
    for (int64_t j = 0; j < sums.columns; ++j) row[j] += terms[i * sums.columns + j];
  }
}

template <class T>
void multiply_on_one_thread(const Product<T>& p) {
  const auto [data, rows, columns, row_stride, column_stride] = p.c;
  if (rows == 0 || columns == 0) return;
  if (p.depth() > p.longest_sum()) {
    const Tensor second_half = empty({rows, columns}, dtype_of<T>);
    T* const sums = second_half.mutable_data<T>();
    multiply_on_one_thread(p.terms(0, p.depth() / 2, p.c, p.beta));
    multiply_on_one_thread(p.terms(p.depth() / 2, p.depth(), row_major(sums, rows, columns), 0));
    return add_dense(p.c, sums);
  }
  if (p.has_vector() || p.work() <= most_work_without_blas) return multiply_directly(p);
  if (rows <= INT_MAX && row_stride >= columns && row_stride <= INT_MAX) return multiply_with_blas(p);
  // BLAS counts in int. Halving ends at single rows, which do not go to it.
  multiply_on_one_thread(p.rows(0, rows / 2));
  multiply_on_one_thread(p.rows(rows / 2, rows));
}

/// Where part `index` of `parts` begins: at a multiple of 16, which suits vectors and cache lines.
int64_t part_boundary(int64_t size, int64_t parts, int64_t index) {
  return index == parts ? size : std::min(size, (size / parts * index + 8) / 16 * 16);
}

/// Every thread sums some terms of a small result.
template <class T>
void split_terms(const Product<T>& p, int64_t parts) {
  const int64_t size = p.c.rows * p.c.columns;
  const Tensor others = empty({parts - 1, size}, dtype_of<T>);
  T* const sums = others.mutable_data<T>();
  parallel_for(parts, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t from = part_boundary(p.depth(), parts, part);
      const int64_t to = part_boundary(p.depth(), parts, part + 1);
      multiply_on_one_thread(part == 0
                                 ? p.terms(from, to, p.c, p.beta)
                                 : p.terms(from, to, row_major(sums + (part - 1) * size, p.c.rows, p.c.columns), 0));
    }
  });
  for (int64_t part = 1; part < parts; ++part) add_dense(p.c, sums + (part - 1) * size);
}

/// Every thread makes one tile of the result. The squarest tiles read the least of the operands.
template <class T>
void split_result(const Product<T>& p, int64_t parts) {
  const auto perimeter = [&](int64_t down) { return p.c.rows / down + p.c.columns / (parts / down); };
  int64_t down = parts;
  for (int64_t candidate = parts - 1; candidate >= 1; --candidate) {
    if (parts % candidate == 0 && perimeter(candidate) < perimeter(down)) down = candidate;
  }
  const int64_t across = parts / down;
  parallel_for(parts, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t i = part / across;
      const int64_t j = part % across;
      multiply_on_one_thread(
          p.rows(part_boundary(p.c.rows, down, i), part_boundary(p.c.rows, down, i + 1))
              .columns(part_boundary(p.c.columns, across, j), part_boundary(p.c.columns, across, j + 1)));
    }
  });
}

}  // namespace

template <class T>
void gemm(MatrixView<T> c, MatrixView<const T> a, MatrixView<const T> b, T alpha, T beta) {
  require(a.rows == c.rows && b.columns == c.columns && a.columns == b.rows, "gemm: the sizes do not fit together");
  if (c.rows == 0 || c.columns == 0) return;
  const Product<T> p{c, a, b, alpha, beta};
  if (p.work() <= most_work_without_blas) return multiply_directly(p);

  // A product with a vector waits for memory, so a multiply-add takes several times as long.
  const double worth = p.work() * (p.has_vector() ? 8 : 1) / least_work_for_a_thread;
  const int64_t longest_side = std::max(c.rows, c.columns);
  const int64_t most_parts = std::min<int64_t>(threads(), std::max(longest_side, p.depth()) / 16);
  const auto parts = static_cast<int64_t>(std::min(worth, static_cast<double>(most_parts)));
  if (parts < 2 || omp_in_parallel() != 0) return multiply_on_one_thread(p);
  if (p.depth() / parts > 2 * longest_side) return split_terms(p, parts);
  split_result(p, parts);
}

template void gemm(MatrixView<float>, MatrixView<const float>, MatrixView<const float>, float, float);
template void gemm(MatrixView<double>, MatrixView<const double>, MatrixView<const double>, double, double);

}  // namespace backplane::kernels
