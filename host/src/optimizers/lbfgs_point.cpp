// L-BFGS on a function's arguments, and the place in the graph of the point that it finds.
#include <backplane/function.hpp>
#include <backplane/lbfgs.hpp>

#include "transforms/nesting.hpp"

namespace backplane::detail {
namespace {

/// Ties the point to the loss, whose graph leads to all that the function captured.
struct MinimumOf : Function<MinimumOf> {
  static constexpr auto signature = "lbfgs(Tensor<float32|float64> point, Tensor<float32|float64> loss) -> Tensor";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& /*ctx*/, const Tensor& point, const Tensor& /*loss*/) { return point; }
  static Tensors<2> backward(const Context& /*ctx*/, const Tensor& /*grad*/) {
    fail("the minimum depends on a tensor that the function captured, but has no derivative with respect to it; ",
         "detach() the point if it is meant as a constant");
  }
};

}  // namespace

LbfgsReport lbfgs_on_leaves(const std::function<Tensor(const Leaves&)>& function, Leaves& point,
                            const LbfgsOptions& options) {
  const bool caller_records = is_recording();
  Leaves variables;
  for (const Tensor& start : point) variables.push_back(start.detach().clone().requires_grad(true));
  Tensor dependent_loss;
  const auto loss = [&] {
    host::RunningTransform running;
    Leaves arguments;
    for (const Tensor& variable : variables) arguments.push_back(host::as_argument(variable));
    Tensor value = function(arguments);
    if (!caller_records || !value.defined()) return value;
    Leaves own_leaves = running.own_leaves();
    own_leaves.insert(own_leaves.end(), variables.begin(), variables.end());
    if (host::has_other_leaves({value}, own_leaves)) dependent_loss = value;
    return value;
  };
  const LbfgsReport report = lbfgs_in_place(loss, variables, options);
  for (std::size_t i = 0; i < point.size(); ++i) {
    point[i] = variables[i].detach();
    if (dependent_loss.defined()) point[i] = MinimumOf::apply(point[i], dependent_loss);
  }
  return report;
}

}  // namespace backplane::detail
