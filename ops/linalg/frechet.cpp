// At diag(w), the derivative of f along e is f[w_i, w_j] e_ij, where the brackets are a divided difference. Along e and
// g it is the sum over m of f[w_i, w_m, w_j] (e_im g_mj + g_im e_mj). In general it is a sum over all paths from i to j
// with one step for each direction, and over all orders of the directions.
//
// A divided difference is smooth where its points meet, but its defining quotient cancels there. So close points get a
// Taylor series instead.
#include "linalg/frechet.hpp"

#include <numeric>
#include <vector>

#include "linalg/decomposition.hpp"

namespace backplane::linalg {
namespace {

/// The divided differences of f, of orders up to `order`, at the values of one matrix.
class DifferenceTable {
 public:
  DifferenceTable(PowerOrLog f, const double* w, int64_t size, std::size_t order)
      : f_(f),
        w_(w),
        size_(size),
        // Each quotient over a gap of this relative size loses its inverse, so higher orders need a wider one.
        reach_((order <= 2 ? 1.0 / 64 : 1.0 / 4) / std::max(1.0, std::abs(f.p))),
        storage_(empty({size + 1, size}, float64)),
        first_(storage_.mutable_data<double>()),
        powers_(first_ + size * size) {
    for (int64_t i = 0; i < size; ++i) {
      powers_[i] = std::pow(w[i], f.p);
      for (int64_t j = 0; j <= i; ++j) first_[i * size + j] = first_[j * size + i] = slope_between(j, i);
    }
    if (order < 2) return;
    // Those of (1 + t)^p, or of log(1 + t).
    coefficients_ = {1, f.is_log() ? 1 : f.p};
    for (std::size_t k = 2; k < order + max_terms; ++k)
      coefficients_.push_back(coefficients_.back() * (f.p - static_cast<double>(k - 1)) / static_cast<double>(k));
  }

  double first(int64_t i, int64_t j) const { return first_[i * size_ + j]; }

  /// The positions ascend, here and below.
  double second(int64_t low, int64_t middle, int64_t high) const {
    if (!are_close(low, high)) return (first(middle, high) - first(low, middle)) / (w_[high] - w_[low]);
    std::array<double, 3> scratch{};
    return by_series(std::array{low, middle, high}, scratch);
  }

  /// `scratch` is as long as `points`.
  double at(std::span<const int64_t> points, std::span<double> scratch) const {
    if (points.size() == 2) return first(points[0], points[1]);
    if (are_close(points.front(), points.back())) return by_series(points, scratch);
    return (at(points.subspan(1), scratch) - at(points.first(points.size() - 1), scratch)) /
           (w_[points.back()] - w_[points.front()]);
  }

 private:
  static constexpr std::size_t max_terms = 64;

  bool are_close(int64_t low, int64_t high) const { return w_[high] - w_[low] <= reach_ * w_[low]; }

  double slope_between(int64_t low, int64_t high) const {
    if (f_.p == 0.5) return 1 / (powers_[low] + powers_[high]);
    const double gap = w_[high] - w_[low];
    if (gap == 0) return f_.is_log() ? 1 / w_[low] : f_.p * std::pow(w_[low], f_.p - 1);
    const double log_ratio = gap / w_[low] < 1e300 ? std::log1p(gap / w_[low]) : std::log(w_[high]) - std::log(w_[low]);
    if (f_.is_log()) return log_ratio / gap;
    const double exponent = f_.p * log_ratio;
    return (std::abs(exponent) < 1 ? powers_[low] * std::expm1(exponent) : powers_[high] - powers_[low]) / gap;
  }

