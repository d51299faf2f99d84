// Attention for a tile of queries at a time, against the keys that they can see. Only one tile's weights exist at
// once, and the backward makes them again, so memory is linear in the length of the sequences.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "kernels/gemm.hpp"
#include "kernels/thrift.hpp"
#include "nn/band.hpp"
#include "nn/buffers.hpp"
#include "nn/parallel_sum.hpp"
#include "nn/softmax.hpp"

namespace backplane::kernels {
namespace {

/// The checked sizes of an attention. A head is one item of the broadcast batch.
struct AttentionSizes {
  Shape batch;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t key_width;
  int64_t value_width;
  bool is_causal;
  double scale;

  AttentionSizes(Dims query, Dims key, Dims value, bool causal, std::optional<double> given_scale) : is_causal(causal) {
    require(query.rank() >= 2 && key.rank() >= 2 && value.rank() >= 2 && query.back() == key.back() &&
                key.last(2)[0] == value.last(2)[0],
            "query must be [..., l, e], key [..., s, e] and value [..., s, v], but they are ", query, ", ", key,
            " and ", value);
    const auto leading = [](Dims shape) { return shape.first(shape.rank() - 2); };
    batch = broadcast_shapes(broadcast_shapes(leading(query), leading(key)), leading(value));
    heads = batch.product();
    queries = query.last(2)[0];
    keys = key.last(2)[0];
    key_width = key.back();
    value_width = value.back();
    scale = given_scale.value_or(1 / std::sqrt(std::max<int64_t>(key_width, 1)));
  }

  Shape batch_of(int64_t rows, int64_t columns) const {
    Shape shape = batch;
    shape.append({rows, columns});
    return shape;
  }

  /// Tall tiles make better products, and short ones skip more of what a causal mask hides.
  int64_t tile_height() const { return std::min<int64_t>(queries, is_causal && keys <= 256 ? 32 : 64); }
  int64_t tiles() const { return (queries - 1) / tile_height() + 1; }
  int64_t grain(int64_t rows) const {
    const int64_t per_score = softmax_work + std::min((key_width + value_width) / 8, default_grain);
    return grain_for(std::min(rows, default_grain) * std::min(keys, default_grain) * per_score);
  }
};

/// A tensor with any strides, read as one matrix for each head. It may be undefined.
template <class Element>
class HeadMatrices {
 public:
  HeadMatrices(const AttentionSizes& sizes, const Tensor& tensor) : batch_(sizes.batch) {
    if (!tensor.defined()) return;
    strides_ = broadcast_strides(tensor.shape(), tensor.strides(), batch_.rank() + 2);
    if constexpr (std::is_const_v<Element>) {
      data_ = tensor.data<std::remove_const_t<Element>>();
    } else {
      data_ = tensor.mutable_data<Element>();
    }
  }

  bool defined() const { return !strides_.empty(); }

  /// The rows [first_row, first_row + rows) of a head, up to a column.
  MatrixView<Element> block(int64_t head, int64_t first_row, int64_t rows, int64_t columns) const {
    const int64_t row_stride = strides_[batch_.rank()];
    int64_t offset = first_row * row_stride;
    for (int64_t dim = batch_.rank() - 1; dim >= 0; --dim) {
      offset += head % batch_[dim] * strides_[dim];
      head /= batch_[dim];
    }
    return {data_ + offset, rows, columns, row_stride, columns == 1 ? 1 : strides_.back()};
  }

 private:
  Dims batch_;
  Shape strides_;
  Element* data_ = nullptr;
};

/// Some queries of one head, and how many keys the last of them sees.
struct QueryTile {
  int64_t head;
  int64_t first;
  int64_t rows;
  int64_t keys;

  QueryTile(const AttentionSizes& sizes, int64_t head_index, int64_t tile)
      : head(head_index),
        first(tile * sizes.tile_height()),
        rows(std::min(sizes.tile_height(), sizes.queries - first)),
        keys(sizes.is_causal ? std::min(sizes.keys, first + rows) : sizes.keys) {}

