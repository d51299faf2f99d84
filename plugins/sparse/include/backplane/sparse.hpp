// Sparse matrices whose stored values are a tensor, so that gradients reach them. Link backplane::sparse. The plugin
// that does the work is loaded on first use.
#pragma once

#include <atomic>
#include <backplane/core.hpp>
#include <backplane/ops.hpp>
#include <backplane/sparse/detail.hpp>
#include <filesystem>

namespace backplane::sparse {
namespace detail {

/// It takes no lock, which a fork could leave locked. Loading twice does no harm.
inline const Helpers& helpers() {
  static constinit std::atomic<const void*> known = nullptr;
  if (known == nullptr) {
    if (host_extension(helpers_extension) == nullptr) {
      load(std::filesystem::path(standard_manifest()).replace_filename("libbackplane_sparse.so").string());
    }
    known = host_extension(helpers_extension);
    require(known != nullptr, "libbackplane_sparse.so is of another release than <backplane/sparse.hpp>");
  }
  return *static_cast<const Helpers*>(known.load());
}

}  // namespace detail

/// A matrix in compressed sparse rows: row i holds values[k] in column columns[k], for each k from row_pointers[i] up
/// to row_pointers[i + 1]. A row's entries may be in any order, and those in one place add up. Like a Tensor, it is a
/// cheap handle, and it shares the tensors that it was made from.
class CsrMatrix {
 public:
  CsrMatrix(Tensor values, Tensor row_pointers, Tensor columns, int64_t column_count)
      : values_(std::move(values)),
        row_pointers_(std::move(row_pointers)),
        columns_(std::move(columns)),
        rows_(Operator(detail::helpers().expand_rows)(values_.detach(), row_pointers_, columns_, column_count)),
        column_count_(column_count) {}

  /// Adds each values[k] at (rows[k], columns[k]). The result has one entry for each place, in row-major order.
  static CsrMatrix from_triplets(const Tensor& values, const Tensor& rows, const Tensor& columns, int64_t row_count,
                                 int64_t column_count) {
    const auto [row_pointers, distinct, places] =
        Operator(detail::helpers().compress_triplets).call<3>(values.detach(), rows, columns, row_count, column_count);
    return {index_add(zeros(distinct.shape(), values.dtype()), 0, places, values), row_pointers, distinct,
            column_count};
  }

  const Tensor& values() const { return values_; }
  const Tensor& row_pointers() const { return row_pointers_; }
  /// The column of each stored value.
  const Tensor& columns() const { return columns_; }
  /// The row of each stored value.
  const Tensor& rows() const { return rows_; }
  int64_t row_count() const { return row_pointers_.numel() - 1; }
  int64_t column_count() const { return column_count_; }
  Shape shape() const { return {row_count(), column_count()}; }

  /// Other values in the same places.
  CsrMatrix with_values(Tensor values) const {
    require(values.shape() == values_.shape(), "with_values: needs values of shape ", values_.shape(), ", but got ",
            values.shape());
    CsrMatrix other = *this;
    other.values_ = std::move(values);
    return other;
  }
  /// The transpose, as a copy.
  CsrMatrix T() const {  // NOLINT(readability-identifier-naming): NumPy's name
    return from_triplets(values_, columns_, rows_, column_count(), row_count());
  }
  Tensor to_dense() const { return index_put(zeros(shape(), values_.dtype()), {rows_, columns_}, values_, true); }

 private:
  Tensor values_;
  Tensor row_pointers_;
  Tensor columns_;
  Tensor rows_;
  int64_t column_count_;
};

/// The product with a dense vector or matrix.
inline Tensor matmul(const CsrMatrix& a, const Tensor& b) {
  require(b.rank() == 0 || b.size(0) == a.column_count(), "sparse_matmul: inner sizes must match, but a is ", a.shape(),
          " and b is ", b.shape());
  static constinit OperatorCache cache;
  return standard_operator("sparse_matmul", cache)(a.values(), a.row_pointers(), a.columns(), b);
}

/// The x for which a x = b, where b is a dense vector or matrix.
inline Tensor solve(const CsrMatrix& a, const Tensor& b) {
  require(a.row_count() == a.column_count(), "sparse_solve: a must be square, but is ", a.shape());
  static constinit OperatorCache cache;
  return standard_operator("sparse_solve", cache)(a.values(), a.row_pointers(), a.columns(), b);
}

/// A matrix that is factorised once for many solves, whose gradients still reach its values. It keeps a copy, so it
/// does not follow later writes to them.
class Factorization {
 public:
  explicit Factorization(const CsrMatrix& a)
      : values_(a.values().clone()), row_pointers_(a.row_pointers().clone()), columns_(a.columns().clone()) {
    require(a.row_count() == a.column_count(), "sparse_solve: a must be square, but is ", a.shape());
    factors_ = Operator(detail::helpers().factorize).call_list(values_.detach(), row_pointers_, columns_);
  }

  /// The x for which a x = b.
  Tensor solve(const Tensor& b) const { return substitute(b, false); }
  /// The x for which aᵀ x = b.
  Tensor solve_transposed(const Tensor& b) const { return substitute(b, true); }

 private:
  Tensor substitute(const Tensor& b, bool transposed) const {
    return Operator(detail::helpers().solve_with_factors)(values_, row_pointers_, columns_, b, factors_, transposed);
  }

  Tensor values_;
  Tensor row_pointers_;
  Tensor columns_;
  std::vector<Tensor> factors_;
};

}  // namespace backplane::sparse
