// Low-rank adapters (LoRA): the published weights stay frozen, and some layers learn a product of two thin matrices.
#pragma once

#include "model.hpp"

struct AdapterOptions {
  int64_t rank = 8;
  /// An adapter's output is scaled by alpha / rank.
  double alpha = 16;
  /// As `peft`'s target_modules: "c_proj" means both attn.c_proj and mlp.c_proj of every block.
  std::vector<std::string> targets{"c_attn"};
};

struct Adapters {
  /// The model's own parameters, under its names.
  bp::NamedTensors tensors;
  int64_t rank;
  double alpha;
};

/// New adapters, which change nothing until they are trained. They draw on the stream of manual_seed.
Adapters add_adapters(Gpt2& model, const AdapterOptions& options);
/// Adds those that `save_adapters` wrote.
Adapters load_adapters(Gpt2& model, const std::filesystem::path& path);

/// A safetensors file with `peft`'s names, and the rank and alpha in its metadata.
void save_adapters(const Adapters& adapters, const std::filesystem::path& path);
/// For before a long training: `path` must be in a folder that exists, and may replace only other adapters.
void require_place_for_adapters(const std::filesystem::path& path);