  /// Its part of a tensor that has a row for each query, or for each key.
  template <class Element>
  MatrixView<Element> by_query(const HeadMatrices<Element>& tensor, int64_t width) const {
    return tensor.block(head, first, rows, width);
  }
  template <class Element>
  MatrixView<Element> by_key(const HeadMatrices<Element>& tensor, int64_t width) const {
    return tensor.block(head, 0, keys, width);
  }
};

/// Makes a tile's weights from the inputs.
template <class T>
struct AttentionWeights {
  using Pack = simd::Pack<T>;

  const AttentionSizes& sizes;
  Tensor converted_mask;
  HeadMatrices<const T> query;
  HeadMatrices<const T> key;
  HeadMatrices<const T> addend;
  HeadMatrices<const bool> allowed;

  AttentionWeights(const AttentionSizes& checked, const Tensor& queries, const Tensor& keys, const Tensor& mask)
      : sizes(checked),
        converted_mask(mask.defined() && is_floating(mask.dtype()) ? mask.to(dtype_of<T>) : Tensor()),
        query(sizes, queries),
        key(sizes, keys),
        addend(sizes, converted_mask),
        allowed(sizes, kept_if(!converted_mask.defined(), mask)) {}

  /// Whether a tile's weights lie key by key, with a query in each lane. Short rows then need no sums across lanes.
  bool lies_by_key(const QueryTile& tile) const {
    return !addend.defined() && !allowed.defined() && tile.rows >= Pack::lanes && tile.keys <= 256;
  }

  MatrixView<const T> of(const QueryTile& tile, T* memory) const {
    return lies_by_key(tile) ? key_by_key(tile, memory) : query_by_query(tile, memory);
  }

  HWY_FLATTEN void weigh_strip(const QueryTile& tile, Strip<T> seen, T* scores) const {
    if (sizes.is_causal) {
      const int64_t first_query = tile.first + seen.first;
      seen.rows = std::min(tile.keys, first_query + seen.width);
      for (int64_t j = first_query + 1; j < tile.keys; ++j) {
        const Spot<T> at{seen.first + j * seen.stride, j, seen.width};
        at.store(scores, j < seen.rows ? where(Pack::first(j - first_query), -simd::infinity<T>, at.load(scores)) : 0);
      }
    }
    const Pack peak = seen.peak(scores);
    const Pack total = sum_of_exponentials(seen, scores, where(peak == -simd::infinity<T>, 0, peak), scores);
    const Pack factor = where(total == 0, 0, 1 / total);
    // What is hidden keeps its weight of 0 even beside NaN.
    seen.each([&](Spot<T> at) {
      const int64_t hidden = sizes.is_causal ? at.column - tile.first - seen.first : 0;
      const Pack weight = at.load(scores) * factor;
      at.store(scores, hidden > 0 ? where(Pack::first(hidden), 0, weight) : weight);
    });
  }

  MatrixView<const T> key_by_key(const QueryTile& tile, T* memory) const {
    const MatrixView<T> scores = row_major(memory, tile.keys, tile.rows);
    gemm<T>(scores, tile.by_key(key, sizes.key_width), tile.by_query(query, sizes.key_width).transposed(), sizes.scale);
    for_each_pack<T>(tile.rows, [&](int64_t i, int64_t count) {
      weigh_strip(tile, {i, count, tile.keys, tile.rows}, memory);
    });
    return scores.as_const().transposed();
  }

