#pragma once

#include <cstdint>
#include <filesystem>

/// What config.json says, under its own names. What it leaves out is as in `transformers.GPT2Config`.
struct Config {
  int64_t vocab_size = 50257;
  int64_t n_positions = 1024;
  int64_t n_embd = 768;
  int64_t n_layer = 12;
  int64_t n_head = 12;
  int64_t n_inner = 4 * n_embd;
  double layer_norm_epsilon = 1e-5;
  double embd_pdrop = 0.1;
  double attn_pdrop = 0.1;
  double resid_pdrop = 0.1;
  bool tie_word_embeddings = true;
};

/// Refuses a variant that this port would compute wrongly, such as another activation.
Config read_config(const std::filesystem::path& path);
