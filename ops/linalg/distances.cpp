#include "linalg/distances.hpp"

#include <backplane/kernels/math.hpp>
#include <backplane/ops.hpp>

#include "linalg/point_strips.hpp"

namespace backplane::linalg {
namespace {

constexpr int tile_rows = 8;

/// The pairs of a few points of `a` with one strip of `b`.
template <class T>
struct PairTile {
  using Pack = simd::Pack<T>;
  using Packs = std::array<Pack, tile_rows>;

  /// For each row, repeats total = term(total, difference, row, coordinate), starting from 0. It does so for blocks of
  /// coordinates and joins their totals, which keeps long sums accurate.
  template <class Term, class Join = std::plus<>>
  HWY_INLINE Packs fold(const Term& term, const Join& join = {}) const {
    constexpr int64_t block = 256;
    Packs totals;
    for (int64_t begin = 0; begin == 0 || begin < dims; begin += block) {
      Packs partial;
#pragma GCC unroll 8
      for (int r = 0; r < tile_rows; ++r) partial[r] = 0;
      for (int64_t k = begin; k < std::min(begin + block, dims); ++k) {
        const Pack others = Pack::load(strip + k * Pack::lanes);
#pragma GCC unroll 8
        for (int r = 0; r < tile_rows; ++r) partial[r] = term(partial[r], a[starts[r] + k] - others, r, k);
      }
#pragma GCC unroll 8
      for (int r = 0; r < tile_rows; ++r) totals[r] = begin == 0 ? partial[r] : join(totals[r], partial[r]);
    }
    return totals;
  }

  const T* a;
  /// Where each point begins in `a`. Beyond the last point they repeat it.
  std::array<int64_t, tile_rows> starts;
  const T* strip;
  int64_t dims;
};

template <class T, class Pack = simd::Pack<T>>
auto largest_differences(const PairTile<T>& tile) {
  return tile.fold([](Pack total, Pack x, int, int64_t) { return maximum(total, abs(x)); },
                   [](Pack x, Pack y) { return maximum(x, y); });
}

/// Divides by the largest difference first, so that no power overflows and none that matters underflows.
template <class T, class Pack = simd::Pack<T>>
HWY_NOINLINE auto scaled_distances(const PairTile<T>& tile, T p) {
  const auto scales = largest_differences(tile);
  auto norms =
      tile.fold([&](Pack total, Pack x, int r, int64_t) { return total + power_near_one(abs(x) / scales[r], p); });
  for (int r = 0; r < tile_rows; ++r) {
    const Pack scale = scales[r];
    norms[r] = where((scale == 0) | (scale == simd::infinity<T>), scale, scale * power_near_one(norms[r], 1 / p));
  }
  return norms;
}

template <class T, class Pack = simd::Pack<T>>
HWY_INLINE auto euclidean_distances(const PairTile<T>& tile) {
  // Above this, squares that underflowed cannot have mattered.
  constexpr T min_safe_total = std::is_same_v<T, float> ? 1e-28 : 1e-280;
  auto norms = tile.fold([](Pack total, Pack x, int, int64_t) { return mul_add(x, x, total); });
  Pack least = norms[0];
  Pack all_totals = 0;
#pragma GCC unroll 8
  for (Pack& norm : norms) {
    least = fast_min(least, norm);
    all_totals += norm;
    norm = sqrt(norm);
  }
  if (all((least >= min_safe_total) & isfinite(all_totals))) return norms;
  // Mostly the cause is points that coincide. A pair that was in range keeps its value, whatever its neighbours are.
  const auto largest = largest_differences(tile);
  const auto is_right = [&](int r) {
    return ((norms[r] >= std::sqrt(min_safe_total)) & isfinite(norms[r])) | (largest[r] == 0);
  };
  for (int first = 0; first < tile_rows; ++first) {
    if (all(is_right(first))) continue;
    const auto scaled = scaled_distances(tile, T{2});
    for (int r = first; r < tile_rows; ++r) norms[r] = where(is_right(r), norms[r], scaled[r]);
    break;
  }
  return norms;
}

/// The [..., n, m] tensor whose tiles are of_tile(tile).
template <class T, class OfTile>
Tensor over_pairs(const Tensor& a, const Tensor& b, const OfTile& of_tile) {
  const Tensor dense = a.contiguous();
  const Stack points(dense);
  const int64_t columns = b.size(-2);
  Tensor result = empty_stack(points.batch, {points.rows, columns}, a.dtype());
  if (result.numel() == 0) return result;
  const PointStrips<T> strips(b);
  strips.read(b);
  T* const out = result.mutable_data<T>();
  const int64_t tiles = kernels::divide_up(points.rows, tile_rows);
  parallel_for(points.count() * tiles, grain_for(columns * (points.columns + 4)), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t item = task / tiles;
      const int64_t height = std::min<int64_t>(tile_rows, points.rows - task % tiles * tile_rows);
      const int64_t first = item * points.rows + task % tiles * tile_rows;
      PairTile<T> tile{dense.data<T>(), {}, nullptr, points.columns};
      for (int r = 0; r < tile_rows; ++r) tile.starts[r] = (first + std::min<int64_t>(r, height - 1)) * points.columns;
      for (int64_t index = 0; index < strips.count; ++index) {
        tile.strip = strips.strip(item, index);
        const auto values = of_tile(tile);
        const int64_t j = index * strips.lanes;
        for (int r = 0; r < height; ++r) values[r].store(out + (first + r) * columns + j, columns - j);
      }
    }
  });
  return result;
}

template <class T, class Pack = simd::Pack<T>>
Tensor distances_in(const Tensor& a, const Tensor& b, double p) {
  if (2 * b.size(-2) <= Pack::lanes && a.size(-2) > b.size(-2)) return distances_in<T>(b, a, p).T().contiguous();
  if (p == 2) return over_pairs<T>(a, b, [](const PairTile<T>& tile) { return euclidean_distances(tile); });
  return over_pairs<T>(a, b, [p](const PairTile<T>& tile) {
    if (p == 1) return tile.fold([](Pack total, Pack x, int, int64_t) { return total + abs(x); });
    if (p == 0) return tile.fold([](Pack total, Pack x, int, int64_t) { return total + abs(sign(x)); });
    return std::isinf(p) ? largest_differences(tile) : scaled_distances(tile, finite_exponent<T>(p));
  });
}

}  // namespace

Tensor pairwise_distances(const Tensor& a, const Tensor& b, double p) {
  return dispatch_floating(a.dtype(), [&]<class T> { return distances_in<T>(a, b, p); });
}

Tensor projected_differences(const Tensor& directions, const Tensor& a, const Tensor& b) {
  const Tensor dense = directions.contiguous();
  return dispatch_floating(a.dtype(), [&]<class T> {
    using Pack = simd::Pack<T>;
    return over_pairs<T>(a, b, [along = dense.data<T>()](const PairTile<T>& tile) {
      return tile.fold(
          [&](Pack total, Pack x, int r, int64_t k) { return mul_add(x, along[tile.starts[r] + k], total); });
    });
  });
}

}  // namespace backplane::linalg
