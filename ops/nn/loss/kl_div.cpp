#include <backplane/kernels/detail/math/exponential.hpp>

#include "kernels/family.hpp"
#include "nn/loss/kernels/pointwise_loss.hpp"

namespace backplane::kernels {
namespace {

/// An outcome of probability 0 adds nothing, even if x rules it out too.
auto counted_log_ratio(auto probability, auto log_probability, auto x) {
  return where((probability == 0) & (!isnan(x)), 0, log_probability - x);
}

struct DivergenceFromProbabilities : PointwiseLoss<DivergenceFromProbabilities> {
  static constexpr auto signature = "kl_div(Tensor x, Tensor target, str reduction) -> Tensor";

  static auto value(auto x, auto target) { return target * counted_log_ratio(target, log(target), x); }
  static auto derivative_x(auto /*x*/, auto target) { return -target; }
  static auto derivative_target(auto x, auto target) { return log(target) - x + 1; }
};

struct DivergenceFromLogarithms : PointwiseLoss<DivergenceFromLogarithms> {
  static constexpr auto signature = "kl_div(Tensor x, Tensor target, str reduction) -> Tensor";

  static auto value(auto x, auto target) {
    const auto probability = exp(target);
    return probability * counted_log_ratio(probability, target, x);
  }
  static auto derivative_x(auto /*x*/, auto target) { return -exp(target); }
  static auto derivative_target(auto x, auto target) {
    const auto probability = exp(target);
    return probability * (counted_log_ratio(probability, target, x) + 1);
  }
};

struct KlDiv : Function<KlDiv> {
  static constexpr auto signature =
      "kl_div(Tensor x, Tensor target, str reduction='mean', bool log_target=False) -> Tensor";
  static constexpr auto description =
      "target (log(target) - x) of log-probabilities x; the reduction 'batchmean' gives the mean divergence of x's "
      "rows";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& x, const Tensor& target, std::string_view reduction, bool log_target) {
    const bool by_batch = reduction == "batchmean";
    require(by_batch || reduction == "mean" || reduction == "sum" || reduction == "none",
            R"(reduction must be "batchmean", "mean", "sum" or "none", but is ")", reduction, '"');
    // Refused here, the error names kl_div once.
    broadcast_shapes(x.shape(), target.shape());
    if (by_batch) reduction = "sum";
    Tensor loss = log_target ? DivergenceFromLogarithms::apply(x, target, reduction)
                             : DivergenceFromProbabilities::apply(x, target, reduction);
    return by_batch && x.rank() > 0 ? loss / x.size(0) : std::move(loss);
  }
};

const Registered<KlDiv> divergence_loss;

}  // namespace
}  // namespace backplane::kernels
