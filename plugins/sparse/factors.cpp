// Forward and back substitution.
#include "factors.hpp"

#include <backplane/create.hpp>
#include <backplane/parallel.hpp>

namespace backplane::sparse {
namespace {

/// A triangle with ones on its diagonal, by columns. It solves in place, for the `width` columns of a row-major x.
/// `Width` is an integer, or a constant 1 that lets the compiler drop the innermost loops.
struct Triangle {
  int64_t size;
  bool is_lower;
  const int64_t* starts;
  const int64_t* rows;
  const double* entries;

  template <class Width>
  void solve(double* x, Width width) const {
    for (int64_t step = 0; step < size; ++step) {
      const int64_t column = is_lower ? step : size - 1 - step;
      for (int64_t k = starts[column]; k < starts[column + 1]; ++k) {
        subtract(x + rows[k] * width, entries[k], x + column * width, width);
      }
    }
  }

  template <class Width>
  void solve_transposed(double* x, Width width) const {
    for (int64_t step = 0; step < size; ++step) {
      const int64_t column = is_lower ? size - 1 - step : step;
      if (width == 1) {
        // In a register, or each term would wait for the last one's store.
        double total = x[column];
        for (int64_t k = starts[column]; k < starts[column + 1]; ++k) total -= entries[k] * x[rows[k]];
        x[column] = total;
        continue;
      }
      for (int64_t k = starts[column]; k < starts[column + 1]; ++k) {
        subtract(x + column * width, entries[k], x + rows[k] * width, width);
      }
    }
  }

  static void subtract(double* __restrict to, double factor, const double* __restrict from, int64_t count) {
    for (int64_t i = 0; i < count; ++i) to[i] -= factor * from[i];
  }
};

/// Solves for `width` adjacent columns of b, whose rows and those of x lie `pitch` apart.
template <class Width>
void substitute(const Factors& factors, bool transposed, const double* b, double* x, int64_t pitch, Width width) {
  const int64_t size = factors.pivots.numel();
  const bool is_symmetric = factors.starts.numel() == size + 1;
  const Triangle lower{size, true, factors.starts.data<int64_t>(), factors.rows.data<int64_t>(),
                       factors.entries.data<double>()};
  const Triangle upper{size, false, lower.starts + size, lower.rows, lower.entries};
  const auto* pivots = factors.pivots.data<double>();
  const auto* scales = factors.row_scales.data<double>();
  const auto* places_of_b = (transposed ? factors.column_places : factors.row_places).data<int64_t>();
  const auto* places_of_x = (transposed ? factors.row_places : factors.column_places).data<int64_t>();

  std::vector<double> work(size * width);
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < width; ++j)
      work[places_of_b[i] * width + j] = b[i * pitch + j] * (transposed ? 1 : scales[i]);
  }
  if (transposed && !is_symmetric) {
    upper.solve_transposed(work.data(), width);
  } else {
    lower.solve(work.data(), width);
  }
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < width; ++j) work[i * width + j] /= pivots[i];
  }
  if (transposed || is_symmetric) {
    lower.solve_transposed(work.data(), width);
  } else {
    upper.solve(work.data(), width);
  }
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < width; ++j)
      x[i * pitch + j] = work[places_of_x[i] * width + j] * (transposed ? scales[i] : 1);
  }
}

}  // namespace

Tensor Factors::solve(const Tensor& b, bool transposed) const {
  if (b.numel() == 0) return empty_like(b);
  const int64_t width = checked_width(b);
  const Tensor wide = b.to(float64);
  const Tensor x = empty_like(wide);
  const auto* in = wide.data<double>();
  auto* out = x.mutable_data<double>();
  parallel_for(width, grain_for(entries.numel() + pivots.numel()), [&](int64_t begin, int64_t end) {
    if (end - begin == 1) {
      substitute(*this, transposed, in + begin, out + begin, width, std::integral_constant<int64_t, 1>());
    } else {
      substitute(*this, transposed, in + begin, out + begin, width, end - begin);
    }
  });
  return x.to(b.dtype());
}

}  // namespace backplane::sparse
