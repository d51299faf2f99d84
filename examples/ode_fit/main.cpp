// Fits a predator-prey model to noisy counts, by differentiating through its integrator, and says how sure the fit is.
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

constexpr int observations = 40;
constexpr double interval = 0.5;
constexpr double noise = 0.05;  // of the logarithm of a count

/// The logarithms of [prey, predators] at each observation, by the classical Runge-Kutta method.
template <class T>
bp::Tensor simulate(const Ecology<T>& ecology) {
  const bp::Tensor p = bp::to_flat(ecology);
  const bp::Tensor own_rate = bp::stack({p[0], -p[2]});
  const bp::Tensor coupling = bp::stack({-p[1], p[3]});
  const auto slope = [&](const bp::Tensor& logs) { return own_rate + coupling * bp::flip(bp::exp(logs), 0); };

  constexpr int substeps = 2;
  constexpr double h = interval / substeps;
  bp::Tensor y = bp::log(p[bp::Slice(4)]);
  std::vector<bp::Tensor> path;
  for (int step = 0; step < observations * substeps; ++step) {
    if (step % substeps == 0) path.push_back(y);
    const bp::Tensor k1 = slope(y);
    const bp::Tensor k2 = slope(y + h / 2 * k1);
    const bp::Tensor k3 = slope(y + h / 2 * k2);
    const bp::Tensor k4 = slope(y + h * k3);
    y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  }
  return bp::stack(path);
}

}  // namespace

int main() {
  const Ecology<double> truth{0.55, 0.028, 0.8, 0.024, 33, 6};
  const bp::Tensor observed = simulate(truth) + noise * bp::randn({observations, 2}, bp::float64);

  const auto negative_log_likelihood = [&](const Ecology<bp::Tensor>& ecology) {
    const bp::Tensor residuals = (simulate(ecology) - observed) / noise;
    return bp::sum(residuals * residuals) / 2;
  };
  const auto fit = bp::lbfgs(negative_log_likelihood, Ecology<double>{0.7, 0.04, 0.7, 0.03, 30, 5});
  std::cout << "stopped after " << fit.iterations << " iterations: " << to_string(fit.stop) << '\n';

  // Near its maximum a likelihood is a normal density, whose covariance is the inverse of this Hessian.
  const bp::Tensor covariance = bp::inv(bp::hessian(negative_log_likelihood)(fit.point));
  const bp::Tensor errors = bp::sqrt(bp::diagonal(covariance));

  std::printf("%-16s %10s %10s %10s\n", "parameter", "true", "fitted", "std. error");
  int64_t i = 0;
  for (const auto& [name, fitted] : bp::named_leaves(fit.point)) {
    std::printf("%-16s %10.5f %10.5f %10.5f\n", name.c_str(), bp::to_flat(truth)[i].item(), fitted.item(),
                errors[i].item());
    ++i;
  }
  return fit.converged() ? 0 : 1;
}
