// Vectors scaled to a norm of 1, and the angles between them.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

Tensor unit_vectors(const Tensor& x, double p, Dims dim, double eps) {
  return x / clamp(vector_norm(x, p, dim, true), eps);
}

struct Normalize : Function<Normalize> {
  static constexpr auto signature = "normalize(Tensor x, float p=2, int[] dim=[1], float eps=1e-12) -> Tensor";
  static constexpr auto description = "x divided by its p-norm over dim, or by eps if that is larger";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& x, double p, Dims dim, double eps) { return unit_vectors(x, p, dim, eps); }
};

struct CosineSimilarity : Function<CosineSimilarity> {
  static constexpr auto signature = "cosine_similarity(Tensor a, Tensor b, int dim=1, float eps=1e-8) -> Tensor";
  static constexpr auto description =
      "The cosine of the angle between the vectors along dim, after broadcasting; a norm below eps counts as eps";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
    require(eps >= 0, "eps must not be negative, but is ", eps);
    const Shape common = broadcast_shapes(a.shape(), b.shape());
    const int64_t along = normalize_dim(dim, common.rank());
    // Only `dim` is broadcast beforehand, so that a vector that meets many others is normalised once.
    const auto directions = [&](const Tensor& x) {
      Shape shape = Shape::filled(common.rank() - x.rank(), 1);
      shape.append(x.shape());
      if (common.rank() > 0) shape[along] = common[along];
      return unit_vectors(x.shape() == shape ? x : x.broadcast_to(shape), 2, {along}, eps);
    };
    return sum(directions(a) * directions(b), along);
  }
};

const Registered<Normalize, CosineSimilarity> unit_norms;

}  // namespace
}  // namespace backplane::kernels
