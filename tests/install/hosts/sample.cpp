#include <backplane/backplane.hpp>
namespace bp = backplane;

int main() {
  bp::load("swish/ops.toml");
  bp::Tensor x = bp::tensor({{1.0, 2.0}, {3.0, 4.0}});
  bp::Tensor w = bp::randn({2, 3}, bp::float64).requires_grad(true);
  bp::Tensor loss = bp::mean(bp::call("swish", bp::matmul(x, w), 1.5)) + 0.1 * bp::sum(w * w);
  loss.backward();
  std::cout << w.grad() << '\n';
}
