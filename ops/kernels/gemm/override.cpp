// A plugin that overrides matmul also gets the products inside other operators, such as linear, conv2d and cholesky.
#include <backplane/autograd.hpp>
#include <backplane/create.hpp>
#include <backplane/operator.hpp>

#include "kernels/gemm/product.hpp"

namespace backplane::kernels {
namespace {

/// An override may hand a product back to the standard matmul, which must then compute it.
class [[nodiscard]] InsideOverride {
 public:
  InsideOverride() { inside = true; }
  InsideOverride(const InsideOverride&) = delete;
  InsideOverride& operator=(const InsideOverride&) = delete;
  ~InsideOverride() { inside = false; }

  static inline thread_local bool inside = false;
};

template <class T>
Tensor as_tensor(MatrixView<T> matrix) {
  return wrap(matrix.data, {matrix.rows, matrix.columns}, {matrix.row_stride, matrix.column_stride});
}

template <class T>
[[gnu::noinline]] bool multiply_with(Operator matmul, const Product<T>& p) {
  // Products are also made on the threads of a parallel loop.
  const bool is_thread_safe = (matmul.info().flags & BP_OPERATOR_NOT_THREAD_SAFE) == 0;
  if (InsideOverride::inside || !is_thread_safe || p.depth() == 0) return false;
  const InsideOverride inside;
  const Tensor result = matmul(as_tensor(p.a), as_tensor(p.b)).to(dtype_of<T>).contiguous();
  require(result.shape() == Dims{p.c.rows, p.c.columns}, "the matmul of ", matmul.info().library, " gave shape ",
          result.shape(), " instead of ", Dims{p.c.rows, p.c.columns});

  const T* sums = result.data<T>();
  for (int64_t i = 0; i < p.c.rows; ++i, sums += p.c.columns) {
    T* row = p.c.data + i * p.c.row_stride;
    const T* addend = p.addend.data + i * p.addend.row_stride;
    for (int64_t j = 0; j < p.c.columns; ++j) {
      row[j] = p.alpha * sums[j] + (p.beta == 0 ? 0 : p.beta * addend[j * p.addend.column_stride]);
    }
  }
  return true;
}

}  // namespace

template <class T>
bool multiply_with_override(const Product<T>& product) {
  // Null if a host loads this family without matmul's.
  static const bp_operator* const matmul = api().find_operator("matmul");
  return matmul != nullptr && Operator(matmul).info().replaced != nullptr && multiply_with(Operator(matmul), product);
}

template bool multiply_with_override(const Product<float>&);
template bool multiply_with_override(const Product<double>&);

}  // namespace backplane::kernels
