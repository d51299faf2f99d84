#pragma once

#include <backplane/random.hpp>

#include "adapters.hpp"

struct FineTuneOptions {
  int64_t steps = 100;
  int64_t batch_size = 4;
  /// Of each window of the text. It is cut to what the text and the model allow.
  int64_t length = 128;
  double learning_rate = 1e-3;
  /// At the rates of config.json.
  bool dropout = true;
};

/// Freezes the model, and trains its adapters with AdamW on random windows of two or more `tokens`. Prints each step.
void fine_tune(Gpt2& model, const Adapters& adapters, const bp::Tensor& tokens, const FineTuneOptions& options,
               bp::Generator& random);