  /// With the points at x (1 + t), the difference of order k of t^(k + m) is the sum of all products of m of the t.
  /// sums[i] holds that for the points up to i.
  double by_series(std::span<const int64_t> points, std::span<double> sums) const {
    const std::size_t order = points.size() - 1;
    const double x = w_[points[0]];
    if (x == 0) return coefficients_[order] * std::pow(x, f_.p - static_cast<double>(order));
    std::ranges::fill(sums, 1);
    const double inverse = 1 / x;
    double total = coefficients_[order];
    for (std::size_t m = 1; m < max_terms; ++m) {
      double sum = 0;
      for (std::size_t i = 1; i <= order; ++i) sums[i] = sum += (w_[points[i]] - x) * inverse * sums[i];
      const double term = coefficients_[order + m] * sum;
      total += term;
      if (std::abs(term) <= 0x1p-54 * std::abs(total)) break;
    }
    total *= powers_[points[0]];
    for (std::size_t k = 0; k < order; ++k) total *= inverse;
    return total;
  }

  PowerOrLog f_;
  const double* w_;
  int64_t size_;
  double reach_;
  Tensor storage_;
  double* first_;
  double* powers_;
  std::vector<double> coefficients_;
};

using Directions = std::vector<MatrixView<const double>>;

/// For j <= i.
double second_order_entry(const DifferenceTable& table, const Directions& directions, int64_t i, int64_t j) {
  const MatrixView<const double> e = directions[0];
  const MatrixView<const double> g = directions[1];
  double total = 0;
  for (int64_t m = 0; m < e.rows; ++m) {
    total += table.second(std::min(m, j), std::clamp(m, j, i), std::max(m, i)) *
             (entry(e, i, m) * entry(g, j, m) + entry(g, i, m) * entry(e, j, m));
  }
  return total;
}

double any_order_entry(const DifferenceTable& table, const Directions& directions, int64_t i, int64_t j) {
  const std::size_t order = directions.size();
  std::vector<int64_t> path(order + 1);
  path.front() = i;
  path.back() = j;
  std::vector<int64_t> sorted;
  std::vector<double> scratch(order + 1);
  std::vector<std::size_t> turns(order);
  std::iota(turns.begin(), turns.end(), 0);
  for (double total = 0;;) {
    double weight = 0;
    for (bool more = true; more; more = std::ranges::next_permutation(turns).found) {
      double product = 1;
      for (std::size_t step = 0; step < order; ++step)
        product *= entry(directions[turns[step]], path[step], path[step + 1]);
      weight += product;
    }
    sorted = path;
    std::ranges::sort(sorted);
    total += weight * table.at(sorted, scratch);

    // The inner stops count up like the digits of a number.
    std::size_t stop = 1;
    while (stop < order && ++path[stop] == directions[0].rows) path[stop++] = 0;
    if (stop == order) return total;
  }
}

}  // namespace

Tensor frechet_at_diagonal(PowerOrLog f, const Tensor& w, TensorList directions) {
  Tensor result = empty_like(directions[0]);
  const Stack results(result);
  const int64_t size = results.rows;
  const std::size_t order = directions.size();
  for_each_matrix(results, [&]<class>(int64_t item) {
    const DifferenceTable table(f, columns_of(w).at<const double>(item).data, size, order);
    Directions matrices;
    for (const Tensor& direction : directions) matrices.push_back(Stack(direction).at<const double>(item));
    const MatrixView<double> derivative = results.at<double>(item);
    parallel_for(size, grain_for(order == 1 ? size : size * size), [&](int64_t begin, int64_t end) {
      for (int64_t turn = begin; turn < end; ++turn) {
        // Long and short rows alternate, to share the work evenly.
        const int64_t i = turn % 2 == 0 ? turn / 2 : size - 1 - turn / 2;
        for (int64_t j = 0; j <= i; ++j) {
          entry(derivative, i, j) = order == 1   ? table.first(i, j) * entry(matrices[0], i, j)
                                    : order == 2 ? second_order_entry(table, matrices, i, j)
                                                 : any_order_entry(table, matrices, i, j);
        }
      }
    });
    mirror_lower(derivative);
  });
  return result;
}

}  // namespace backplane::linalg
