#include <backplane/ops.hpp>
#include <backplane/plugin.hpp>
namespace bp = backplane;

namespace {

struct MyOperator : bp::Function<MyOperator> {
  static constexpr auto signature = "my_operator(Tensor x, float scale=1) -> Tensor";
  static constexpr auto description = "sin(scale * x)";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x, double scale) {
    ctx.save(x);
    return bp::sin(scale * x);
  }

  // `grad` is the gradient of the result. Return that of x.
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad, double scale) {
    const bp::Tensor& x = ctx.saved(0);
    return grad * scale * bp::cos(scale * x);
  }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) { plugin.add<MyOperator>(); }
