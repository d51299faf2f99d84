// Calls of what a problem may have beside its function: a reference in float64, and forward mode.
#include "probe/constraints.hpp"
#include "probe/probe.hpp"

namespace backplane::gradcheck {
namespace {

/// None unless the results have the shapes of the function's outputs. Their dtypes may differ.
std::optional<Vector> joined_like(const std::vector<Tensor>& results, const std::vector<Segment>& outputs) {
  Vector flat;
  for (const Segment& output : outputs) {
    if (output.position >= results.size() || results[output.position].shape() != output.shape) return std::nullopt;
    const Vector values = reals_of(results[output.position]);
    if (values.size() != output.count) return std::nullopt;
    flat.insert(flat.end(), values.begin(), values.end());
  }
  return flat;
}

}  // namespace

std::optional<Vector> Probe::evaluate_reference(const Vector& x) {
  const InferenceMode unrecorded;
  std::vector<Tensor> arguments;
  arguments.reserve(problem_.inputs.size());
  for (const Input& input : problem_.inputs) {
    const DType dtype = input.value.dtype();
    arguments.push_back(input.value.to(can_have_gradient(dtype) ? promote(dtype, float64) : dtype).clone());
  }
  Vector exact = x;
  for (const Segment& input : inputs_) {
    Input wide = problem_.inputs[input.position];
    wide.value = arguments[input.position];
    impose_constraints(wide, input.of(point_), std::span(exact).subspan(input.offset, input.count));
    std::ranges::copy(input.of(exact), static_cast<double*>(wide.value.raw_mutable_data()));
  }
  prepare_forward();
  try {
    const WatchedCall watched("reference");
    return joined_like(problem_.reference(arguments), outputs_);
  } catch (const std::exception& error) {
    rethrow_unless_refusal(error);
    return std::nullopt;
  }
}

std::optional<Vector> Probe::push_forward(const Vector& x, const Vector& direction, ZeroTangents zero_tangents) {
  const InferenceMode unrecorded;
  std::vector<Tensor> tangents;
  tangents.reserve(problem_.inputs.size());
  for (const Input& input : problem_.inputs)
    tangents.push_back(problem_.jvp_takes_undefined ? Tensor() : zeros(input.value.shape(), input.value.dtype()));
  for (const Segment& input : inputs_) {
    if (zero_tangents == ZeroTangents::filled || norm(input.of(direction)) != 0)
      tangents[input.position] = input.tensor_from(direction);
  }
  prepare_forward();
  std::string problem = "its results have other shapes than the outputs";
  try {
    const WatchedCall watched("forward mode");
    if (std::optional<Vector> slopes = joined_like(problem_.jvp(arguments_at(constrained(x)), tangents), outputs_))
      return slopes;
  } catch (const std::exception& error) {
    if (aborts_check(error)) throw;
    if (kind_of(error) == ErrorKind::first_order_only) return std::nullopt;
    problem = error.what();
  }
  report_fault(FaultKind::error, "forward mode", "Forward mode fails on inputs that the forward took: ", problem);
}

}  // namespace backplane::gradcheck
