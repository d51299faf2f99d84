// matmul on the system's BLAS, for machines where that beats the standard kernel.
#include <backplane/extensions/gemm.h>

#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
#include <backplane/strided.hpp>

#include "blas_gemm.hpp"
namespace bp = backplane;

namespace {

bp::Dims batch_of(const bp::Tensor& x) { return x.shape().first(std::max<int64_t>(x.rank() - 2, 0)); }

/// Whether this is a valid product of floating tensors that are not empty, with sizes that fit BLAS's int.
bool suits_blas(const bp::Tensor& a, const bp::Tensor& b) {
  const auto fits = [](const bp::Tensor& x) {
    return x.rank() > 0 && x.numel() > 0 && std::ranges::max(x.shape()) <= blas::max_size;
  };
  if (!bp::is_floating(a.dtype()) || !fits(a) || !fits(b)) return false;
  const int64_t common_rank = std::min(batch_of(a).rank(), batch_of(b).rank());
  const auto broadcast = [](int64_t x, int64_t y) { return x == y || x == 1 || y == 1; };
  return a.shape().back() == b.size(batch_of(b).rank()) &&
         std::ranges::equal(batch_of(a).last(common_rank), batch_of(b).last(common_rank), broadcast);
}

template <class T>
bp_gemm_operand first_matrix(const bp::Tensor& x) {
  return {x.data<T>(), x.stride(x.rank() - 2), x.stride(x.rank() - 1)};
}

/// The product of matrices, over batch dims that broadcast.
struct MatrixProduct : bp::Function<MatrixProduct> {
  static constexpr auto signature = "matmul(Tensor a, Tensor b) -> Tensor";
  static constexpr bp::Traits traits{.strided = true, .broadcasts = true};

  template <class T>
  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& given_a, const bp::Tensor& given_b) {
    ctx.save(ctx.needs_grad(1) ? given_a : bp::Tensor(), ctx.needs_grad(0) ? given_b : bp::Tensor());
    const auto readable = [](const bp::Tensor& x) {
      return blas::can_read(first_matrix<T>(x), x.size(x.rank() - 2), x.shape().back()) ? x : x.clone();
    };
    const bp::Tensor a = readable(given_a);
    const bp::Tensor b = readable(given_b);
    const bp::Shape batch = bp::broadcast_shapes(batch_of(a), batch_of(b));
    const int64_t rows = a.size(a.rank() - 2);
    const int64_t columns = b.shape().back();
    bp::Shape shape = batch;
    shape.append({rows, columns});
    bp::Tensor c = bp::empty(shape, a.dtype());
    const bp_gemm_call first{.struct_size = sizeof first,
                             .dtype = static_cast<bp_dtype>(a.dtype()),
                             .rows = rows,
                             .columns = columns,
                             .depth = a.shape().back(),
                             .alpha = 1,
                             .beta = 0,
                             .a = first_matrix<T>(a),
                             .b = first_matrix<T>(b),
                             .c = c.mutable_data<T>(),
                             .c_row_stride = columns};

    const auto strides = [&](const bp::Tensor& x) { return broadcast_strides(batch_of(x), x.strides(), batch.rank()); };
    const bp::StridedRuns<3> items(batch, {strides(a), strides(b), strides(c)});
    const auto multiply_item = [&](const auto& at, int64_t /*count*/) {
      bp_gemm_call call = first;
      call.a.data = static_cast<const T*>(first.a.data) + at[0];
      call.b.data = static_cast<const T*>(first.b.data) + at[1];
      call.c = static_cast<T*>(first.c) + at[2];
      bp::require(blas::multiply(call), "BLAS cannot multiply ", a.shape(), " by ", b.shape());
    };
    const int64_t work = std::min(rows * columns, bp::default_grain) * first.depth;
    bp::parallel_for(items.count(), bp::grain_for(work), [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) items.for_each(item, item + 1, multiply_item);
    });
    return c;
  }

  static bp::Tensors<2> backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return {ctx.needs_grad(0) ? bp::matmul(grad, ctx.saved(1).T()) : bp::Tensor(),
            ctx.needs_grad(1) ? bp::matmul(ctx.saved(0).T(), grad) : bp::Tensor()};
  }
};

/// A batch times one matrix, as a single product with all the batch's rows. The matrix's gradient is then a single
/// product too, and not one for each item that would have to be summed.
bp::Tensor multiply_all_rows(const bp::Tensor& batch, const bp::Tensor& matrix) {
  if (batch.numel() / matrix.size(0) > blas::max_size) return MatrixProduct::apply(batch, matrix);
  bp::Shape shape = batch.shape();
  shape.back() = matrix.size(1);
  return bp::reshape(MatrixProduct::apply(bp::reshape(batch, {-1, matrix.size(0)}), matrix), shape);
}

bp::Tensor multiply(const bp::Tensor& a, const bp::Tensor& b) {
  if (b.rank() == 1) return bp::squeeze(multiply(a, bp::unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return bp::squeeze(multiply(bp::unsqueeze(a, 0), b), -2);
  if (a.rank() > 2 && b.rank() == 2) return multiply_all_rows(a, b);
  if (a.rank() == 2 && b.rank() > 2) return multiply_all_rows(b.T(), a.T()).T().contiguous();
  return MatrixProduct::apply(a, b);
}

struct Matmul : bp::Function<Matmul> {
  static constexpr auto signature = MatrixProduct::signature;
  static constexpr auto description = "The product of matrices or vectors, on BLAS";
  static constexpr bp::Traits traits{.dtypes = bp::numeric_dtypes, .strided = true};

  /// Integers, empty tensors and errors are left to the matmul that this replaces.
  static bp::Tensor compose(const bp::Tensor& a, const bp::Tensor& b) {
    return suits_blas(a, b) ? multiply(a, b) : as_operator().replaced()(a, b);
  }

  /// Takes the products inside other operators.
  static const void* extension(std::string_view name) {
    static constexpr bp_gemm_extension gemm{
        sizeof(bp_gemm_extension), nullptr, [](void* /*user*/, const bp_gemm_call* call, int32_t* done) -> bp_status {
          return bp::detail::guarded([&] { *done = blas::multiply(*call) ? 1 : 0; });
        }};
    return name == BP_GEMM_EXTENSION ? &gemm : nullptr;
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<Matmul>(); }
