// The losses that compare each element of x with one of a target.
#include <backplane/function.hpp>
#include <backplane/kernels/detail/map.hpp>
#include <backplane/kernels/detail/math/exponential.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "kernels/round_up.hpp"
#include "nn/kernels/parallel_sum.hpp"
#include "nn/kernels/segments.hpp"
#include "nn/loss/kernels/loss_reduction.hpp"

namespace backplane::kernels {
namespace {

/// The total of a loop's results over dense inputs of one shape. They are made a chunk at a time and never stored.
template <class T>
double total_of_losses(const DenseLoop& loop, const Tensor& x, const Tensor& target) {
  constexpr int64_t chunk = 1024;
  const int64_t count = x.numel();
  const T* predicted = x.data<T>();
  const T* wanted = target.data<T>();
  double total = 0;
  parallel_sum(divide_up(count, chunk), grain_for(chunk), &total, 1, [&](int64_t begin, int64_t end, double* partial) {
    alignas(64) std::array<T, chunk> losses;
    for (int64_t first = begin * chunk; first < end * chunk; first += chunk) {
      const std::array<const void*, 2> in{predicted + first, wanted + first};
      const int64_t length = std::min(chunk, count - first);
      loop.run(loop.formula, losses.data(), in.data(), length);
      *partial += sum_of_elements(losses.data(), length);
    }
  });
  return total;
}

double reduce_losses(const DenseLoop& loop, const Tensor& x, const Tensor& target, LossReduction reduction) {
  const Shape shape = broadcast_shapes(x.shape(), target.shape());
  const auto dense = [&](const Tensor& input) {
    return input.shape() == shape ? input.contiguous() : input.broadcast_to(shape).contiguous();
  };
  const double total =
      dispatch_floating(x.dtype(), [&]<class T> { return total_of_losses<T>(loop, dense(x), dense(target)); });
  return reduced_loss(reduction, total, shape.product());
}

/// `Op` has `check(x, target, settings...)`, and for packs and tensors alike `value`, `derivative_x` and
/// `derivative_target`, each of (x, target, settings...).
template <class Op, class... Settings>
struct PointwiseLoss : Function<Op> {
  static constexpr Traits traits{.strided = true, .broadcasts = true};

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& target, std::string_view reduction,
                        Settings... settings) {
    Op::check(x, target, settings...);
    ctx.save(x, target);
    const auto formula = [=](auto a, auto b) { return Op::value(a, b, settings...); };
    const DenseLoop loop = pack_loop<2>(x.dtype(), formula);
    const LossReduction kind = loss_reduction_named(reduction);
    if (kind == LossReduction::none) return run_map(&ctx, loop, {&x, &target});
    double loss = reduce_losses(loop, x, target, kind);
    if (std::isinf(loss) && kind == LossReduction::mean) loss = Op::mean_without_overflow(x, target, settings...);
    return scalar(loss, x.dtype());
  }
  /// For when a term or the total has overflowed, which their mean need not.
  static double mean_without_overflow(const Tensor& x, const Tensor& target, Settings... settings) {
    const Tensor terms = Op::apply(x.to(float64), target.to(float64), "none", settings...);
    return mean(terms).item();
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& grad, std::string_view reduction, Settings... settings) {
    const double weight = term_weight(ctx, reduction);
    const auto of_x = [=](auto g, auto a, auto b) { return g * weight * Op::derivative_x(a, b, settings...); };
    const auto of_target = [=](auto g, auto a, auto b) {
      return g * weight * Op::derivative_target(a, b, settings...);
    };
    const std::array operands{&grad, &ctx.saved(0), &ctx.saved(1)};
    return run_gradient_maps(ctx, {0, pack_loop<3>(grad.dtype(), of_x), operands},
                             {1, pack_loop<3>(grad.dtype(), of_target), operands});
  }
  static Tensors<2> differentiable_backward(const Context& ctx, const Tensor& grad, std::string_view reduction,
                                            Settings... settings) {
    const Tensor g = grad * term_weight(ctx, reduction);
    return {ctx.needs_grad(0) ? g * Op::derivative_x(ctx.saved(0), ctx.saved(1), settings...) : Tensor(),
            ctx.needs_grad(1) ? g * Op::derivative_target(ctx.saved(0), ctx.saved(1), settings...) : Tensor()};
  }

