#include "linalg/spectrum.hpp"

#include <backplane/function.hpp>

#include "linalg/divided_differences.hpp"
#include "linalg/formulas.hpp"

namespace backplane::linalg {
namespace {

Tensor with_values(const Tensor& u, const Tensor& values, const Tensor& vh, bool symmetric) {
  const Tensor product = matmul(u * per_column(values), vh);
  return symmetric ? symmetric_part(product) : product;
}

/// u diag(g) vh as a function of `a` and g. The factors are those of `a`, so its gradient includes theirs. Going
/// through them instead would divide by the gaps, where this divides differences of g by the gaps, and those have
/// limits.
struct WithValues : Function<WithValues> {
  static constexpr auto signature =
      "with_values(Tensor a, Tensor g, Tensor u, Tensor values, Tensor vh, bool symmetric) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& /*a*/, const Tensor& g, const Tensor& u, const Tensor& values,
                        const Tensor& vh, bool symmetric) {
    ctx.save(g, u, values, vh);
    return with_values(u, g, vh, symmetric);
  }

  static Tensors<5> backward(const Context& ctx, const Tensor& upstream, bool symmetric) {
    const Tensor& g = ctx.saved(0);
    const Tensor& u = ctx.saved(1);
    const Tensor& values = ctx.saved(2);
    const Tensor& vh = ctx.saved(3);
    const Tensor grad = symmetric ? symmetric_part(upstream) : upstream;
    const Tensor projected = matmul(u.T(), grad);
    const Tensor core = matmul(projected, vh.T());
    if (!ctx.needs_grad(0)) return {Tensor(), diagonal(core)};

    const DividedDifferences quotient(values, g, symmetric ? Spectrum::eigenvalues : Spectrum::singular_values);
    const auto off_diagonal = [&](const Tensor& rise, const Tensor& run) {
      return quotient(rise, masked_fill(run, eye(run.size(-1), boolean), std::numeric_limits<double>::infinity()));
    };
    Tensor turned = off_diagonal(gaps_between(g), gaps_between(values)) * symmetric_part(core);
    if (symmetric) return {symmetric_part(matmul(matmul(u, turned), vh)), diagonal(core)};

    turned = turned + off_diagonal(sums_of_pairs(g), sums_of_pairs(values)) * skew_part(core);
    Tensor of_a = matmul(matmul(u, turned), vh);
    // The vectors of the longer side can also leave their span.
    if (u.size(-2) != vh.size(-1)) {
      const Tensor ratios = quotient(per_column(g), per_column(values));
      of_a = of_a + (u.size(-2) > vh.size(-1) ? matmul((matmul(grad, vh.T()) - matmul(u, core)) * ratios, vh)
                                              : matmul(u * ratios, projected - matmul(core, vh)));
    }
    return {of_a, diagonal(core)};
  }
};

/// Whether each column of a gradient is all zeros.
Tensor unused_columns(const Tensor& grad) { return all(grad.detach() == 0, -2); }

/// A gap within rounding gives NaN, unless the vectors that it divides are `unused`: 0 over a gap that is not 0 is
/// right.
Tensor divide_if_resolved(const Tensor& part, const Tensor& gaps, const Tensor& values, const Tensor& unused) {
  const Tensor unresolved = abs(gaps.detach()) <= gap_resolution(values) * per_matrix(largest_magnitude(values));
  return part / masked_fill(gaps, unresolved & !unused, std::numeric_limits<double>::quiet_NaN()) +
         zeros_without_derivative(part, unresolved);
}

}  // namespace

Tensor gradient_through_values(const Decomposition& parts, const Tensor& grad) {
  const bool symmetric = parts.kind == Spectrum::eigenvalues;
  if (!is_recording()) return with_values(parts.u, grad, parts.vh, symmetric);
  return WithValues::apply(parts.a, grad, parts.u, parts.values, parts.vh, symmetric);
}

Tensor divide_by_gaps(const Tensor& skew, const Tensor& values, const Tensor& grad) {
  const Tensor gaps =
      masked_fill(gaps_between(values), eye(values.size(-1), boolean), std::numeric_limits<double>::infinity());
  if (!has_close_values(values, Spectrum::eigenvalues, gap_resolution(values))) return skew / gaps;
  const Tensor unused = unused_columns(grad);
  return divide_if_resolved(skew, gaps, values, per_row(unused) & per_column(unused));
}

Tensor divide_by_singular_values(const Tensor& part, const Tensor& values, const Tensor& grad) {
  if (!has_close_values(values, Spectrum::singular_values, gap_resolution(values))) return part / per_column(values);
  return divide_if_resolved(part, per_column(values), values, per_column(unused_columns(grad)));
}

}  // namespace backplane::linalg
