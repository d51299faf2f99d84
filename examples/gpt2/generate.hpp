#pragma once

#include <ostream>

#include "model.hpp"
#include "tokenizer.hpp"

struct GenerateOptions {
  std::string prompt;
  int64_t max_new_tokens = 40;
  /// 0 always takes the likeliest token.
  double temperature = 0;
  /// Samples among this many of the likeliest, or for 0 among all.
  int64_t top_k = 50;
};

/// Writes the prompt, and each further token as it comes, until the model ends the text. Sampling draws on the stream
/// of manual_seed.
void generate(const Gpt2& model, const Tokenizer& tokenizer, const GenerateOptions& options, std::ostream& out);
