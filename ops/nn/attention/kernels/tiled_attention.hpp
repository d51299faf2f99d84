// Attention for a tile of queries at a time, against the keys that they can see. Only one tile's weights exist at
// once, and the backward recomputes them, so memory is linear in the length of the sequences.
#pragma once

#include <backplane/function.hpp>

#include "kernels/tensor_reuse.hpp"
#include "nn/attention/kernels/tiles.hpp"
#include "nn/attention/kernels/weight_dropout.hpp"
#include "nn/kernels/buffers.hpp"
#include "nn/kernels/columns.hpp"

namespace backplane::kernels {

template <class T>
HWY_NOINLINE void multiply_weights(const QueryTile& tile, const T* weights, const T* factors, T* products) {
#pragma omp simd
  for (int64_t i = 0; i < tile.rows * tile.keys; ++i) products[i] = weights[i] * factors[i];
}

/// Makes a tile's weights from the inputs.
template <class T>
struct AttentionWeights {
  using Pack = simd::Pack<T>;

  const AttentionSizes& sizes;
  WeightDropout dropout;
  Tensor converted_mask;
  HeadMatrices<const T> query;
  HeadMatrices<const T> key;
  HeadMatrices<const T> addend;
  HeadMatrices<const bool> allowed;

  AttentionWeights(const AttentionSizes& checked, const Tensor& queries, const Tensor& keys, const Tensor& mask,
                   WeightDropout drop)
      : sizes(checked),
        dropout(drop),
        converted_mask(mask.defined() && is_floating(mask.dtype()) ? mask.to(dtype_of<T>) : Tensor()),
        query(sizes, queries),
        key(sizes, keys),
        addend(sizes, converted_mask),
        allowed(sizes, kept_if(!converted_mask.defined(), mask)) {}

  /// Whether a tile's weights are stored transposed, with a query in each lane. Short rows then need no sums across
  /// lanes.
  bool is_key_major(const QueryTile& tile) const {
    return !addend.defined() && !allowed.defined() && tile.rows >= Pack::lanes && tile.keys <= 256;
  }

  MatrixView<const T> of(const QueryTile& tile, T* memory) const {
    return is_key_major(tile) ? key_major(tile, memory) : query_major(tile, memory);
  }

  /// The weights after dropout, in `memory`, which may be where they are. `factors` gets the mask, in their layout.
  MatrixView<const T> dropped(const QueryTile& tile, MatrixView<const T> weights, T* factors, T* memory) const {
    if (!dropout.acts()) return weights;
    dropout.fill(sizes, tile, is_key_major(tile), factors);
    multiply_weights(tile, weights.data, factors, memory);
    weights.data = memory;
    return weights;
  }

  HWY_FLATTEN void softmax_of_columns(const QueryTile& tile, ColumnPack<T> visible, T* scores) const {
    if (sizes.is_causal) {
      const int64_t first_query = tile.first + visible.first;
      visible.rows = std::min(tile.keys, first_query + visible.width);
      for (int64_t j = first_query + 1; j < tile.keys; ++j) {
        const PackPosition<T> at{visible.first + j * visible.stride, j, visible.width};
        at.store(scores,
                 j < visible.rows ? where(Pack::first(j - first_query), -simd::infinity<T>, at.load(scores)) : 0);
      }
    }
    const Pack row_max = visible.max_of(scores);
    const Pack total = sum_of_exponentials(visible, scores, where(row_max == -simd::infinity<T>, 0, row_max), scores);
    const Pack factor = where(total == 0, 0, 1 / total);
    // A masked key keeps its weight of 0 even if the other scores are NaN.
    visible.for_each([&](PackPosition<T> at) {
      const int64_t hidden = sizes.is_causal ? at.column - tile.first - visible.first : 0;
      const Pack weight = at.load(scores) * factor;
      at.store(scores, hidden > 0 ? where(Pack::first(hidden), 0, weight) : weight);
    });
  }

  MatrixView<const T> key_major(const QueryTile& tile, T* memory) const {
    const MatrixView<T> scores = row_major(memory, tile.keys, tile.rows);
    gemm<T>(scores, tile.by_key(key, sizes.key_width), tile.by_query(query, sizes.key_width).transposed(), sizes.scale);
    for_each_pack<T>(tile.rows, [&](int64_t i, int64_t count) {
      softmax_of_columns(tile, {i, count, tile.keys, tile.rows}, memory);
    });
    return scores.as_const().transposed();
  }

