// The losses that grow with the difference between x and its target.
#include <backplane/kernels/detail/math/basic.hpp>

#include "kernels/family.hpp"
#include "nn/loss/kernels/pointwise_loss.hpp"

namespace backplane::kernels {
namespace {

struct MseLoss : PointwiseLoss<MseLoss> {
  static constexpr auto signature = "mse_loss(Tensor x, Tensor target, str reduction='mean') -> Tensor";
  static constexpr auto description = "The squared difference of x and target";

  static auto value(auto x, auto target) { return (x - target) * (x - target); }
  static double mean_without_overflow(const Tensor& x, const Tensor& target) {
    const Tensor differences = x.to(float64) - target.to(float64);
    return sum(differences / differences.numel() * differences).item();
  }
  static auto derivative_x(auto x, auto target) { return 2 * (x - target); }
  static auto derivative_target(auto x, auto target) { return 2 * (target - x); }
};

struct HuberLoss : PointwiseLoss<HuberLoss, double> {
  static constexpr auto signature =
      "huber_loss(Tensor x, Tensor target, str reduction='mean', float delta=1) -> Tensor";
  static constexpr auto description = "Half the squared difference of x and target, continued linearly beyond delta";

  static void check(double delta) { require(delta > 0, "delta must be positive, but is ", delta); }
  static auto value(auto x, auto target, double delta) {
    const auto distance = abs(x - target);
    return where(distance > delta, delta * (distance - 0.5 * delta), 0.5 * distance * distance);
  }
  static auto derivative_x(auto x, auto target, double delta) {
    const auto difference = x - target;
    return where(difference > delta, delta, where(difference < -delta, -delta, difference));
  }
  static auto derivative_target(auto x, auto target, double delta) { return -derivative_x(x, target, delta); }
};

struct SmoothL1Loss : PointwiseLoss<SmoothL1Loss, double> {
  static constexpr auto signature =
      "smooth_l1_loss(Tensor x, Tensor target, str reduction='mean', float beta=1) -> Tensor";
  static constexpr auto description = "The absolute difference of x and target, rounded off to a parabola within beta";

  static void check(double beta) { require(beta >= 0, "beta must not be negative, but is ", beta); }
  /// With a beta of 0 it is never chosen, but must not make a NaN.
  static auto slope_within(auto difference, double beta) { return difference / (beta > 0 ? beta : 1); }

  static auto value(auto x, auto target, double beta) {
    const auto distance = abs(x - target);
    return where(distance < beta, 0.5 * distance * slope_within(distance, beta), distance - 0.5 * beta);
  }
  static auto derivative_x(auto x, auto target, double beta) {
    const auto difference = x - target;
    return where(abs(difference) < beta, slope_within(difference, beta), sign(difference));
  }
  static auto derivative_target(auto x, auto target, double beta) { return -derivative_x(x, target, beta); }
};

struct L1Loss : Function<L1Loss> {
  static constexpr auto signature =
      "l1_loss(Tensor x, Tensor target, str reduction='mean', Tensor? weight=None) -> Tensor";
  static constexpr auto description =
      "The absolute difference of x and target, times weight; the mean divides by the sum of the weights";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& x, const Tensor& target, std::string_view reduction, const Tensor& weight) {
    const LossReduction kind = loss_reduction_named(reduction);
    const Shape shape = broadcast_shapes(x.shape(), target.shape());
    if (!weight.defined()) return SmoothL1Loss::apply(x, target, reduction, 0.0);
    require(weight.shape() == shape, "weight must be ", shape, " like the losses, but is ", weight.shape());
    return reduced_weighted_losses(kind, SmoothL1Loss::apply(x, target, "none", 0.0) * weight, weight);
  }
};

const Registered<MseLoss, HuberLoss, SmoothL1Loss, L1Loss> distance_losses;

}  // namespace
}  // namespace backplane::kernels
