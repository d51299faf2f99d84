// Generated from ops/nn by `./run generate`. Do not edit.
// clang-format off
#pragma once

#include <backplane/operator.hpp>

namespace backplane {

/// avg_pool2d(Tensor x, int[] kernel_size, int[]? stride=None, int[] padding=[0,0]) -> Tensor.
inline Tensor avg_pool2d(const Operand& x, const IntList& kernel_size, const IntList& stride = std::nullopt,
                         const IntList& padding = {0, 0}) {
  static const Operator op("avg_pool2d");
  return op(x, kernel_size, stride, padding);
}

/// batch_norm(Tensor x, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> (Tensor y, const Tensor mean, const
/// Tensor var). Returns (y, mean, var).
inline std::array<Tensor, 3> batch_norm(const Operand& x, const Operand& weight = std::nullopt,
                                        const Operand& bias = std::nullopt, double eps = 1e-5) {
  static const Operator op("batch_norm");
  return op.call<3>(x, weight, bias, eps);
}

/// binary_cross_entropy(Tensor x, Tensor target, str reduction='mean') -> Tensor.
inline Tensor binary_cross_entropy(const Operand& x, const Operand& target, std::string_view reduction = "mean") {
  static const Operator op("binary_cross_entropy");
  return op(x, target, reduction);
}

/// binary_cross_entropy_with_logits(Tensor x, Tensor target, str reduction='mean') -> Tensor.
inline Tensor binary_cross_entropy_with_logits(const Operand& x, const Operand& target,
                                               std::string_view reduction = "mean") {
  static const Operator op("binary_cross_entropy_with_logits");
  return op(x, target, reduction);
}

/// conv2d(Tensor x, Tensor weight, Tensor? bias=None, int[] stride=[1,1], int[] padding=[0,0], int[] dilation=[1,1],
/// int groups=1) -> Tensor.
inline Tensor conv2d(const Operand& x, const Operand& weight, const Operand& bias = std::nullopt,
                     const IntList& stride = {1, 1}, const IntList& padding = {0, 0}, const IntList& dilation = {1, 1},
                     int64_t groups = 1) {
  static const Operator op("conv2d");
  return op(x, weight, bias, stride, padding, dilation, groups);
}

/// cross_entropy(Tensor x, Tensor<int64> target, str reduction='mean', int ignore_index=-100, float label_smoothing=0)
/// -> Tensor.
inline Tensor cross_entropy(const Operand& x, const Operand& target, std::string_view reduction = "mean",
                            int64_t ignore_index = -100, double label_smoothing = 0) {
  static const Operator op("cross_entropy");
  return op(x, target, reduction, ignore_index, label_smoothing);
}

/// dropout(Tensor x, float p, int seed) -> Tensor.
inline Tensor dropout(const Operand& x, double p, int64_t seed) {
  static const Operator op("dropout");
  return op(x, p, seed);
}

/// elu(Tensor x, float alpha=1) -> Tensor.
inline Tensor elu(const Operand& x, double alpha = 1) {
  static const Operator op("elu");
  return op(x, alpha);
}

/// embedding(Tensor<int64> index, Tensor weight) -> Tensor.
inline Tensor embedding(const Operand& index, const Operand& weight) {
  static const Operator op("embedding");
  return op(index, weight);
}

/// gelu(Tensor x, str approximate='none') -> Tensor.
inline Tensor gelu(const Operand& x, std::string_view approximate = "none") {
  static const Operator op("gelu");
  return op(x, approximate);
}

/// huber_loss(Tensor x, Tensor target, str reduction='mean', float delta=1) -> Tensor.
inline Tensor huber_loss(const Operand& x, const Operand& target, std::string_view reduction = "mean",
                         double delta = 1) {
  static const Operator op("huber_loss");
  return op(x, target, reduction, delta);
}

/// layer_norm(Tensor x, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> Tensor.
inline Tensor layer_norm(const Operand& x, const Operand& weight = std::nullopt, const Operand& bias = std::nullopt,
                         double eps = 1e-5) {
  static const Operator op("layer_norm");
  return op(x, weight, bias, eps);
}

/// leaky_relu(Tensor x, float negative_slope=0.01) -> Tensor.
inline Tensor leaky_relu(const Operand& x, double negative_slope = 0.01) {
  static const Operator op("leaky_relu");
  return op(x, negative_slope);
}

/// linear(Tensor x, Tensor weight, Tensor? bias=None) -> Tensor.
inline Tensor linear(const Operand& x, const Operand& weight, const Operand& bias = std::nullopt) {
  static const Operator op("linear");
  return op(x, weight, bias);
}

/// log_sigmoid(Tensor x) -> Tensor.
inline Tensor log_sigmoid(const Operand& x) {
  static const Operator op("log_sigmoid");
  return op(x);
}

/// log_softmax(Tensor x, int dim=-1) -> Tensor.
inline Tensor log_softmax(const Operand& x, int64_t dim = -1) {
  static const Operator op("log_softmax");
  return op(x, dim);
}

/// max_pool2d(Tensor x, int[] kernel_size, int[]? stride=None, int[] padding=[0,0]) -> Tensor.
inline Tensor max_pool2d(const Operand& x, const IntList& kernel_size, const IntList& stride = std::nullopt,
                         const IntList& padding = {0, 0}) {
  static const Operator op("max_pool2d");
  return op(x, kernel_size, stride, padding);
}

/// mse_loss(Tensor x, Tensor target, str reduction='mean') -> Tensor.
inline Tensor mse_loss(const Operand& x, const Operand& target, std::string_view reduction = "mean") {
  static const Operator op("mse_loss");
  return op(x, target, reduction);
}

/// relu(Tensor x) -> Tensor.
inline Tensor relu(const Operand& x) {
  static const Operator op("relu");
  return op(x);
}

/// rms_norm(Tensor x, Tensor? weight=None, float eps=1e-6) -> Tensor.
inline Tensor rms_norm(const Operand& x, const Operand& weight = std::nullopt, double eps = 1e-6) {
  static const Operator op("rms_norm");
  return op(x, weight, eps);
}

/// scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor<bool|float32|float64>? mask=None, bool
/// is_causal=False, float? scale=None) -> Tensor.
inline Tensor scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                           const Operand& mask = std::nullopt, bool is_causal = false,
                                           std::optional<double> scale = std::nullopt) {
  static const Operator op("scaled_dot_product_attention");
  return op(query, key, value, mask, is_causal, scale);
}

/// silu(Tensor x) -> Tensor.
inline Tensor silu(const Operand& x) {
  static const Operator op("silu");
  return op(x);
}

/// softmax(Tensor x, int dim=-1) -> Tensor.
inline Tensor softmax(const Operand& x, int64_t dim = -1) {
  static const Operator op("softmax");
  return op(x, dim);
}

/// softplus(Tensor x) -> Tensor.
inline Tensor softplus(const Operand& x) {
  static const Operator op("softplus");
  return op(x);
}

}  // namespace backplane
