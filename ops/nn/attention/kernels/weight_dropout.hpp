// Dropout of an attention's weights. Its mask is that of `dropout` on all the weights [..., queries, keys], but is made
// from the seed for one tile at a time.
#pragma once

#include "nn/attention/kernels/tiles.hpp"
#include "nn/kernels/dropout_mask.hpp"

namespace backplane::kernels {

struct WeightDropout {
  double p;
  int64_t seed;

  bool acts() const { return p > 0; }

  /// Writes a tile's factors, densely. With `is_key_major` they have a row for each key, and else for each query.
  template <class T>
  void fill(const AttentionSizes& sizes, const QueryTile& tile, bool is_key_major, T* factors) const {
    const DropoutMask<T> mask(p, seed);
    const uint64_t pitch = sizes.keys;
    const uint64_t first = (tile.head * sizes.queries + tile.first) * pitch;
    if (is_key_major) {
      for (int64_t j = 0; j < tile.keys; ++j) mask.fill(factors + j * tile.rows, tile.rows, first + j, pitch);
    } else {
      for (int64_t i = 0; i < tile.rows; ++i) mask.fill(factors + i * tile.keys, tile.keys, first + i * pitch, 1);
    }
  }

  Tensor all_factors(const AttentionSizes& sizes, DType dtype) const {
    const Tensor factors = empty(sizes.batch_of(sizes.queries, sizes.keys), dtype);
    dispatch_floating(dtype,
                      [&]<class T> { DropoutMask<T>(p, seed).fill(factors.mutable_data<T>(), factors.numel(), 0, 1); });
    return factors;
  }
};

}  // namespace backplane::kernels
