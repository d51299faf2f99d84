// Trains a small transformer to predict the next character of a text file, and then lets it write.
#include <backplane/backplane.hpp>
#include <cstdio>

#include "command_line.hpp"
#include "text.hpp"

namespace bp = backplane;
namespace nn = backplane::nn;

namespace {

constexpr int64_t width = 96;
constexpr int64_t heads = 4;
constexpr int64_t batch_size = 16;

struct Block : nn::Layer {
  nn::Sequential& attention =
      add("attention", nn::Sequential{nn::LayerNorm(width), nn::MultiheadAttention(width, heads, {.causal = true})});
  nn::Sequential& mixer = add("mixer", nn::Sequential{nn::LayerNorm(width), nn::Linear(width, 4 * width), bp::silu,
                                                      nn::Linear(4 * width, width)});

  bp::Tensor forward(bp::Tensor x) const override {
    x = x + attention(x);
    return x + mixer(x);
  }
};

/// From characters [..., length] to the logits of each one's successor.
struct Transformer : nn::Layer {
  Transformer(int64_t alphabet, int64_t context)
      : characters(add("characters", nn::Embedding(alphabet, width))),
        positions(add_parameter("positions", nn::init::normal(bp::empty({context, width}), 0, 0.1))),
        body(add("body", nn::Sequential{Block(), Block(), nn::LayerNorm(width), nn::Linear(width, alphabet)})) {
    nn::init::normal(characters.weight, 0, 0.1);
  }

  bp::Tensor forward(bp::Tensor x) const override { return body(characters(x) + positions[bp::Slice(0, x.size(-1))]); }

  nn::Embedding& characters;
  nn::Parameter& positions;
  nn::Sequential& body;
};

void train(const Transformer& model, const bp::Tensor& tokens, int steps, bp::Generator& random) {
  const int64_t context = model.positions.size(0);
  bp::AdamW optimizer(model.parameters(), {.beta2 = 0.99});
  const bp::Schedule rate = bp::schedule::warmup(steps / 20, bp::schedule::cosine(5e-3, 2e-4, steps - steps / 20));
  for (int step = 1; step <= steps; ++step) {
    const bp::Tensor places = bp::randint(tokens.numel() - context, {batch_size, 1}, random) + bp::arange(context);
    const bp::Tensor logits = bp::reshape(model(tokens[places]), {places.numel(), -1});
    const bp::Tensor loss = bp::cross_entropy(logits, bp::reshape(tokens[places + 1], {-1}));

    optimizer.zero_grad();
    loss.backward();
    bp::clip_grad_norm(optimizer.parameters(), 1.0);
    optimizer.set_learning_rate(rate(step - 1));
    optimizer.step();
    if (step == 1 || step % 50 == 0 || step == steps) std::fprintf(stderr, "step %d  loss %.3f\n", step, loss.item());
  }
}

int64_t sample_next(const Transformer& model, const std::vector<int64_t>& so_far, double temperature) {
  const bp::InferenceMode inference;
  const bp::Tensor logits = model(bp::tensor(so_far)[bp::Slice(-model.positions.size(0))])[-1];
  if (temperature == 0) return bp::argmax(logits).item<int64_t>();
  const bp::Tensor below_best = (logits - bp::amax(logits)).to(bp::float64);
  return bp::multinomial(bp::softmax(below_best / temperature), 1).item<int64_t>();
}

}  // namespace

int main(int argc, char** argv) {
  std::string path;
  std::string prompt;
  int steps = 600;
  int length = 400;
  double temperature = 0.8;
  uint64_t seed = 1;
  CLI::App app("Trains a character-level transformer on a text file, and samples from it.");
  app.option_defaults()->always_capture_default();
  app.add_option("file", path, "Any text")->required();
  app.add_option("--steps", steps, "Steps of training")->check(CLI::PositiveNumber);
  app.add_option("--prompt", prompt, "How the sample starts; by default as the file does");
  app.add_option("--length", length, "Characters to write")->check(CLI::NonNegativeNumber);
  app.add_option("--temperature", temperature, "0 always takes the likeliest character")->check(CLI::NonNegativeNumber);
  app.add_option("--seed", seed, "For the weights, the batches and the sample");
  return run_example(app, argc, argv, [&] {
    const Text text(path);
    bp::require(text.tokens.size() >= 2, path, ": needs at least two characters");
    std::vector<int64_t> sample = prompt.empty() ? std::vector{text.tokens[0]} : text.encode(prompt);
    bp::manual_seed(seed);
    bp::Generator random(~seed);
    const Transformer model(std::ssize(text.alphabet), std::min<int64_t>(64, std::ssize(text.tokens) - 1));
    train(model, bp::tensor(text.tokens), steps, random);
    for (int i = 0; i < length; ++i) sample.push_back(sample_next(model, sample, temperature));
    for (const int64_t token : sample) std::cout << text.alphabet[token];
    std::cout << '\n';
  });
}
