#include "model.hpp"

namespace {

nn::Embedding saved_embedding(const Weights& weights, int64_t count, int64_t features) {
  nn::Embedding layer(0, features);  // With no rows, it draws no random ones.
  layer.weight = nn::Parameter(weights.take("weight", {count, features}));
  return layer;
}

nn::LayerNorm saved_layer_norm(const Weights& weights, const Config& config) {
  nn::LayerNorm layer(config.n_embd, {.eps = config.layer_norm_epsilon});
  layer.weight = nn::Parameter(weights.take("weight", {config.n_embd}));
  layer.bias = nn::Parameter(weights.take("bias", {config.n_embd}));
  return layer;
}

/// A tied head shares the embedding's parameter. A file may still hold a copy of it.
nn::Linear saved_head(const Weights& weights, const Config& config, const nn::Embedding& wte) {
  nn::Linear layer(config.n_embd, 0, {.bias = false});
  layer.weight = config.tie_word_embeddings ? wte.weight : nn::Parameter(weights.take("weight", wte.weight.shape()));
  if (weights.contains("weight")) {
    bp::require(bp::all(weights.take("weight", wte.weight.shape()) == wte.weight).item<bool>(), weights.file(),
                ": lm_head.weight differs from wte.weight, but config.json ties them");
  }
  return layer;
}

/// True where a query may see a key. The queries are the last of the tokens that have keys.
bp::Tensor causal_mask(int64_t queries, int64_t keys) {
  return bp::unsqueeze(bp::arange(keys - queries, keys), 1) >= bp::arange(keys);
}

}  // namespace

Conv1D::Conv1D(const Weights& weights, int64_t inputs, int64_t outputs)
    : weight(add_parameter("weight", weights.take("weight", {inputs, outputs}))),
      bias(add_parameter("bias", weights.take("bias", {outputs}))) {}

bp::Tensor Conv1D::forward(bp::Tensor x) const {
  bp::Tensor y = bp::linear(x, weight.T(), bias);  // torch.addmm(bias, x, weight)
  if (!lora_a_.defined()) return y;
  // Scaling is cheapest in the narrow middle. The last product takes y as its bias, and so adds it on the way.
  return bp::linear(scaling_ * bp::linear(x, lora_a_), lora_b_, y);
}

void Conv1D::add_adapter(const bp::Tensor& a, const bp::Tensor& b, double scaling) {
  lora_a_ = nn::Parameter(a);
  lora_b_ = nn::Parameter(b);
  scaling_ = scaling;
}

Attention::Attention(const Weights& weights, const Config& config)
    : heads(config.n_head),
      attn_pdrop(config.attn_pdrop),
      c_attn(add("c_attn", Conv1D(weights / "c_attn", config.n_embd, 3 * config.n_embd))),
      c_proj(add("c_proj", Conv1D(weights / "c_proj", config.n_embd, config.n_embd))),
      resid_dropout(add("resid_dropout", nn::Dropout(config.resid_pdrop))) {
  // Older files hold the causal mask, and the score of what it hides.
  weights.ignore("bias");
  weights.ignore("masked_bias");
}

bp::Tensor Attention::forward(const bp::Tensor& x, KeysAndValues* past) const {
  const int64_t batch = x.size(0);
  const int64_t length = x.size(1);
  const int64_t features = x.size(2);
  // part.view(batch, length, heads, -1).transpose(1, 2)
  const auto split_heads = [&](const bp::Tensor& part) {
    return bp::transpose(bp::reshape(part, {batch, length, heads, -1}), 1, 2);
  };
  const std::vector<bp::Tensor> parts = bp::split(c_attn(x), {features, features, features}, 2);
  const bp::Tensor query = split_heads(parts[0]);
  bp::Tensor key = split_heads(parts[1]);
  bp::Tensor value = split_heads(parts[2]);
  if (past != nullptr) {
    if (past->key.defined()) {
      key = bp::cat({past->key, key}, 2);
      value = bp::cat({past->value, value}, 2);
    }
    *past = {key, value};
  }
  return resid_dropout(c_proj(bp::reshape(bp::transpose(attend(query, key, value), 1, 2), x.shape())));
}

