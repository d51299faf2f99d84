// Finds where a plate has corroded, from a noisy film of it after a flash of heat. It calibrates the heat capacities of
// all 1,000 cells of a simulator that was not written for this.
#include <backplane/ad/eigen.hpp>
#include <backplane/lbfgs.hpp>
#include <cstdio>
#include <random>

#include "plate.hpp"

namespace bp = backplane;

namespace {

constexpr int frames = 8;
constexpr double noise = 0.01;

/// 1 where the plate is sound, and less in two pits.
Eigen::VectorXd true_capacities() {
  return Eigen::VectorXd::NullaryExpr(plate::cells, [](Eigen::Index cell) {
    const auto [y, x] = std::div(static_cast<int>(cell), plate::width);
    const auto pit = [=](int pit_x, int pit_y, double radius) {
      return std::exp(-std::pow(std::hypot(x - pit_x, y - pit_y) / radius, 4));
    };
    return 1 - 0.5 * pit(10, 8, 5) - 0.3 * pit(29, 16, 7);
  });
}

void draw(const Eigen::VectorXd& capacities) {
  for (int cell = 0; cell < plate::cells; ++cell) {
    std::putchar(capacities[cell] < 0.6 ? '#' : capacities[cell] < 0.85 ? '+' : '.');
    if ((cell + 1) % plate::width == 0) std::putchar('\n');
  }
}

}  // namespace

int main() {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto draw_noise = [&] { return noise * normal(random); };
  const Eigen::VectorXd truth = true_capacities();
  const Eigen::VectorXd flash = Eigen::VectorXd::Ones(plate::cells);
  const Eigen::MatrixXd film =
      plate::simulate(truth, flash, frames) + Eigen::MatrixXd::NullaryExpr(plate::cells, frames, draw_noise);

  // The parameters are logarithms, so that each capacity stays positive.
  const auto misfit = [&]<class T>(std::span<const T> logs) -> T {
    const Eigen::VectorX<T> capacities = Eigen::ArrayX<T>::Map(logs.data(), plate::cells).exp();
    return (plate::simulate(capacities, flash, frames) - film).squaredNorm();
  };
  const auto fit = bp::lbfgs(misfit, std::vector<double>(plate::cells));
  const Eigen::VectorXd fitted = Eigen::ArrayXd::Map(fit.point.data(), plate::cells).exp();

  draw(fitted);
  const auto typical = [](const auto& errors) { return errors.norm() / std::sqrt(errors.size()); };
  std::printf("parameters: %d\n", plate::cells);
  std::printf("iterations: %d\n", static_cast<int>(fit.iterations));
  std::printf("error at the start: %.4f\n", typical(truth - Eigen::VectorXd::Ones(plate::cells)));
  std::printf("error at the end: %.4f\n", typical(truth - fitted));
  return fit.converged() ? 0 : 1;
}
