// matmul on the system's BLAS, for machines where that beats the standard kernel.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
#include <climits>
namespace bp = backplane;

// The Fortran interface, which every BLAS has. The last two arguments are the lengths of the first two.
template <class T>
using Gemm = void(const char*, const char*, const int*, const int*, const int*, const T*, const T*, const int*,
                  const T*, const int*, const T*, T*, const int*, std::size_t, std::size_t);
extern "C" Gemm<float> sgemm_;   // NOLINT(readability-identifier-naming)
extern "C" Gemm<double> dgemm_;  // NOLINT(readability-identifier-naming)

namespace {

/// A matrix's transpose, as BLAS reads it: by columns, which are our rows.
struct BlasOperand {
  explicit BlasOperand(const bp::Tensor& matrix) : elements(matrix) {
    const auto is_dense_along = [&](int64_t dim) {
      const int64_t step = matrix.strides()[1 - dim];
      return matrix.strides()[dim] == 1 && step >= matrix.size(dim) && step <= INT_MAX;
    };
    if (!is_dense_along(1) && is_dense_along(0)) {
      transposed = 'T';
    } else if (!is_dense_along(1)) {
      elements = matrix.clone();
    }
    pitch = static_cast<int>(elements.strides()[transposed == 'T' ? 1 : 0]);
  }

  bp::Tensor elements;
  char transposed = 'N';
  int pitch;
};

struct MatrixProduct : bp::Function<MatrixProduct> {
  static constexpr auto signature = "matmul(Tensor a, Tensor b) -> Tensor";
  static constexpr bp::Traits traits{.strided = true};

  static bool takes(const bp::Tensor& a, const bp::Tensor& b) {
    const auto fits = [](const bp::Tensor& x) {
      return x.rank() == 2 && x.numel() > 0 && std::max(x.size(0), x.size(1)) <= INT_MAX;
    };
    return bp::is_floating(a.dtype()) && fits(a) && fits(b) && a.size(1) == b.size(0);
  }

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& a, const bp::Tensor& b) {
    ctx.save(ctx.needs_grad(1) ? a : bp::Tensor(), ctx.needs_grad(0) ? b : bp::Tensor());
    bp::Tensor c = bp::empty({a.size(0), b.size(1)}, a.dtype());
    const BlasOperand left(b);
    const BlasOperand right(a);
    const auto rows = static_cast<int>(b.size(1));
    const auto columns = static_cast<int>(a.size(0));
    const auto depth = static_cast<int>(a.size(1));
    const auto multiply = [&]<class T>(Gemm<T>* gemm) {
      const T one = 1;
      const T zero = 0;
      gemm(&left.transposed, &right.transposed, &rows, &columns, &depth, &one, left.elements.data<T>(), &left.pitch,
           right.elements.data<T>(), &right.pitch, &zero, c.mutable_data<T>(), &rows, 1, 1);
    };
    a.dtype() == bp::float32 ? multiply(sgemm_) : multiply(dgemm_);
    return c;
  }

  static bp::Tensors<2> backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return {ctx.needs_grad(0) ? bp::matmul(grad, ctx.saved(1).T()) : bp::Tensor(),
            ctx.needs_grad(1) ? bp::matmul(ctx.saved(0).T(), grad) : bp::Tensor()};
  }
};

struct Matmul : bp::Function<Matmul> {
  static constexpr auto signature = MatrixProduct::signature;
  static constexpr auto description = "The product of matrices or vectors, on BLAS";
  static constexpr bp::Traits traits{.dtypes = bp::numeric_dtypes, .strided = true};

  /// The standard matmul sees to vectors, batches, integers and errors, and comes back with each pair of matrices.
  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& b) {
    return MatrixProduct::takes(a, b) ? MatrixProduct::apply(a, b) : as_operator().replaced()(a, b);
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<Matmul>(); }
