// For x = A⁻¹ b, the gradient of b is A⁻ᵀ grad, and that of A is minus its product with xᵀ, at the stored places. The
// first is another solve with the same factors, so one factorisation serves every order.
#include <backplane/ops.hpp>
#include <backplane/shapes.hpp>

#include "factors.hpp"
#include "operators.hpp"

namespace backplane::sparse {
namespace {

void require_right_hand_side(const Tensor& b, int64_t row_count) {
  checked_width(b);
  require(b.size(0) == row_count, "b must have as many rows as the matrix, which has ", row_count, ", but is ",
          b.shape());
}

Factors checked_factors(const Tensor& values, const Tensor& row_pointers, const Tensor& columns) {
  const int64_t size = checked_row_count(values, row_pointers, columns);
  const Tensor wide = values.to(float64);
  return factorize(checked_pattern(values, row_pointers, columns, size), wide.data<double>());
}

Tensor solve_and_save(Context& ctx, const Tensor& values, const Tensor& row_pointers, const Tensor& columns,
                      const Tensor& b, const Factors& factors, bool transposed) {
  Tensor x = factors.solve(b, transposed);
  ctx.save(values, row_pointers, columns, x);
  // How the factors vary with the values is in the formula above, so nothing is lost by holding them constant.
  for (const Tensor& part : factors.parts()) ctx.save_constant(part);
  return x;
}

/// `factors` must be those of the matrix.
struct SolveWithFactors : Function<SolveWithFactors> {
  static constexpr auto signature =
      "sparse_solve(Tensor values, Tensor<int64> row_pointers, Tensor<int64> columns, Tensor b, "
      "Tensor<int64|float64>[] factors, bool transposed) -> Tensor";

  static Tensor forward(Context& ctx, const Tensor& values, const Tensor& row_pointers, const Tensor& columns,
                        const Tensor& b, TensorList factors, bool transposed) {
    require_right_hand_side(b, row_pointers.numel() - 1);
    return solve_and_save(ctx, values, row_pointers, columns, b, Factors::of(factors), transposed);
  }
  static std::vector<Tensor> backward(const Context& ctx, const Tensor& grad, bool transposed) {
    const Tensor& row_pointers = ctx.saved(1);
    const Tensor& columns = ctx.saved(2);
    const Tensor& x = ctx.saved(3);
    std::vector<Tensor> factors(Factors::part_count);
    for (std::size_t i = 0; i < factors.size(); ++i) factors[i] = ctx.saved(4 + i);
    const Tensor adjoint = apply(ctx.saved(0), row_pointers, columns, grad, factors, !transposed);

    std::vector<Tensor> grads(ctx.input_count());
    if (ctx.needs_grad(0))
      grads[0] = -sampled_product(transposed ? x : adjoint, row_pointers, columns, transposed ? adjoint : x);
    grads[3] = adjoint;
    return grads;
  }
};

struct Solve : Function<Solve> {
  static constexpr auto signature =
      "sparse_solve(Tensor values, Tensor<int64> row_pointers, Tensor<int64> columns, Tensor b) -> Tensor";
  static constexpr auto description = "The x for which a x = b, where a is square and in compressed sparse rows";

  static TensorType shapes(const Tensor& values, const Tensor& row_pointers, const Tensor& columns, const Tensor& b) {
    require_right_hand_side(b, checked_row_count(values, row_pointers, columns));
    return type_of(b);
  }
  static const void* extension(const char* name) { return offer_shapes<Solve>(name); }

  static Tensor forward(Context& ctx, const Tensor& values, const Tensor& row_pointers, const Tensor& columns,
                        const Tensor& b) {
    require_right_hand_side(b, checked_row_count(values, row_pointers, columns));
    return solve_and_save(ctx, values, row_pointers, columns, b, checked_factors(values, row_pointers, columns), false);
  }
  static std::vector<Tensor> backward(const Context& ctx, const Tensor& grad) {
    return SolveWithFactors::backward(ctx, grad, false);
  }
};

struct Factorize : Function<Factorize> {
  static constexpr auto signature =
      "sparse_solve(Tensor values, Tensor<int64> row_pointers, Tensor<int64> columns) -> const Tensor[]";

  static std::vector<Tensor> forward(Context& /*ctx*/, const Tensor& values, const Tensor& row_pointers,
                                     const Tensor& columns) {
    return checked_factors(values, row_pointers, columns).parts();
  }
};

}  // namespace

Operator solve_operator() { return Solve::as_operator(); }
Operator solve_with_factors_operator() { return SolveWithFactors::as_operator(); }
Operator factorize_operator() { return Factorize::as_operator(); }

}  // namespace backplane::sparse
