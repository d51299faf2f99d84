// Initialisers. Each overwrites a floating tensor, also a parameter, from the stream of manual_seed, and returns it.
// A weight is [outputs, inputs, kernel...].
#pragma once

#include <backplane/tensor.hpp>
#include <numbers>

#pragma GCC visibility push(default)
namespace backplane::nn::init {

Tensor constant(const Tensor& target, double value);
Tensor uniform(const Tensor& target, double low = 0, double high = 1);
Tensor normal(const Tensor& target, double mean = 0, double deviation = 1);
/// Normal, but within `limit` deviations of the mean. PyTorch's `a` and `b` are bounds on the values instead.
Tensor truncated_normal(const Tensor& target, double mean = 0, double deviation = 1, double limit = 2);

/// Glorot's, for tanh and the like: a variance of gain² · 2 / (fan in + fan out).
Tensor xavier_uniform(const Tensor& weight, double gain = 1);
Tensor xavier_normal(const Tensor& weight, double gain = 1);
/// He's, for relu: a variance of gain² / fan in. PyTorch's second argument is a leaky relu's slope `a`, for which
/// the gain is sqrt(2 / (1 + a²)).
Tensor kaiming_uniform(const Tensor& weight, double gain = std::numbers::sqrt2);
Tensor kaiming_normal(const Tensor& weight, double gain = std::numbers::sqrt2);
/// Orthonormal rows or columns, whichever are fewer, times `gain`.
Tensor orthogonal(const Tensor& weight, double gain = 1);

}  // namespace backplane::nn::init
#pragma GCC visibility pop
