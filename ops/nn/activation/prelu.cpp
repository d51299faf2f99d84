#include <backplane/kernels/elementwise.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

/// With slopes that broadcast against x.
struct BroadcastPrelu : Binary<BroadcastPrelu> {
  static constexpr auto signature = "prelu(Tensor x, Tensor slope) -> Tensor";

  static auto value(auto x, auto slope) { return where(x > 0, x, slope * x); }
  static auto gradient_a(auto g, auto x, auto slope) { return where(x > 0, g, slope * g); }
  static auto gradient_b(auto g, auto x, auto /*slope*/) { return g * where(x > 0, 0, x); }
};

struct Prelu : Function<Prelu> {
  static constexpr auto signature = "prelu(Tensor x, Tensor weight) -> Tensor";
  static constexpr auto description =
      "x where it is positive, and weight * x elsewhere; weight has one element, or one for each channel in dim 1";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& x, const Tensor& weight) {
    const int64_t channels = x.rank() >= 2 ? x.size(1) : 1;
    require(weight.rank() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
            "weight must have one element, or be [", channels, "] with one for each channel of x, which is ", x.shape(),
            ", but is ", weight.shape());
    Shape shape = Shape::filled(x.rank(), 1);
    if (x.rank() >= 2) shape[1] = weight.numel();
    return BroadcastPrelu::apply(x, reshape(weight, shape));
  }
};

const Registered<Prelu> learned_activation;

}  // namespace
}  // namespace backplane::kernels
