// BLAS is column-major, so it sees each of our row-major matrices as its transpose. We ask it for c^T = b^T a^T.
#include "blas_gemm.hpp"

#include <algorithm>
#include <optional>

#include "blas/call.hpp"

// The Fortran interface, which every BLAS has. The last two arguments are the lengths of the first two.
template <class T>
using Gemm = void(const char*, const char*, const int*, const int*, const int*, const T*, const T*, const int*,
                  const T*, const int*, const T*, T*, const int*, std::size_t, std::size_t);
extern "C" Gemm<float> sgemm_;   // NOLINT(readability-identifier-naming)
extern "C" Gemm<double> dgemm_;  // NOLINT(readability-identifier-naming)

namespace blas {
namespace {

struct Layout {
  char transposed;
  int leading_dimension;
};

/// The distance between a matrix's rows, if they are dense and apart. The stride along a size of 1 means nothing.
std::optional<int> row_distance(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  const int64_t distance = rows == 1 ? columns : row_stride;
  if ((columns > 1 && column_stride != 1) || distance < columns || distance > max_size) return std::nullopt;
  return static_cast<int>(distance);
}

std::optional<Layout> layout_of(const bp_gemm_operand& x, int64_t height, int64_t width) {
  if (const auto distance = row_distance(height, width, x.row_stride, x.column_stride)) return Layout{'N', *distance};
  if (const auto distance = row_distance(width, height, x.column_stride, x.row_stride)) return Layout{'T', *distance};
  return std::nullopt;
}

template <class T>
bool multiply_with(Gemm<T>* gemm, const bp_gemm_call& call) {
  const std::optional<Layout> a = layout_of(call.a, call.rows, call.depth);
  const std::optional<Layout> b = layout_of(call.b, call.depth, call.columns);
  const std::optional<int> c_distance = row_distance(call.rows, call.columns, call.c_row_stride, 1);
  if (!a || !b || !c_distance || std::max({call.rows, call.columns, call.depth}) > max_size) return false;
  const auto rows = static_cast<int>(call.rows);
  const auto columns = static_cast<int>(call.columns);
  const auto depth = static_cast<int>(call.depth);
  const auto alpha = static_cast<T>(call.alpha);
  const auto beta = static_cast<T>(call.beta);
  const backplane::blas::Call turn(static_cast<double>(rows) * columns * depth);
  gemm(&b->transposed, &a->transposed, &columns, &rows, &depth, &alpha, static_cast<const T*>(call.b.data),
       &b->leading_dimension, static_cast<const T*>(call.a.data), &a->leading_dimension, &beta, static_cast<T*>(call.c),
       &*c_distance, 1, 1);
  return true;
}

}  // namespace

bool can_read(const bp_gemm_operand& matrix, int64_t rows, int64_t columns) noexcept {
  return layout_of(matrix, rows, columns).has_value();
}

bool multiply(const bp_gemm_call& call) {
  // With an alpha of 0 BLAS does not read the operands, and so would not pass a NaN on.
  if (call.alpha == 0) return false;
  if (call.dtype == BP_FLOAT32) return multiply_with(sgemm_, call);
  return call.dtype == BP_FLOAT64 && multiply_with(dgemm_, call);
}

}  // namespace blas
