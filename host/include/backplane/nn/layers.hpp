// The usual layers. They start in float32, and their tensors have PyTorch's names, shapes and initialisation.
#pragma once

#include <backplane/nn/convolution.hpp>
#include <backplane/nn/module.hpp>

#pragma GCC visibility push(default)
namespace backplane::nn {

struct LinearOptions {
  bool bias = true;
};

/// [..., inputs] to [..., outputs].
class Linear final : public Layer {
 public:
  Linear(int64_t inputs, int64_t outputs, const LinearOptions& options = {});
  Tensor forward(Tensor x) const override;

  Parameter& weight;
  Parameter& bias;
};

/// Indices [...] below `count` to rows [..., features].
class Embedding final : public Layer {
 public:
  Embedding(int64_t count, int64_t features);
  Tensor forward(Tensor indices) const override;

  Parameter& weight;
};

struct LayerNormOptions {
  double eps = 1e-5;
  /// Whether it has a weight and a bias.
  bool affine = true;
  /// False leaves it only the weight.
  bool bias = true;
};

/// Normalises the last dim, or the last dims of `normalized_shape`.
class LayerNorm final : public Layer {
 public:
  explicit LayerNorm(int64_t features, const LayerNormOptions& options = {});
  explicit LayerNorm(Dims normalized_shape, const LayerNormOptions& options = {});
  Tensor forward(Tensor x) const override;

  Parameter& weight;
  Parameter& bias;

 private:
  Shape shape_;
  double eps_;
};

struct RMSNormOptions {
  /// By default the machine epsilon of the input's dtype, as in PyTorch.
  std::optional<double> eps = std::nullopt;
  bool affine = true;
};

/// Divides the last dim, or the last dims of `normalized_shape`, by their root mean square.
class RMSNorm final : public Layer {
 public:
  explicit RMSNorm(int64_t features, const RMSNormOptions& options = {});
  explicit RMSNorm(Dims normalized_shape, const RMSNormOptions& options = {});
  Tensor forward(Tensor x) const override;

  Parameter& weight;

 private:
  Shape shape_;
  std::optional<double> eps_;
};

using GroupNormOptions = LayerNormOptions;

/// Normalises each group of adjacent channels of [batch, channels, ...], for each item of the batch.
class GroupNorm final : public Layer {
 public:
  GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options = {});
  Tensor forward(Tensor x) const override;

  Parameter& weight;
  Parameter& bias;

 private:
  int64_t groups_;
  int64_t channels_;
  double eps_;
};

struct BatchNormOptions {
  double eps = 1e-5;
  /// The weight of a new batch in the running statistics.
  double momentum = 0.1;
  bool affine = true;
};

/// Normalises each channel of [batch, channels, ...]: in training by the batch's statistics, and else by running ones.
class BatchNorm final : public Layer {
 public:
  explicit BatchNorm(int64_t channels, const BatchNormOptions& options = {});
  Tensor forward(Tensor x) const override;

  Parameter& weight;
  Parameter& bias;
  Tensor& running_mean;
  Tensor& running_var;
  Tensor& num_batches_tracked;

 private:
  Tensor with_running_statistics(Tensor x) const;

  BatchNormOptions options_;
};

/// A leaky relu that learns its slope: one for all of x, or one for each channel of [batch, channels, ...].
class PReLU final : public Layer {
 public:
  explicit PReLU(int64_t channels = 1, double first_slope = 0.25);
  Tensor forward(Tensor x) const override;

  Parameter& weight;
};

/// In training, zeroes each element with probability `p` and scales up the rest. It draws on the stream of manual_seed.
class Dropout final : public Layer {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(Tensor x) const override;

 private:
  double p_;
};

struct AttentionOptions {
  /// A position sees no later one.
  bool causal = false;
  bool bias = true;
  /// In training, the share of the attention's weights that is dropped. It draws on the stream of manual_seed.
  double dropout = 0;
};

/// Attention over [batch..., length, features].
class MultiheadAttention final : public Layer {
 public:
  MultiheadAttention(int64_t features, int64_t heads, const AttentionOptions& options = {});
  /// Of a sequence to itself.
  Tensor forward(Tensor x) const override;
  /// `mask` broadcasts to [batch..., heads, queries, keys]. It is added to the scores, or is true where a query may
  /// look.
  Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask = {}) const;

  Parameter& in_proj_weight;
  Parameter& in_proj_bias;
  Linear& out_proj;

 private:
  int64_t heads_;
  bool causal_;
  double dropout_;
};

}  // namespace backplane::nn
#pragma GCC visibility pop
