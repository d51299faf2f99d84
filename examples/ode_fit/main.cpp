// Fits a predator-prey model to noisy counts, and says how sure the fit is.
#include <backplane/backplane.hpp>
#include <cstdio>

namespace bp = backplane;

namespace {

/// The Lotka-Volterra equations. The fit starts from numbers, and sees tensors in their place.
template <class T>
struct Ecology {
  T growth, predation, starvation, feeding, first_prey, first_predators;
  BACKPLANE_FIELDS(growth, predation, starvation, feeding, first_prey, first_predators)
};

/// The logarithms of [prey, predators], twice a year for twenty years.
template <class T>
bp::Tensor simulate(const Ecology<T>& ecology) {
  const bp::Tensor p = bp::to_flat(ecology);
  const bp::Tensor own_rate = bp::stack({p[0], -p[2]});
  const bp::Tensor coupling = bp::stack({-p[1], p[3]});
  const auto slope = [&](const bp::Tensor& /*t*/, const bp::Tensor& logs) {
    return own_rate + coupling * bp::flip(bp::exp(logs), 0);
  };
  return bp::odeint(slope, bp::log(p[bp::Slice(4)]), bp::arange(0, 20, 0.5));
}

}  // namespace

int main() {
  const Ecology<double> truth{0.55, 0.028, 0.8, 0.024, 33, 6};
  const bp::Tensor observed = simulate(truth) + 0.05 * bp::randn({40, 2}, bp::float64);

  const auto residuals = [&](const Ecology<bp::Tensor>& ecology) { return simulate(ecology) - observed; };
  const auto fit = bp::least_squares(residuals, Ecology<double>{0.7, 0.04, 0.7, 0.03, 30, 5});
  std::cout << "stopped after " << fit.iterations << " iterations: " << to_string(fit.stop) << '\n';

  std::printf("%-16s %10s %10s %10s\n", "parameter", "true", "fitted", "std. error");
  for (int64_t i = 0; const auto& [name, fitted] : bp::named_leaves(fit.point)) {
    std::printf("%-16s %10.5f %10.5f %10.5f\n", name.c_str(), bp::to_flat(truth)[i].item(), fitted.item(),
                bp::to_flat(fit.standard_errors)[i].item());
    ++i;
  }
  return fit.converged() ? 0 : 1;
}