bp::Tensor Attention::attend(const bp::Tensor& query, const bp::Tensor& key, const bp::Tensor& value) const {
  const int64_t queries = query.size(2);
  const int64_t keys = key.size(2);
  // As in PyTorch, is_causal lines the first query up with the first key, which is wrong once there is a past.
  const bool is_causal = queries == keys;
  return bp::scaled_dot_product_attention(query, key, value, is_causal ? bp::Tensor() : causal_mask(queries, keys),
                                          is_causal,
                                          /*scale=*/std::nullopt, /*dropout_p=*/is_training() ? attn_pdrop : 0);
}

Mlp::Mlp(const Weights& weights, const Config& config)
    : c_fc(add("c_fc", Conv1D(weights / "c_fc", config.n_embd, config.n_inner))),
      c_proj(add("c_proj", Conv1D(weights / "c_proj", config.n_inner, config.n_embd))),
      dropout(add("dropout", nn::Dropout(config.resid_pdrop))) {}

bp::Tensor Mlp::forward(bp::Tensor x) const { return dropout(c_proj(bp::gelu(c_fc(x), "tanh"))); }

Block::Block(const Weights& weights, const Config& config)
    : ln_1(add("ln_1", saved_layer_norm(weights / "ln_1", config))),
      attn(add("attn", Attention(weights / "attn", config))),
      ln_2(add("ln_2", saved_layer_norm(weights / "ln_2", config))),
      mlp(add("mlp", Mlp(weights / "mlp", config))) {}

bp::Tensor Block::forward(bp::Tensor x, KeysAndValues* past) const {
  x = x + attn.forward(ln_1(x), past);
  return x + mlp(ln_2(x));
}

Gpt2 Gpt2::from_pretrained(const std::filesystem::path& folder) {
  const Config config = read_config(folder / "config.json");
  // GPT2LMHeadModel saves its body under this prefix, and GPT2Model without.
  const Weights weights(folder / "model.safetensors", "transformer.");
  Gpt2 model(weights, config);
  weights.require_all_taken();
  model.eval();
  return model;
}

Gpt2::Gpt2(const Weights& weights, const Config& configuration)
    : config(configuration),
      wte(add("wte", saved_embedding(weights / "wte", config.vocab_size, config.n_embd))),
      wpe(add("wpe", saved_embedding(weights / "wpe", config.n_positions, config.n_embd))),
      drop(add("drop", nn::Dropout(config.embd_pdrop))),
      ln_f(add("ln_f", saved_layer_norm(weights / "ln_f", config))),
      lm_head(add("lm_head", saved_head(weights / "lm_head", config, wte))) {
  for (int64_t i = 0; i < config.n_layer; ++i) {  // nn.ModuleList
    const std::string name = bp::message("h.", i);
    h.push_back(&add(name, Block(weights / name, config)));
  }
}

bp::Tensor Gpt2::hidden_states(const bp::Tensor& ids, Cache* cache) const {
  const int64_t past = cache == nullptr || cache->empty() ? 0 : cache->front().key.size(2);
  if (cache != nullptr) cache->resize(h.size());
  bp::Tensor x = drop(wte(ids) + wpe(bp::arange(past, past + ids.size(1))));
  for (std::size_t i = 0; i < h.size(); ++i) x = h[i]->forward(x, cache == nullptr ? nullptr : &(*cache)[i]);
  return ln_f(x);
}

bp::Tensor Gpt2::loss(const bp::Tensor& ids) const {
  const bp::Tensor inputs = ids[{bp::ellipsis, bp::Slice(0, -1)}];  // ids[..., :-1]
  const bp::Tensor labels = ids[{bp::ellipsis, bp::Slice(1)}];      // ids[..., 1:]
  const bp::Tensor logits = lm_head(hidden_states(inputs));
  return bp::cross_entropy(bp::reshape(logits, {-1, config.vocab_size}), bp::reshape(labels, {-1}));
}
