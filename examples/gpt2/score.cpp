#include "score.hpp"

#include <backplane/autograd.hpp>
#include <backplane/safetensors.hpp>

double mean_loss(const Gpt2& model, const bp::Tensor& tokens) {
  const bp::InferenceMode inference;
  const int64_t predicted = tokens.numel() - 1;
  double total = 0;
  for (int64_t start = 0; start < predicted; start += model.config.n_positions) {
    const int64_t length = std::min(model.config.n_positions, predicted - start);
    total += length * model.loss(tokens[{bp::new_axis, bp::Slice(start, start + length + 1)}]).item();
  }
  return total / predicted;
}

void save_logits_and_gradients(const Gpt2& model, const bp::Tensor& tokens, const std::filesystem::path& path) {
  bp::require(tokens.numel() <= model.config.n_positions + 1, "logits can be saved for a text of up to ",
              model.config.n_positions + 1, " tokens, but this one has ", tokens.numel());
  const bp::Tensor loss = model.loss(tokens[bp::new_axis]);
  loss.backward();

  const bp::InferenceMode inference;
  const bp::Tensor logits = model.lm_head(model.hidden_states(tokens[{bp::new_axis, bp::Slice(0, -1)}]));
  bp::NamedTensors results{{"ids", tokens}, {"logits", logits[0]}, {"loss", loss}};
  for (const auto& [name, parameter] : model.named_parameters()) results.push_back({"grad." + name, parameter.grad()});
  bp::save_safetensors(path, results);
}
