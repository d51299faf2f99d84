#include <backplane/nn/init.hpp>
#include <backplane/nn/layers.hpp>
#include <backplane/ops.hpp>

#include "checks.hpp"

namespace backplane::nn {
namespace {

Tensor first_projections(int64_t features, int64_t heads) {
  require(features > 0 && heads > 0 && features % heads == 0, "MultiheadAttention: ", features,
          " features do not divide among ", heads, " heads");
  return init::xavier_uniform(reshape(empty({3, features, features}), {-1, features}));
}

/// [..., length, features] to [..., heads, length, features / heads].
Tensor split_heads(const Tensor& x, int64_t heads) {
  Shape shape = x.shape();
  shape.back() = heads;
  shape.push_back(x.size(-1) / heads);
  return transpose(reshape(x, shape), -3, -2);
}

Tensor join_heads(const Tensor& x) {
  Shape shape = x.shape().first(x.rank() - 3);
  shape.append({x.size(-2), x.size(-3) * x.size(-1)});
  return reshape(transpose(x, -3, -2), shape);
}

Tensor with_later_keys_hidden(const Tensor& mask, int64_t queries, int64_t keys) {
  const Tensor visible = unsqueeze(arange(queries), 1) >= arange(keys);
  return mask.dtype() == boolean ? mask & visible : where(visible, mask, -INFINITY);
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t features, int64_t heads, const AttentionOptions& options)
    : in_proj_weight(add_parameter("in_proj_weight", first_projections(features, heads))),
      in_proj_bias(add_parameter("in_proj_bias", options.bias ? zeros({3 * features}) : Tensor())),
      out_proj(add("out_proj", Linear(features, features, {.bias = options.bias}))),
      heads_(heads),
      causal_(options.causal),
      dropout_(options.dropout) {
  host::require_in_unit_interval("MultiheadAttention", "dropout", dropout_);
  if (options.bias) init::constant(out_proj.bias, 0);
}

Tensor MultiheadAttention::forward(Tensor x) const { return attend(x, x, x); }

Tensor MultiheadAttention::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                  const Tensor& mask) const {
  const int64_t features = in_proj_weight.size(1);
  std::vector<Tensor> parts{query, key, value};
  for (const Tensor& part : parts) {
    require(part.rank() >= 2 && part.size(-1) == features, "MultiheadAttention: needs [..., length, ", features,
            "], but got ", part.shape());
  }
  if (query.handle() == key.handle() && key.handle() == value.handle()) {
    parts = split(linear(query, in_proj_weight, in_proj_bias), {features, features, features}, -1);
  } else {
    for (int64_t i = 0; i < 3; ++i) {
      const Slice rows(i * features, (i + 1) * features);
      parts[i] = linear(parts[i], in_proj_weight[rows], in_proj_bias.defined() ? in_proj_bias[rows] : Tensor());
    }
  }
  for (Tensor& part : parts) part = split_heads(part, heads_);
  const bool hides_in_mask = causal_ && mask.defined();
  const Tensor whole_mask = hides_in_mask ? with_later_keys_hidden(mask, query.size(-2), key.size(-2)) : mask;
  return out_proj(
      join_heads(scaled_dot_product_attention(parts[0], parts[1], parts[2], whole_mask, causal_ && !hides_in_mask,
                                              /*scale=*/std::nullopt, is_training() ? dropout_ : 0)));
}

}  // namespace backplane::nn
