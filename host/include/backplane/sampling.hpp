// Random integers, permutations and draws from weights. Each takes a Generator last, or else uses the stream of
// manual_seed. A seed gives the same draws with any number of threads, and no result has a gradient.
#pragma once

#include <backplane/random.hpp>

#pragma GCC visibility push(default)
namespace backplane {

/// int64, uniform from `low` up to but not including `high`.
Tensor randint(int64_t low, int64_t high, Dims shape, Generator& generator);
Tensor randint(int64_t low, int64_t high, Dims shape);
/// The same from 0.
Tensor randint(int64_t high, Dims shape, Generator& generator);
Tensor randint(int64_t high, Dims shape);

/// 0 to n - 1 as int64, with every order equally likely.
Tensor randperm(int64_t n, Generator& generator);
Tensor randperm(int64_t n);

/// Positions in a vector of weights, or in each row of a matrix, as int64 in the order of their drawing. Each is drawn
/// in proportion to its weight, so one of weight 0 never is. Weights are finite and not negative, and need not sum
/// to 1.
Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement, Generator& generator);
Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement = false);

/// 1 with each of these probabilities and else 0, in their shape and dtype.
Tensor bernoulli(const Tensor& probabilities, Generator& generator);
Tensor bernoulli(const Tensor& probabilities);

}  // namespace backplane
#pragma GCC visibility pop
