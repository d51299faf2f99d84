#include "calls/matrices.hpp"

#include <numeric>

namespace backplane::gradcheck {
namespace {

/// `count` orthonormal vectors of `size`, by Gram-Schmidt.
std::vector<Vector> orthonormal(std::size_t count, std::size_t size, Generator& random) {
  std::vector<Vector> basis;
  while (basis.size() < count) {
    Vector next(size);
    for (double& each : next) each = random.normal();
    for (const Vector& earlier : basis) {
      const double overlap = dot(next, earlier);
      for (std::size_t i = 0; i < size; ++i) next[i] -= overlap * earlier[i];
    }
    const double length = norm(next);
    for (double& each : next) each /= length;
    basis.push_back(std::move(next));
  }
  return basis;
}

void fill_from_spectrum(std::span<double> matrix, std::size_t rows, std::size_t columns, Structure structure,
                        Generator& random) {
  const std::size_t rank = std::min(rows, columns);
  const bool separated = structure == Structure::separated;
  const bool same_sides = structure == Structure::spd || (separated && rows == columns);
  const std::vector<Vector> left = orthonormal(rank, rows, random);
  const std::vector<Vector> right = same_sides ? left : orthonormal(rank, columns, random);
  for (std::size_t k = 0; k < rank; ++k) {
    const double value = separated ? random_sign(random) * (0.5 * static_cast<double>(k + 1) + between(random, 0, 0.2))
                                   : between(random, 0.5, 2.5);
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j) matrix[i * columns + j] += value * (left[k][i] * right[k][j]);
    }
  }
  // A small skew part avoids the special case of a symmetric matrix, and keeps both the singular values and the
  // eigenvalues of the symmetric part apart.
  for (std::size_t i = 0; separated && same_sides && i < rows; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const double skew = between(random, -0.05, 0.05) / std::sqrt(static_cast<double>(rows));
      matrix[i * columns + j] += skew;
      matrix[j * columns + i] -= skew;
    }
  }
}

void fill_matrix(std::span<double> matrix, std::size_t rows, std::size_t columns, Structure structure,
                 Generator& random) {
  if (structure != Structure::symmetric && structure != Structure::diagonally_dominant) {
    return fill_from_spectrum(matrix, rows, columns, structure, random);
  }
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < columns; ++j) {
      double& entry = matrix[i * columns + j];
      if (structure == Structure::symmetric) {
        entry = j < i ? matrix[j * columns + i] : random.normal();
      } else {
        entry = i == j ? random_sign(random) * between(random, 1, 2)
                       : between(random, -1, 1) / static_cast<double>(std::max(rows, columns));
      }
    }
  }
}

}  // namespace

Vector structured_values(Dims shape, Structure structure, double scale, Generator& random) {
  const std::string_view name = structure_names[static_cast<std::size_t>(structure)];
  require(shape.rank() >= (structure == Structure::simplex ? 1 : 2), "shape ", shape, " has too few dims to be ", name);
  const auto columns = static_cast<std::size_t>(shape.back());
  const auto rows = static_cast<std::size_t>(structure == Structure::simplex ? 1 : shape[shape.rank() - 2]);
  require(rows == columns || (structure != Structure::spd && structure != Structure::symmetric), "shape ", shape,
          " is not square, so it cannot be ", name);

  Vector values(static_cast<std::size_t>(shape.product()));
  for (std::size_t start = 0; start < values.size(); start += rows * columns) {
    const std::span<double> item = std::span(values).subspan(start, rows * columns);
    if (structure == Structure::simplex) {
      for (double& each : item) each = std::exp(random.normal());
      scale = 1 / std::accumulate(item.begin(), item.end(), 0.0);
    } else {
      fill_matrix(item, rows, columns, structure, random);
    }
    for (double& each : item) each *= scale;
  }
  return values;
}

}  // namespace backplane::gradcheck
