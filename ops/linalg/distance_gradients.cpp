// Each SIMD lane takes one point of `a`, and sums over the points of `b`, a block at a time.
#include <backplane/kernels/math.hpp>
#include <backplane/ops.hpp>

#include "linalg/distances.hpp"
#include "linalg/point_strips.hpp"

namespace backplane::linalg {
namespace {

constexpr int64_t block_points = 64;

/// The pairs of one strip of `a` with a block of points of `b`.
template <class T>
struct PairBlock {
  using Pack = simd::Pack<T>;
  using Packs = std::array<Pack, block_points>;

  /// The block's part of a dense [..., m, n] tensor. Spare lanes repeat the first.
  HWY_INLINE Pack load(const T* pairs, int64_t j) const {
    return Pack::load_repeating(pairs + first_pair + j * pair_stride, width);
  }
  HWY_INLINE Pack difference(int64_t j, int64_t k) const {
    return Pack::load(strip + k * Pack::lanes) - b[j * dims + k];
  }

  /// Adds the terms of all points to each coordinate of `sums`. term(total, difference, point) adds to its total.
  template <class Term>
  HWY_INLINE void accumulate(const Term& term) const {
    int64_t k = 0;
    for (; k + 6 <= dims; k += 6) accumulate_from<6>(k, term);
    for (; k + 2 <= dims; k += 2) accumulate_from<2>(k, term);
    if (k < dims) accumulate_from<1>(k, term);
  }

  template <int Count, class Term>
  HWY_INLINE void accumulate_from(int64_t k, const Term& term) const {
    std::array<Pack, Count> totals;
#pragma GCC unroll 6
    for (int s = 0; s < Count; ++s) totals[s] = 0;
    for (int64_t j = 0; j < count; ++j) {
#pragma GCC unroll 6
      for (int s = 0; s < Count; ++s) totals[s] = term(totals[s], difference(j, k + s), j);
    }
#pragma GCC unroll 6
    for (int s = 0; s < Count; ++s) {
      T* const sum = sums + (k + s) * Pack::lanes;
      (Pack::load(sum) + totals[s]).store(sum);
    }
  }

  const T* strip;
  T* sums;
  int64_t width;
  const T* b;
  int64_t count;
  int64_t dims;
  int64_t first_pair;
  int64_t pair_stride;
};

/// The tensor like `a` to which add_block(block) has added every block.
template <class T, class AddBlock>
Tensor over_blocks(const Tensor& a, const Tensor& b, const AddBlock& add_block) {
  if (a.numel() == 0 || b.numel() == 0) return zeros(a.shape(), a.dtype());
  const Tensor others = b.contiguous();
  const Stack points(a);
  const int64_t count = b.size(-2);
  const int64_t dims = points.columns;
  const PointStrips<T> strips(points);
  const PointStrips<T> sums(points);
  strips.read(points);
  parallel_for(points.count() * strips.count, grain_for(count * (dims + 4)), [&](int64_t begin, int64_t end) {
    // Neighbouring strips read the same cache lines of the pairs, so they take each block together.
    constexpr int64_t group = 16;
    for (int64_t first_task = begin; first_task < end; first_task += group) {
      for (int64_t j = 0; j < count; j += block_points) {
        for (int64_t task = first_task; task < std::min(first_task + group, end); ++task) {
          const int64_t other = task / strips.count * count + j;
          const int64_t i = task % strips.count * strips.lanes;
          add_block(PairBlock<T>{strips.strip(0, task), sums.strip(0, task), points.rows - i,
                                 others.data<T>() + other * dims, std::min(block_points, count - j), dims,
                                 other * points.rows + i, points.rows});
        }
      }
    }
  });
  Tensor result = empty(a.shape(), a.dtype());
  sums.write(result);
  return result;
}

template <class T, class Pack = simd::Pack<T>>
HWY_NOINLINE void add_weighted(const PairBlock<T>& block, const typename PairBlock<T>::Packs& weights) {
  block.accumulate([&](Pack total, Pack x, int64_t j) { return mul_add(weights[j], x, total); });
}

/// Adds the gradient for any p. A coordinate in which two points agree gets none.
template <class T, class Pack = simd::Pack<T>>
HWY_NOINLINE void add_slopes(const PairBlock<T>& block, const T* grad, const T* distances, double p) {
  typename PairBlock<T>::Packs weights;
  for (int64_t j = 0; j < block.count; ++j) weights[j] = block.load(grad, j);
  const auto with_sign = [](Pack magnitude, Pack x) { return where(x == 0, 0, sign(x) * magnitude); };
  if (p == 1) return block.accumulate([&](Pack total, Pack x, int64_t j) { return total + with_sign(weights[j], x); });

  if (std::isinf(p)) {
    const auto is_largest = [&](Pack x, int64_t j) { return (abs(x) == block.load(distances, j)) | isnan(x); };
    for (int64_t j = 0; j < block.count; ++j) {
      Pack ties = 0;
      for (int64_t k = 0; k < block.dims; ++k) ties += where(is_largest(block.difference(j, k), j), Pack(1), 0);
      weights[j] = weights[j] / ties;
    }
    return block.accumulate(
        [&](Pack total, Pack x, int64_t j) { return total + where(is_largest(x, j), with_sign(weights[j], x), 0); });
  }
  block.accumulate([&, exponent = finite_exponent<T>(p - 1)](Pack total, Pack x, int64_t j) {
    return total + with_sign(weights[j] * power_near_one(abs(x) / block.load(distances, j), exponent), x);
  });
}

/// One division for each pair, unless a distance is so extreme that its inverse could leave the range.
template <class T, class Pack = simd::Pack<T>>
void add_euclidean_slopes(const PairBlock<T>& block, const T* grad, const T* distances) {
  constexpr T limit = std::is_same_v<T, float> ? 1e12 : 1e100;
  typename PairBlock<T>::Packs weights;
  for (int64_t j = 0; j < block.count; ++j) {
    const Pack distance = block.load(distances, j);
    if (!all((distance == 0) | ((distance > 1 / limit) & (distance < limit))))
      return add_slopes(block, grad, distances, 2);
    weights[j] = where(distance == 0, 0, block.load(grad, j) / distance);
  }
  add_weighted(block, weights);
}

}  // namespace

Tensor gradient_of_distances(const Tensor& grad, const Tensor& distances, const Tensor& a, const Tensor& b, double p) {
  const Tensor dense_grad = grad.T().contiguous();
  const Tensor dense_distances = p == 1 ? dense_grad : distances.T().contiguous();
  return dispatch_floating(a.dtype(), [&]<class T> {
    return over_blocks<T>(a, b,
                          [p, g = dense_grad.data<T>(), d = dense_distances.data<T>()](const PairBlock<T>& block) {
                            p == 2 ? add_euclidean_slopes(block, g, d) : add_slopes(block, g, d, p);
                          });
  });
}

Tensor weighted_differences(const Tensor& weights, const Tensor& a, const Tensor& b) {
  const Tensor dense = weights.T().contiguous();
  return dispatch_floating(a.dtype(), [&]<class T> {
    return over_blocks<T>(a, b, [pairs = dense.data<T>()](const PairBlock<T>& block) {
      typename PairBlock<T>::Packs loaded;
      for (int64_t j = 0; j < block.count; ++j) loaded[j] = block.load(pairs, j);
      add_weighted(block, loaded);
    });
  });
}

}  // namespace backplane::linalg
