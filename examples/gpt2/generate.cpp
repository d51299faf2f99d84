#include "generate.hpp"

#include <backplane/autograd.hpp>
#include <backplane/sampling.hpp>

namespace {

int64_t choose_token(const bp::Tensor& logits, const GenerateOptions& options) {
  bp::require(bp::all(bp::isfinite(logits)).item<bool>(), "the logits are not finite, so the weights are damaged");
  if (options.temperature == 0) return bp::argmax(logits).item<int64_t>();
  const int64_t count = options.top_k == 0 ? logits.numel() : std::min(options.top_k, logits.numel());
  const auto [best, ids] = bp::topk(logits.to(bp::float64), count);
  return ids[bp::multinomial(bp::softmax((best - best[0]) / options.temperature), 1)].item<int64_t>();
}

}  // namespace

void generate(const Gpt2& model, const Tokenizer& tokenizer, const GenerateOptions& options, std::ostream& out) {
  bp::require(options.temperature >= 0, "the temperature must be 0 or more, but is ", options.temperature);
  // The tokens that the cache has not seen: first the prompt, and from then on only the newest.
  std::vector<int64_t> fresh = tokenizer.encode(options.prompt);
  if (fresh.empty()) fresh = {tokenizer.end_of_text()};
  bp::require(options.max_new_tokens <= model.config.n_positions - std::ssize(fresh), "the prompt's ", fresh.size(),
              " tokens and ", options.max_new_tokens, " new ones exceed the model's ", model.config.n_positions,
              " positions");
  out << options.prompt << std::flush;

  const bp::InferenceMode inference;  // torch.no_grad()
  Cache cache;
  for (int64_t i = 0; i < options.max_new_tokens; ++i) {
    const bp::Tensor states = model.hidden_states(bp::tensor(fresh, {1, std::ssize(fresh)}), &cache);
    // Some models pad their table with rows that are no token.
    const int64_t token = choose_token(model.lm_head(states[{0, -1}])[bp::Slice(0, tokenizer.size())], options);
    if (token == tokenizer.end_of_text()) break;
    out << tokenizer.decode(token) << std::flush;
    fresh = {token};
  }
  out << '\n';
}