  MatrixView<const T> query_major(const QueryTile& tile, T* memory) const {
    const MatrixView<T> scores = row_major(memory, tile.rows, tile.keys);
    gemm<T>(scores, tile.by_query(query, sizes.key_width), tile.by_key(key, sizes.key_width).transposed(), sizes.scale);
    if (addend.defined())
      apply_mask(scores, tile.by_query(addend, tile.keys), [](T score, T term) { return score + term; });
    if (allowed.defined()) {
      // Loops that load bools are not vectorised; those that load bytes are.
      const auto [data, rows, columns, row_stride, column_stride] = tile.by_query(allowed, tile.keys);
      const MatrixView<const uint8_t> bytes{reinterpret_cast<const uint8_t*>(data), rows, columns, row_stride,
                                            column_stride};
      apply_mask(scores, bytes, [](T score, uint8_t keep) { return keep != 0 ? score : -simd::infinity<T>; });
    }
    for (int64_t i = 0; i < tile.rows; ++i) {
      T* row = memory + i * tile.keys;
      const Segments<T> visible{0, sizes.is_causal ? std::min(tile.keys, tile.first + i + 1) : tile.keys};
      // A row that is masked throughout gets weights of 0.
      const Pack row_max = visible.max_of(row);
      const Pack total = sum_of_exponentials(visible, row, where(row_max == -simd::infinity<T>, 0, row_max), row);
      scale_and_shift<T>(visible, row, where(total == 0, 0, 1 / total), 0, row);
      std::fill(row + visible.length, row + tile.keys, 0);
    }
    return scores.as_const();
  }

  template <class Element, class Combine>
  static void apply_mask(MatrixView<T> scores, MatrixView<const Element> mask, Combine combine) {
    for (int64_t i = 0; i < scores.rows; ++i) {
      T* row = scores.data + i * scores.row_stride;
      const Element* from = mask.data + i * mask.row_stride;
      if (mask.column_stride == 1) {
#pragma omp simd
        for (int64_t j = 0; j < scores.columns; ++j) row[j] = combine(row[j], from[j]);
      } else {
        for (int64_t j = 0; j < scores.columns; ++j) row[j] = combine(row[j], from[j * mask.column_stride]);
      }
    }
  }
};

template <class T>
void attend(const AttentionWeights<T>& weights, const Tensor& values, const Tensor& result) {
  const AttentionSizes& sizes = weights.sizes;
  const HeadMatrices<const T> value(sizes, values);
  const HeadMatrices<T> y(sizes, result);
  const int64_t tiles = sizes.tiles();
  parallel_for(sizes.heads * tiles, sizes.grain(sizes.tile_height()), [&](int64_t begin, int64_t end) {
    const Workspace<T> memory({weights.dropout.acts() ? 2 : 1, sizes.tile_height(), sizes.keys});
    for (int64_t item = begin; item < end; ++item) {
      // Early and late tiles alternate, since under a causal mask the late ones take longer.
      const int64_t k = item % tiles;
      const QueryTile tile(sizes, item / tiles, k % 2 == 0 ? k / 2 : tiles - 1 - k / 2);
      T* const factors = memory.data() + tile.rows * tile.keys;
      gemm<T>(tile.by_query(y, sizes.value_width),
              weights.dropped(tile, weights.of(tile, memory.data()), factors, memory.data()),
              tile.by_key(value, sizes.value_width));
    }
  });
}

/// The gradients of query, key and value have the whole batch, so that no two heads add to one element.
template <class T>
class AttentionGradients {
 public:
  AttentionGradients(const AttentionWeights<T>& weights, const Tensor& value, const Tensor& grad,
                     const Tensors<4>& grads)
      : weights_(weights),
        sizes_(weights.sizes),
        value_(sizes_, value),
        upstream_(sizes_, grad),
        of_query_(sizes_, grads[0]),
        of_key_(sizes_, grads[1]),
        of_value_(sizes_, grads[2]) {}

