// A host that links only the core. It fits y = swish(x a) by gradient descent, with an operator of its own in the loss.
// Usage: fit MANIFEST
#include <backplane/core.hpp>
#include <backplane/ops.hpp>
#include <cstdio>
namespace bp = backplane;

struct SquaredError : bp::Function<SquaredError> {
  static constexpr auto signature = "squared_error(Tensor guess, Tensor truth) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& guess, const bp::Tensor& truth) {
    ctx.save(guess, truth);
    return bp::mean(bp::square(guess - truth));
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, const bp::Tensor& grad) {
    const bp::Tensor slope = grad * 2 * (ctx.saved(0) - ctx.saved(1)) / ctx.saved(0).numel();
    return {slope, -slope};
  }
};

int main(int /*count*/, char** arguments) {
  bp::load(arguments[1]);
  const bp::Operator swish("swish");
  bp::manual_seed(1);
  const bp::Tensor x = bp::randn({40, 2}, bp::float64);
  const bp::Tensor y = swish(bp::matmul(x, bp::tensor({1.5, -0.5})));
  const auto model = [&](const bp::Tensor& weights) { return swish(bp::matmul(x, weights), bp::arg("beta", 1)); };

  bp::Tensor a = bp::ones({2}, bp::float64).requires_grad(true);
  for (int step = 0; step < 400; ++step) {
    a.clear_grad();
    SquaredError::apply(bp::checkpoint(model, a), y).backward();
    const bp::NoGrad unrecorded;
    a -= 0.5 * a.grad();
  }
  const bp::Tensor slope = bp::grad(SquaredError::apply(model(a), y), a, {.create_graph = true});
  std::printf("a = %.6f %.6f, curvature = %.6f\n", a[0].item(), a[1].item(), bp::grad(slope[0], a)[0].item());
  try {
    bp::matmul(x, x);
  } catch (const bp::Error&) {
    std::puts("refused");
  }
}