  MatrixView<const T> query_by_query(const QueryTile& tile, T* memory) const {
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
      const Slab<T> seen{0, sizes.is_causal ? std::min(tile.keys, tile.first + i + 1) : tile.keys};
      // A row that is masked throughout gets weights of 0.
      const Pack peak = seen.peak(row);
      const Pack total = sum_of_exponentials(seen, row, where(peak == -simd::infinity<T>, 0, peak), row);
      scale_and_shift<T>(seen, row, where(total == 0, 0, 1 / total), 0, row);
      std::fill(row + seen.length, row + tile.keys, 0);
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

/// Uninitialised [..., heads, rows, columns]. If `model` keeps the heads of a row together, as it does when they were
/// split off a layer's features, so does the result, and merging them again needs no copy.
Tensor empty_with_heads_as_in(const Tensor& model, Shape shape) {
  const int64_t rank = shape.rank();
  if (model.rank() < 3 || model.stride(-3) <= 0 || model.stride(-3) >= model.stride(-2))
    return empty(shape, model.dtype());
  Shape stored = shape;
  std::swap(stored[rank - 3], stored[rank - 2]);
  Shape strides = row_major_strides(stored);
  std::swap(strides[rank - 3], strides[rank - 2]);
  return empty(stored, model.dtype()).as_strided(shape, strides);
}

template <class T>
void attend(const AttentionWeights<T>& weights, const Tensor& values, const Tensor& result) {
  const AttentionSizes& sizes = weights.sizes;
  const HeadMatrices<const T> value(sizes, values);
  const HeadMatrices<T> y(sizes, result);
  const int64_t tiles = sizes.tiles();
  parallel_for(sizes.heads * tiles, sizes.grain(sizes.tile_height()), [&](int64_t begin, int64_t end) {
    const Workspace<T> memory({sizes.tile_height(), sizes.keys});
    for (int64_t item = begin; item < end; ++item) {
      // Early and late tiles alternate, since under a causal mask the late ones take longer.
      const int64_t turn = item % tiles;
      const QueryTile tile(sizes, item / tiles, turn % 2 == 0 ? turn / 2 : tiles - 1 - turn / 2);
      gemm<T>(tile.by_query(y, sizes.value_width), weights.of(tile, memory.data()),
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
    const Workspace<T> memory({2, sizes_.tile_height(), sizes_.keys});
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
    if (of_value_.defined()) gemm<T>(tile.by_key(of_value_, value_width), weights.transposed(), g, 1, 1);
    if (!of_query_.defined() && !of_key_.defined() && !of_mask.defined()) return;

    const MatrixView<T> of_scores = score_gradients(tile, g, weights.data, memory + tile.rows * tile.keys);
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

  /// They lie as the weights do.
  MatrixView<T> score_gradients(const QueryTile& tile, MatrixView<const T> g, const T* weights, T* memory) const {
    const MatrixView<const T> values = tile.by_key(value_, sizes_.value_width);
    if (weights_.lies_by_key(tile)) {
      gemm<T>(row_major(memory, tile.keys, tile.rows), values, g.transposed());
      for_each_pack<T>(tile.rows, [&](int64_t i, int64_t count) {
        softmax_gradient(Strip<T>{i, count, tile.keys, tile.rows}, memory, weights, memory);
      });
      return row_major(memory, tile.keys, tile.rows).transposed();
    }
    gemm<T>(row_major(memory, tile.rows, tile.keys), g, values.transposed());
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

template <class T>
Tensors<4> attention_backward(const Context& ctx, const AttentionSizes& sizes, const Tensor& grad) {
  const auto for_every_head = [&](std::size_t input, int64_t rows, int64_t columns) {
    return ctx.needs_grad(input) ? empty(sizes.batch_of(rows, columns), dtype_of<T>) : Tensor();
  };
  Tensors<4> grads{for_every_head(0, sizes.queries, sizes.key_width), for_every_head(1, sizes.keys, sizes.key_width),
                   for_every_head(2, sizes.keys, sizes.value_width)};
  const AttentionWeights<T> weights(sizes, ctx.saved(0), ctx.saved(1), ctx.saved(3));
  const AttentionGradients<T> kernel(weights, ctx.saved(2), grad, grads);
  const int64_t grain = sizes.grain(sizes.queries);

  const Dims mask = ctx.input_shape(3);
  if (ctx.needs_grad(3) && mask.first(std::max<int64_t>(mask.rank() - 2, 0)).product() < sizes.heads) {
    // Heads share elements of the mask, so each thread needs sums of its own.
    grads[3] = empty(mask, dtype_of<T>);
    parallel_sum(sizes.heads, grain, grads[3].mutable_data<T>(), grads[3].numel(),
                 [&](int64_t begin, int64_t end, T* sums) {
                   kernel.run(begin, end, {sizes, wrap(sums, mask)});
                 });
  } else {
    if (ctx.needs_grad(3)) grads[3] = zeros(mask, dtype_of<T>);
    const HeadMatrices<T> of_mask(sizes, grads[3]);
    parallel_for(sizes.heads, grain, [&](int64_t begin, int64_t end) { kernel.run(begin, end, of_mask); });
  }
  if (ctx.needs_grad(3)) grads[3] = grads[3].to(ctx.input_dtype(3));
  return grads;
}

/// All the weights at once, from operators.
Tensor differentiable_attention_weights(const AttentionSizes& sizes, const Tensor& query, const Tensor& key,
                                        const Tensor& mask) {
  constexpr double hidden = -simd::infinity<double>;
  Tensor scores = matmul(query, key.T()) * sizes.scale;
  if (sizes.is_causal) scores = where(arange(sizes.keys) <= unsqueeze(arange(sizes.queries), 1), scores, hidden);
  if (mask.defined())
    scores = is_floating(mask.dtype()) ? scores + mask.to(query.dtype()) : where(mask, scores, hidden);
  const Tensor is_blind = all(scores == hidden, -1, true);
  return where(is_blind, 0, softmax(where(is_blind, 0, scores)));
}

struct Attention : Function<Attention> {
  static constexpr auto signature =
      "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor<bool|float32|float64>? mask=None, "
      "bool is_causal=False, float? scale=None) -> Tensor";
  static constexpr auto description =
      "softmax(scale query key^T + mask) value; a bool mask is true where a key is seen, and a row that sees none is 0";
  static constexpr Traits traits{.strided = true, .broadcasts = true};

  static Tensor forward(Context& ctx, const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                        bool is_causal, std::optional<double> scale) {
    const AttentionSizes sizes(query.shape(), key.shape(), value.shape(), is_causal, scale);
    if (mask.defined()) {
      require(!is_causal, "takes a mask or is_causal, but was given both");
      const Shape scores = sizes.batch_of(sizes.queries, sizes.keys);
      require(broadcasts_to(mask.shape(), scores), "mask must broadcast to the scores, which are ", scores, ", but is ",
              mask.shape());
    }
    ctx.save(query, key, value, mask);
    const Shape shape = sizes.batch_of(sizes.queries, sizes.value_width);
    if (shape.product() == 0 || sizes.keys == 0) return zeros(shape, query.dtype());
    Tensor y = empty_with_heads_as_in(query, shape);
    dispatch_floating(y.dtype(), [&]<class T> { attend<T>({sizes, query, key, mask}, value, y); });
    return y;
  }

  static Tensors<4> backward(const Context& ctx, const Tensor& grad, bool is_causal, std::optional<double> scale) {
    const AttentionSizes sizes(ctx.input_shape(0), ctx.input_shape(1), ctx.input_shape(2), is_causal, scale);
    if (grad.numel() == 0 || sizes.keys == 0) return zero_gradients<4>(ctx);
    return dispatch_floating(grad.dtype(), [&]<class T> { return attention_backward<T>(ctx, sizes, grad); });
  }

  static Tensors<4> differentiable_backward(const Context& ctx, const Tensor& grad, bool is_causal,
                                            std::optional<double> scale) {
    const AttentionSizes sizes(ctx.input_shape(0), ctx.input_shape(1), ctx.input_shape(2), is_causal, scale);
    const Tensor weights = differentiable_attention_weights(sizes, ctx.saved(0), ctx.saved(1), ctx.saved(3));
    Tensors<4> grads;
    if (ctx.needs_grad(2)) grads[2] = matmul(weights.T(), grad);
    if (!ctx.needs_grad(0) && !ctx.needs_grad(1) && !ctx.needs_grad(3)) return grads;

    const Tensor of_scores = differentiable_softmax_gradient(matmul(grad, ctx.saved(2).T()), weights, -1);
    if (ctx.needs_grad(0)) grads[0] = matmul(of_scores, ctx.saved(1)) * sizes.scale;
    if (ctx.needs_grad(1)) grads[1] = matmul(of_scores.T(), ctx.saved(0)) * sizes.scale;
    if (ctx.needs_grad(3)) grads[3] = of_scores.to(ctx.input_dtype(3));
    return grads;
  }
};

const Registered<Attention> attentions;

}  // namespace
}  // namespace backplane::kernels
