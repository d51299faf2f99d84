#include "workloads.hpp"

#include <backplane/ops.hpp>
#include <numbers>

#include "inputs.hpp"

namespace backplane::bench {
namespace {

Tensor dense(const Tensor& x, const Layer& layer) { return linear(x, layer.weight, layer.bias); }

Tensor normed(const Tensor& x, const Layer& layer) { return layer_norm(x, layer.weight, layer.bias); }

std::unique_ptr<Optimizer> adam(const Parameters& parameters) {
  return std::make_unique<Adam>(parameters.all(), AdamOptions{.learning_rate = 1e-4});
}

Workload scalar_chain() {
  const Tensor x = tensor({0.5});
  const Tensor a = tensor({0.01});
  const Tensor b = tensor({0.25});
  const auto loss = [=] {
    Tensor y = x;
    for (int i = 0; i < 250; ++i) y = y + a * sin(y + b);
    return y;
  };
  return {{x, a, b}, loss};
}

Workload small_rnn() {
  Parameters parameters(float64);
  const Layer input = parameters.add_layer({32, 32});
  const Tensor recurrent = parameters.add({32, 32}, 0.25);
  const Tensor x = values({100, 1, 32}, 1, 1, float64);
  const auto loss = [=] {
    const Tensor u = dense(x, input);
    Tensor h = zeros({1, 32}, float64);
    for (int64_t t = 0; t < u.size(0); ++t) h = tanh(u[t] + matmul(h, recurrent));
    return sum(h * h);
  };
  return {parameters.all(), loss};
}

Workload elementwise() {
  const Tensor x = values({1 << 22}, 1, 2);
  const Tensor y = values({1 << 22}, 2, 2);
  return {{x, y}, [=] { return mean(log1p(exp(x * y)) + tanh(x) * y); }};
}

Tensor standardised(const Tensor& x, int64_t dim) {
  return (x - mean(x, dim, true)) * rsqrt(var(x, dim, 0, true) + 1e-5);
}

Workload broadcast_reduce() {
  const Tensor x = values({2048, 2048}, 1);
  const Tensor target = values({2048, 2048}, 2);
  return {{x}, [=] { return mse_loss(standardised(standardised(x, 0), 1), target); }};
}

Workload softmax_loss() {
  const Tensor logits = values({4096, 1000}, 1, 4);
  const Tensor target = labels({4096}, 2, 1000);
  return {{logits}, [=] { return cross_entropy(logits, target); }};
}

Workload matrix_product() {
  const Tensor a = values({1024, 1024}, 1);
  const Tensor b = values({1024, 1024}, 2);
  const Tensor target = values({1024, 1024}, 3);
  return {{a, b}, [=] { return mse_loss(matmul(a, b), target); }};
}

Workload mlp_step() {
  Parameters parameters;
  const Layer first = parameters.add_layer({512, 784});
  const Layer second = parameters.add_layer({256, 512});
  const Layer last = parameters.add_layer({10, 256});
  const Tensor x = values({128, 784}, 1);
  const Tensor target = labels({128}, 2, 10);
  const auto loss = [=] { return cross_entropy(dense(relu(dense(relu(dense(x, first)), second)), last), target); };
  return {parameters.all(), loss, adam(parameters)};
}

Workload cnn_step() {
  Parameters parameters;
  const std::array convolutions{parameters.add_layer({32, 1, 3, 3}), parameters.add_layer({64, 32, 3, 3})};
  const Layer last = parameters.add_layer({10, 64 * 7 * 7});
  const Tensor x = values({64, 1, 28, 28}, 1);
  const Tensor target = labels({64}, 2, 10);
  const auto loss = [=] {
    Tensor h = x;
    for (const Layer& layer : convolutions) {
      h = relu(max_pool2d(conv2d(h, layer.weight, layer.bias, /*stride=*/1, /*padding=*/1), 2));
    }
    return cross_entropy(dense(reshape(h, {64, -1}), last), target);
  };
  return {parameters.all(), loss, std::make_unique<Sgd>(parameters.all(), SgdOptions{.learning_rate = 0.01})};
}

class TransformerBlock {
 public:
  TransformerBlock(Parameters& parameters, int64_t width, int64_t heads)
      : heads_(heads),
        attention_norm_(parameters.add_norm(width)),
        query_key_value_(parameters.add_layer({3 * width, width})),
        projection_(parameters.add_layer({width, width})),
        feed_forward_norm_(parameters.add_norm(width)),
        widening_(parameters.add_layer({4 * width, width})),
        narrowing_(parameters.add_layer({width, 4 * width})) {}

