// GPT-2, with the classes and names of `transformers`' modeling_gpt2.py. The comments give PyTorch's words for a line.
#pragma once

#include <backplane/nn.hpp>
#include <backplane/ops.hpp>

#include "config.hpp"
#include "weights.hpp"

namespace bp = backplane;
namespace nn = backplane::nn;

/// A linear layer whose weight is [inputs, outputs], the transpose of nn::Linear's. It may have a low-rank adapter.
class Conv1D : public nn::Layer {
 public:
  Conv1D(const Weights& weights, int64_t inputs, int64_t outputs);
  bp::Tensor forward(bp::Tensor x) const override;

  /// From now on the layer adds scaling · x aᵀ bᵀ, for `a` [rank, inputs] and `b` [outputs, rank].
  void add_adapter(const bp::Tensor& a, const bp::Tensor& b, double scaling);

  nn::Parameter& weight;
  nn::Parameter& bias;

 private:
  nn::Parameter& lora_a_ = add_parameter("lora_A.weight", bp::Tensor());
  nn::Parameter& lora_b_ = add_parameter("lora_B.weight", bp::Tensor());
  double scaling_ = 0;
};

/// One block's keys and values for the tokens so far, each [batch, heads, tokens, features of a head].
struct KeysAndValues {
  bp::Tensor key;
  bp::Tensor value;
};

/// `past_key_values`, with an entry for each block. It starts empty.
using Cache = std::vector<KeysAndValues>;

struct Attention : nn::Module {
  Attention(const Weights& weights, const Config& config);
  bp::Tensor forward(const bp::Tensor& x, KeysAndValues* past) const;
  bp::Tensor attend(const bp::Tensor& query, const bp::Tensor& key, const bp::Tensor& value) const;

  int64_t heads;
  double attn_pdrop;
  Conv1D& c_attn;
  Conv1D& c_proj;
  nn::Dropout& resid_dropout;
};

struct Mlp : nn::Layer {
  Mlp(const Weights& weights, const Config& config);
  bp::Tensor forward(bp::Tensor x) const override;

  Conv1D& c_fc;
  Conv1D& c_proj;
  nn::Dropout& dropout;
};

struct Block : nn::Module {
  Block(const Weights& weights, const Config& config);
  bp::Tensor forward(bp::Tensor x, KeysAndValues* past) const;

  nn::LayerNorm& ln_1;
  Attention& attn;
  nn::LayerNorm& ln_2;
  Mlp& mlp;
};

struct Gpt2 : nn::Module {
  /// Reads config.json and model.safetensors. As in `transformers`, the model starts in evaluation mode.
  static Gpt2 from_pretrained(const std::filesystem::path& folder);
  Gpt2(const Weights& weights, const Config& configuration);

  /// `GPT2Model`: from ids [batch, length] to states [batch, length, n_embd]. With a cache, the ids follow those of the
  /// calls before.
  bp::Tensor hidden_states(const bp::Tensor& ids, Cache* cache = nullptr) const;
  /// The mean cross entropy of each token of `ids` [batch, length + 1] but the first, given those before it.
  bp::Tensor loss(const bp::Tensor& ids) const;

  Config config;
  nn::Embedding& wte;
  nn::Embedding& wpe;
  nn::Dropout& drop;
  std::vector<Block*> h;
  nn::LayerNorm& ln_f;
  /// From states to the logits of each token's successor.
  nn::Linear& lm_head;
};
