// The shortest host: it loads the standard operators and takes one gradient. report.py times it from start to end.
#include <backplane/backplane.hpp>

int main() {
  const backplane::Tensor x = backplane::tensor({0.5, 1.5}).requires_grad(true);
  backplane::sum(backplane::sin(x) * x).backward();
  std::cout << x.grad() << '\n';
}