  /// x is [batch, length, width].
  Tensor operator()(const Tensor& x) const {
    const Tensor h = x + dense(attend(normed(x, attention_norm_)), projection_);
    return h + dense(gelu(dense(normed(h, feed_forward_norm_), widening_)), narrowing_);
  }

 private:
  Tensor attend(const Tensor& x) const {
    const Tensor features = reshape(dense(x, query_key_value_), {x.size(0), x.size(1), 3, heads_, -1});
    const auto part = [&](int64_t index) { return transpose(select(features, 2, index), 1, 2); };
    const Tensor mixed = scaled_dot_product_attention(part(0), part(1), part(2), std::nullopt, /*is_causal=*/true);
    return reshape(transpose(mixed, 1, 2), x.shape());
  }

  int64_t heads_;
  Layer attention_norm_;
  Layer query_key_value_;
  Layer projection_;
  Layer feed_forward_norm_;
  Layer widening_;
  Layer narrowing_;
};

Workload transformer_step() {
  constexpr int64_t batch = 8;
  constexpr int64_t length = 128;
  constexpr int64_t width = 128;
  constexpr int64_t heads = 4;
  constexpr int64_t vocabulary = 256;
  Parameters parameters;
  const Tensor words = parameters.add({vocabulary, width});
  const Tensor positions = parameters.add({length, width});
  const std::array blocks{TransformerBlock(parameters, width, heads), TransformerBlock(parameters, width, heads)};
  const Layer final_norm = parameters.add_norm(width);
  const Layer last = parameters.add_layer({vocabulary, width});
  const Tensor tokens = labels({batch, length}, 1, vocabulary);
  const Tensor target = labels({batch * length}, 2, vocabulary);
  const auto loss = [=] {
    Tensor h = embedding(tokens, words) + positions;
    for (const TransformerBlock& block : blocks) h = block(h);
    return cross_entropy(reshape(dense(normed(h, final_norm), last), {-1, vocabulary}), target);
  };
  return {parameters.all(), loss, adam(parameters)};
}

Workload gp_likelihood() {
  constexpr int64_t n = 512;
  const Tensor x = values({n, 4}, 1, 1, float64);
  const Tensor y = values({n, 1}, 2, 1, float64);
  const Tensor squared_distances = sum(square(unsqueeze(x, 1) - x), 2);
  const Tensor identity = eye(n, float64);
  const Tensor length = scalar(0.8);
  const Tensor signal = scalar(1.5);
  const Tensor noise = scalar(0.1);
  const auto loss = [=] {
    const Tensor factor = cholesky(signal * exp(squared_distances * (-0.5 / (length * length))) + noise * identity);
    const Tensor z = solve_triangular(factor, y);
    return 0.5 * sum(z * z) + sum(log(diagonal(factor))) + 0.5 * n * std::log(2 * std::numbers::pi);
  };
  return {{length, signal, noise}, loss};
}

constexpr auto workloads = std::to_array<NamedWorkload>({
    {"scalar_chain", scalar_chain},
    {"small_rnn", small_rnn},
    {"elementwise", elementwise},
    {"broadcast_reduce", broadcast_reduce},
    {"softmax_loss", softmax_loss},
    {"matmul", matrix_product},
    {"mlp_step", mlp_step},
    {"cnn_step", cnn_step},
    {"transformer_step", transformer_step},
    {"gp_likelihood", gp_likelihood},
});

}  // namespace

std::span<const NamedWorkload> all_workloads() { return workloads; }

}  // namespace backplane::bench
