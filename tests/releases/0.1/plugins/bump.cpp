// Its backward lacks a factor of 2. files/failures.jsonl is what gradcheck saved of it.
#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
namespace bp = backplane;

struct Bump : bp::Function<Bump> {
  static constexpr auto signature = "bump(Tensor x, float scale=1) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x, double scale) {
    bp::Tensor y = bp::exp(-scale * x * x);
    ctx.save(x, y);
    return y;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad, double scale) {
    return grad * -scale * ctx.saved(0) * ctx.saved(1);
  }
};
BACKPLANE_PLUGIN(plugin) { plugin.add<Bump>(); }
