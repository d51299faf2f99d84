// The `reduction` argument of the losses.
#pragma once

#include <backplane/error.hpp>
#include <backplane/ops/arithmetic.hpp>
#include <backplane/ops/reduce.hpp>
#include <string_view>

namespace backplane::kernels {

enum class LossReduction { mean, sum, none };

inline LossReduction loss_reduction_named(std::string_view name) {
  if (name == "mean") return LossReduction::mean;
  if (name == "sum") return LossReduction::sum;
  require(name == "none", R"(reduction must be "mean", "sum" or "none", but is ")", name, '"');
  return LossReduction::none;
}

/// The loss, given the total of `count` terms. A mean of none is NaN.
inline double reduced_loss(LossReduction reduction, double total, int64_t count) {
  return reduction == LossReduction::mean ? total / static_cast<double>(count) : total;
}

/// The derivative of the loss by each of `count` terms.
inline double loss_term_weight(LossReduction reduction, int64_t count) {
  return count > 0 ? reduced_loss(reduction, 1, count) : 0;
}

/// The reduction of losses that are a tensor.
inline Tensor reduced_losses(LossReduction reduction, Tensor losses) {
  if (reduction == LossReduction::none) return losses;
  return reduction == LossReduction::mean ? mean(losses) : sum(losses);
}

/// The same for losses that were multiplied by `weights`, by whose sum a mean then divides.
inline Tensor reduced_weighted_losses(LossReduction reduction, Tensor losses, const Tensor& weights) {
  return reduction == LossReduction::mean ? sum(losses) / sum(weights) : reduced_losses(reduction, std::move(losses));
}

}  // namespace backplane::kernels
