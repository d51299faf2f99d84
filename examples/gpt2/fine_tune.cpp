#include "fine_tune.hpp"

#include <backplane/clip.hpp>
#include <backplane/optimizer.hpp>
#include <backplane/sampling.hpp>
#include <chrono>
#include <cinttypes>
#include <cstdio>

void fine_tune(Gpt2& model, const Adapters& adapters, const bp::Tensor& tokens, const FineTuneOptions& options,
               bp::Generator& random) {
  model.freeze();  // model.requires_grad_(False)
  std::vector<bp::Tensor> trained;
  trained.reserve(adapters.tensors.size());
  for (const auto& [name, tensor] : adapters.tensors) trained.push_back(tensor.requires_grad(true));
  bp::AdamW optimizer(trained, {.learning_rate = options.learning_rate});
  model.train(options.dropout);

  const int64_t length = std::min({options.length, model.config.n_positions, tokens.numel() - 1});
  for (int64_t step = 1; step <= options.steps; ++step) {
    const auto began = std::chrono::steady_clock::now();
    const bp::Tensor starts = bp::randint(tokens.numel() - length, {options.batch_size, 1}, random);
    const bp::Tensor batch = tokens[starts + bp::arange(length + 1)];

    optimizer.zero_grad();
    const bp::Tensor loss = model.loss(batch);
    loss.backward();
    const double norm = bp::clip_grad_norm(trained, 1.0);
    bp::require(std::isfinite(norm), "the gradient of step ", step, " is not finite; try a lower learning rate");
    optimizer.step();

    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    std::fprintf(stderr, "step %" PRId64 "  loss %.5f  %.3f s\n", step, loss.item(), took.count());
  }
  model.eval();
}
