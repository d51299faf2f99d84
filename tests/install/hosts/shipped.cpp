// Uses each part that a shipped host needs, and prints what came of it. Its arguments are manifests of the plugin
// folder.
#include <backplane/backplane.hpp>
#include <backplane/gradcheck.hpp>
#include <backplane/mpi.hpp>
#include <backplane/sparse.hpp>
namespace bp = backplane;

int main(int argc, char** argv) {
  const auto plugins = std::filesystem::path(bp::standard_manifest()).replace_filename("plugins");
  std::cout << "plugins: " << plugins.string() << '\n';
  for (int i = 1; i < argc; ++i) {
    for (const bp::Operator op : bp::load((plugins / argv[i]).string()).operators) {
      std::cout << op.name() << ": " << op.info().library << '\n';
    }
  }

  const bp::Tensor x = bp::tensor({3.0}).requires_grad(true);
  bp::Sgd optimizer({x}, {.learning_rate = 0.25});
  bp::sum(x * x).backward();
  optimizer.step();
  std::cout << "x: " << x.item() << '\n';

  const auto cube = [](const std::vector<bp::Tensor>& inputs) { return inputs[0] * inputs[0] * inputs[0]; };
  std::cout << "gradcheck: " << to_string(bp::gradcheck::check(cube, {x}).verdict) << '\n';
  std::cout << "ranks: " << bp::mpi::size() << '\n';
  const bp::sparse::CsrMatrix two(bp::tensor({2.0}), bp::tensor({0, 1}), bp::tensor({0}), 1);
  std::cout << "sparse: " << bp::sparse::solve(two, x).item() << '\n';
}
