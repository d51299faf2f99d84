// Heat in a thin plate whose thickness varies. It is written for any number type, and knows nothing of derivatives.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCholesky>
#include <stdexcept>
#include <vector>

namespace plate {

constexpr int width = 40;
constexpr int height = 25;
constexpr int cells = width * height;

/// The heat that each cell loses to its neighbours, by the cells' temperatures. The edges are insulated.
inline Eigen::SparseMatrix<double> conduction() {
  std::vector<Eigen::Triplet<double>> terms;
  const auto join = [&](int a, int b) { terms.insert(terms.end(), {{a, a, 1}, {b, b, 1}, {a, b, -1}, {b, a, -1}}); };
  for (int cell = 0; cell < cells; ++cell) {
    if (cell % width > 0) join(cell, cell - 1);
    if (cell >= width) join(cell, cell - width);
  }
  Eigen::SparseMatrix<double> matrix(cells, cells);
  matrix.setFromTriplets(terms.begin(), terms.end());
  return matrix;
}

/// The temperatures after a flash of heat, with a column for each frame of the camera, by Euler's implicit method.
template <class T>
Eigen::MatrixX<T> simulate(const Eigen::VectorX<T>& heat_capacity, const Eigen::VectorXd& flash, int frames) {
  constexpr double interval = 0.1;
  Eigen::SparseMatrix<T> system = (interval * conduction()).cast<T>();
  system.diagonal() += heat_capacity;
  const Eigen::SimplicialLDLT<Eigen::SparseMatrix<T>> solver(system);
  if (solver.info() != Eigen::Success) throw std::runtime_error("the heat capacities must be positive");

  Eigen::MatrixX<T> film(cells, frames);
  Eigen::VectorX<T> heat = flash.cast<T>();
  for (int frame = 0; frame < frames; ++frame) {
    film.col(frame) = solver.solve(heat);
    heat = heat_capacity.cwiseProduct(film.col(frame));
  }
  return film;
}

}  // namespace plate
