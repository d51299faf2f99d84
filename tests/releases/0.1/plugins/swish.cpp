#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>

namespace bp = backplane;

struct Swish : bp::Function<Swish> {
  static constexpr auto signature = "swish(Tensor x, float beta=1) -> Tensor";
  static constexpr auto description = "x * sigmoid(beta * x)";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x, double beta) {
    ctx.save(x);
    return x * bp::sigmoid(beta * x);
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad, double beta) {
    const bp::Tensor z = beta * ctx.saved(0);
    const bp::Tensor s = bp::sigmoid(z);
    return grad * s * (1 + z * (1 - s));
  }
};

BACKPLANE_PLUGIN(plugin) { plugin.add<Swish>(); }