  /// Fills the gradients for some heads, and adds to `mask_gradient` if that is defined.
  void run(int64_t first_head, int64_t last_head, const HeadMatrices<T>& mask_gradient) const {
    const Workspace<T> memory({weights_.dropout.acts() ? 3 : 2, sizes_.tile_height(), sizes_.keys});
    for (int64_t head = first_head; head < last_head; ++head) {
      if (of_key_.defined()) clear_head(of_key_, head, sizes_.key_width);
      if (of_value_.defined()) clear_head(of_value_, head, sizes_.value_width);
      for (int64_t tile = 0; tile < sizes_.tiles(); ++tile)
        run_tile({sizes_, head, tile}, memory.data(), mask_gradient);
    }
  }

 private:
  void clear_head(const HeadMatrices<T>& dense, int64_t head, int64_t width) const {
    std::fill_n(dense.block(head, 0, sizes_.keys, width).data, sizes_.keys * width, 0);
  }

  void run_tile(const QueryTile& tile, T* memory, const HeadMatrices<T>& of_mask) const {
    const int64_t key_width = sizes_.key_width;
    const int64_t value_width = sizes_.value_width;
    const MatrixView<const T> weights = weights_.of(tile, memory);
    const MatrixView<const T> g = tile.by_query(upstream_, value_width);
    T* const spare = memory + tile.rows * tile.keys;
    T* const factors = spare + tile.rows * tile.keys;
    const MatrixView<const T> dropped = weights_.dropped(tile, weights, factors, spare);
    if (of_value_.defined()) gemm<T>(tile.by_key(of_value_, value_width), dropped.transposed(), g, 1, 1);
    if (!of_query_.defined() && !of_key_.defined() && !of_mask.defined()) return;

    const MatrixView<T> of_scores = score_gradients(tile, g, weights.data, factors, spare);
    if (of_mask.defined()) add_to_mask(tile.by_query(of_mask, tile.keys), of_scores.data);
    if (of_query_.defined()) {
      gemm<T>(tile.by_query(of_query_, key_width), of_scores.as_const(), tile.by_key(weights_.key, key_width),
              sizes_.scale);
    }
    if (of_key_.defined()) {
      gemm<T>(tile.by_key(of_key_, key_width), of_scores.as_const().transposed(),
              tile.by_query(weights_.query, key_width), sizes_.scale, 1);
    }
  }

  /// They have the layout of the weights.
  MatrixView<T> score_gradients(const QueryTile& tile, MatrixView<const T> g, const T* weights, const T* factors,
                                T* memory) const {
    const MatrixView<const T> values = tile.by_key(value_, sizes_.value_width);
    if (weights_.is_key_major(tile)) {
      gemm<T>(row_major(memory, tile.keys, tile.rows), values, g.transposed());
      if (weights_.dropout.acts()) multiply_weights(tile, memory, factors, memory);
      for_each_pack<T>(tile.rows, [&](int64_t i, int64_t count) {
        softmax_gradient(ColumnPack<T>{i, count, tile.keys, tile.rows}, memory, weights, memory);
      });
      return row_major(memory, tile.keys, tile.rows).transposed();
    }
    gemm<T>(row_major(memory, tile.rows, tile.keys), g, values.transposed());
    if (weights_.dropout.acts()) multiply_weights(tile, memory, factors, memory);
    for (int64_t i = 0; i < tile.rows; ++i) softmax_gradient<T>({i * tile.keys, tile.keys}, memory, weights, memory);
    return row_major(memory, tile.rows, tile.keys);
  }

  /// `sums` is dense, or broadcast along its rows or its columns.
  static void add_to_mask(MatrixView<T> sums, const T* terms) {
    for (int64_t i = 0; i < sums.rows; ++i, terms += sums.columns) {
      T* row = sums.data + i * sums.row_stride;
      if (sums.column_stride == 0) {
        *row += sum_of_elements(terms, sums.columns);
      } else {
        add_elements(row, terms, sums.columns);
      }
    }
  }

  const AttentionWeights<T>& weights_;
  const AttentionSizes& sizes_;
  HeadMatrices<const T> value_;
  HeadMatrices<const T> upstream_;
  HeadMatrices<T> of_query_;
  HeadMatrices<T> of_key_;
  HeadMatrices<T> of_value_;
};

}  // namespace backplane::kernels