 private:
  static double term_weight(const Context& ctx, std::string_view reduction) {
    const int64_t count = broadcast_shapes(ctx.input_shape(0), ctx.input_shape(1)).product();
    return loss_term_weight(loss_reduction_named(reduction), count);
  }
};

struct MseLoss : PointwiseLoss<MseLoss> {
  static constexpr auto signature = "mse_loss(Tensor x, Tensor target, str reduction='mean') -> Tensor";
  static constexpr auto description = "The squared difference of x and target";

  static void check(const Tensor& /*x*/, const Tensor& /*target*/) {}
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

  static void check(const Tensor& /*x*/, const Tensor& /*target*/, double delta) {
    require(delta > 0, "delta must be positive, but is ", delta);
  }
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

/// If the target could broadcast, [n] against [n, 1] would silently become an n by n comparison.
void require_matching_target(const Tensor& x, const Tensor& target) {
  require(x.shape() == target.shape(), "x and target must have one shape, but x is ", x.shape(), " and target is ",
          target.shape());
}

void require_probabilities(const char* name, const Tensor& values) {
  const Tensor dense = values.contiguous();
  dispatch_floating(dense.dtype(), [&]<class T> {
    const T* data = dense.data<T>();
    parallel_for(dense.numel(), default_grain, [&](int64_t begin, int64_t end) {
      Segments<T>{begin, end - begin}.for_each([&](PackPosition<T> at) {
        const simd::Pack<T> pack = at.load(data);
        if (HWY_LIKELY(all((pack >= 0) & (pack <= 1)))) return;
        for (const T value : pack.to_array()) {
          require(value >= 0 && value <= 1, name, " must be from 0 to 1, but has the element ", value);
        }
      });
    });
  });
}

struct BinaryCrossEntropy : PointwiseLoss<BinaryCrossEntropy> {
  static constexpr auto signature = "binary_cross_entropy(Tensor x, Tensor target, str reduction='mean') -> Tensor";
  static constexpr auto description =
      "-target log(x) - (1 - target) log(1 - x) of probabilities, where each logarithm stops at -100";

  static constexpr double min_log = -100;
  static constexpr double exp_of_min_log = 3.720075976020836e-44;

  static void check(const Tensor& x, const Tensor& target) {
    require_matching_target(x, target);
    require_probabilities("x", x);
    require_probabilities("target", target);
  }
  static auto clamped_log(auto x) {
    const auto is_clamped = x < exp_of_min_log;
    return where(is_clamped, min_log, log(where(is_clamped, 1, x)));
  }
  static auto clamped_log_of_complement(auto x) { return where(x >= 1, min_log, log1p(-where(x >= 1, 0, x))); }

  static auto value(auto x, auto target) {
    return (target - 1) * clamped_log_of_complement(x) - target * clamped_log(x);
  }
  // A logarithm that is clamped adds nothing to the derivative.
  static auto derivative_x(auto x, auto target) {
    const auto low = x < exp_of_min_log;
    const auto high = x >= 1;
    return where(low, 1 - target, where(high, -target, x - target)) / (where(low, 1, x) * where(high, 1, 1 - x));
  }
  static auto derivative_target(auto x, auto /*target*/) { return clamped_log_of_complement(x) - clamped_log(x); }
};

struct BinaryCrossEntropyWithLogits : PointwiseLoss<BinaryCrossEntropyWithLogits> {
  static constexpr auto signature =
      "binary_cross_entropy_with_logits(Tensor x, Tensor target, str reduction='mean') -> Tensor";
  static constexpr auto description = "The binary cross entropy of sigmoid(x), accurate for any x";

  static void check(const Tensor& x, const Tensor& target) { require_matching_target(x, target); }
  static auto value(auto x, auto target) {
    // An infinite logit that is right costs nothing, and not 0 times infinity.
    const auto wrongness = where(x > 0, 1 - target, -target);
    return where(wrongness == 0, 0, wrongness * x) + log1p(exp(-abs(x)));
  }
  // sigmoid(x) - target, which would cancel where the prediction is nearly right.
  static auto derivative_x(auto x, auto target) { return (1 - target) * sigmoid(x) - target * sigmoid(-x); }
  static auto derivative_target(auto x, auto /*target*/) { return -x; }
};

const Registered<MseLoss, HuberLoss, BinaryCrossEntropy, BinaryCrossEntropyWithLogits> pointwise_losses;

}  // namespace
}  // namespace backplane::kernels
