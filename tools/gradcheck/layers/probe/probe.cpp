#include "probe/probe.hpp"

#include <algorithm>

#include "probe/inspect.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// The identity, with a copy in each direction. Its consumer is then the only owner of the input, and its producer of
/// the gradient, so either may be recycled.
struct Isolate : Function<Isolate> {
  static constexpr auto signature = "isolate(Tensor x) -> Tensor";

  static Tensor forward(Context& /*ctx*/, const Tensor& x) { return x.clone(); }
  static Tensor backward(const Context& /*ctx*/, const Tensor& grad) { return grad.clone(); }
};

const Segment& segment_at(const std::vector<Segment>& segments, std::size_t flat) {
  return *std::ranges::partition_point(segments, [&](const Segment& each) { return each.end() <= flat; });
}

std::size_t total_of(const std::vector<Segment>& segments) { return segments.empty() ? 0 : segments.back().end(); }

/// Why derivatives cannot be represented at these values, if they cannot.
std::optional<SkipReason> check_magnitudes(const Vector& x, const Vector& value, const Precision& precision) {
  using enum SkipReason::Kind;
  const auto finite = [](double each) { return std::isfinite(each); };
  if (!std::ranges::all_of(x, finite)) return SkipReason{input_not_finite, "an input is not finite"};
  if (!std::ranges::all_of(value, finite)) return SkipReason{output_not_finite, "an output is not finite"};
  double smallest = 1;
  for (const double each : x) smallest = each != 0 ? std::min(smallest, std::abs(each)) : smallest;
  // The slope of x^p is p f / x. This leaves room for the exponent and for sums of such terms.
  constexpr double headroom = 1e4;
  if (largest_of(value) / smallest < precision.largest / headroom) return std::nullopt;
  return SkipReason{slope_may_overflow, "an output's slope may overflow"};
}

}  // namespace

std::string Segment::element_name(std::size_t flat) const {
  return element_text(name, shape, static_cast<int64_t>(flat - offset));
}

Tensor Segment::tensor_from(const Vector& flat) const {
  Tensor tensor = empty(shape, dtype);
  dispatch_floating(dtype, [&]<class T> { std::ranges::copy(of(flat), tensor.mutable_data<T>()); });
  return tensor;
}

Tensor as_variable(const Tensor& argument) {
  return argument.is_leaf() ? argument.requires_grad(true).broadcast_to(argument.shape()) : argument;
}

Probe::Probe(const Problem& problem) : problem_(problem) {
  for (std::size_t position = 0; position < problem.inputs.size(); ++position) {
    const Input& input = problem.inputs[position];
    if (!input.varied) continue;
    const Vector values = input.value.to_vector();
    inputs_.push_back({position, input.name, input.value.shape(), input.value.dtype(), point_.size(), values.size()});
    point_.insert(point_.end(), values.begin(), values.end());
    typical_sizes_.push_back(largest_of(values) > 0 ? largest_of(values) : 1);
    limit_precision_to(input.value.dtype());
  }

  const InferenceMode unrecorded;
  const std::vector<Tensor> arguments = arguments_at(point_);
  const Versions versions = versions_of(arguments);
  const std::optional<std::vector<Tensor>> outputs = call(arguments, Ownership::borrowed);
  require_unchanged(arguments, point_, versions, "forward");
  require_no_overrun("forward", [&] {
    std::vector<NamedTensor> known;
    for (std::size_t i = 0; outputs && i < outputs->size(); ++i)
      known.push_back({&(*outputs)[i], output_name(i, outputs->size())});
    return known;
  });
  if (!outputs) {
    skip_reason_ = SkipReason{SkipReason::Kind::refused, last_refusal_};
    return;
  }
  find_outputs(*outputs);
  value_ = *flatten(*outputs);
  if (outputs_.empty() || inputs_.empty()) {
    skip_reason_ = SkipReason{SkipReason::Kind::no_gradient,
                              outputs_.empty() ? "no output has a gradient" : "no input has a gradient"};
  } else {
    skip_reason_ = check_magnitudes(point_, value_, precision_);
  }
}

void Probe::limit_precision_to(DType dtype) {
  if (const Precision other = Precision::of(dtype); other.epsilon > precision_.epsilon) precision_ = other;
}

std::string Probe::output_name(std::size_t position, std::size_t count) const {
  if (position < problem_.output_names.size() && !problem_.output_names[position].empty())
    return problem_.output_names[position];
  return count == 1 ? "output" : message("output", position);
}

void Probe::find_outputs(const std::vector<Tensor>& outputs) {
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    const Tensor& output = outputs[position];
    const std::string name = output_name(position, outputs.size());
    if (!output.defined())
      report_fault(FaultKind::error, name, "The function returns an undefined tensor as ", name, '.');
    require_written(output, name, "forward");
    const bool constant = position < problem_.constant_outputs.size() && problem_.constant_outputs[position];
    if (constant || !can_have_gradient(output.dtype())) continue;
    outputs_.push_back(
        {position, name, output.shape(), output.dtype(), total_of(outputs_), static_cast<std::size_t>(output.numel())});
    limit_precision_to(output.dtype());
  }
}

const Segment& Probe::input_at(std::size_t coordinate) const { return segment_at(inputs_, coordinate); }
const Segment& Probe::output_at(std::size_t output) const { return segment_at(outputs_, output); }

double Probe::room(std::size_t coordinate, double value) const {
  const Segment& input = input_at(coordinate);
  const std::vector<Range>& ranges = problem_.inputs[input.position].ranges;
  const Range& range = ranges[ranges.size() == 1 ? 0 : coordinate - input.offset];
  return std::max(0.0, std::min(value - range.low, range.high - value));
}

double Probe::typical_size(std::size_t coordinate) const {
  return typical_sizes_[&input_at(coordinate) - inputs_.data()];
}

std::vector<Tensor> Probe::arguments_at(const Vector& x) const {
  std::vector<Tensor> arguments;
  arguments.reserve(problem_.inputs.size());
  auto varied = inputs_.begin();
  for (const Input& input : problem_.inputs)
    arguments.push_back(input.varied ? (varied++)->tensor_from(x) : input.value.clone());
  return arguments;
}

std::optional<std::vector<Tensor>> Probe::call(const std::vector<Tensor>& arguments, Ownership ownership) {
  ++evaluations_;
  try {
    const WatchedCall watched("forward");
    return problem_.function(arguments, ownership);
  } catch (const std::exception& error) {
    rethrow_unless_refusal(error);
    last_refusal_ = error.what();
    return std::nullopt;
  }
}

std::optional<Vector> Probe::flatten(const std::vector<Tensor>& outputs) const {
  Vector flat(total_of(outputs_));
  for (const Segment& segment : outputs_) {
    if (segment.position >= outputs.size()) return std::nullopt;
    const Tensor& output = outputs[segment.position];
    if (!output.defined() || output.shape() != segment.shape || output.dtype() != segment.dtype) return std::nullopt;
    read_result(output, segment.name, "forward", flat.data() + segment.offset);
  }
  return flat;
}

void Probe::require_unchanged(const std::vector<Tensor>& arguments, const Vector& x, const Versions& versions,
                              const char* phase) const {
  auto varied = inputs_.begin();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Input& input = problem_.inputs[i];
    if (input.varied) {
      require_same(arguments[i], (varied++)->of(x), input.name, phase);
    } else {
      require_same(arguments[i], input.value.to_vector(), input.name, phase);
    }
    require_version(arguments[i], versions[i], input.name, phase);
  }
}

std::optional<Vector> Probe::evaluate(const Vector& x) {
  const InferenceMode unrecorded;
  std::optional<Vector> value;
  if (const auto outputs = call(arguments_at(x), Ownership::borrowed)) value = flatten(*outputs);
  require_no_freed_overrun("forward");
  return value;
}

std::optional<Tape> Probe::record(const Vector& x, const Variation& variation) {
  const GradMode recorded(true);
  Tape tape(*this, variation);
  std::vector<Tensor> arguments = arguments_at(x);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (problem_.inputs[i].varied || variation.inputs != Layout::broadcast)
      arguments[i] = laid_out(arguments[i], variation.inputs);
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Tensor& argument = arguments[inputs_[i].position];
    const bool repeated = variation.same_tensor && variation.same_tensor->second == i;
    const bool needed = !repeated && (variation.needed.empty() || variation.needed[i]);
    tape.leaves_.push_back(needed ? argument = as_variable(argument) : Tensor());
    if (repeated) argument = arguments[inputs_[variation.same_tensor->first].position];
    if (variation.recyclable) argument = Isolate::apply(argument);
  }

  const Versions versions = versions_of(arguments);
  const auto outputs = call(arguments, variation.recyclable ? Ownership::expiring : Ownership::borrowed);
  if (!variation.recyclable) require_unchanged(tape.arguments_ = arguments, x, versions, "forward");
  require_no_overrun("forward", [] { return std::vector<NamedTensor>(); });
  std::optional<Vector> value = outputs ? flatten(*outputs) : std::nullopt;
  if (!value) return std::nullopt;
  tape.x_ = x;
  tape.value_ = std::move(*value);
  for (const Segment& segment : outputs_) {
    const Tensor& output = (*outputs)[segment.position];
    tape.outputs_.push_back(variation.recyclable ? Isolate::apply(output) : output);
  }
  return tape;
}

std::vector<Tensor> Tape::run_backward(std::vector<Tensor> roots, std::vector<Tensor> seeds) const {
  std::vector<Tensor> wanted;
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    if (!leaves_[i].defined()) continue;
    wanted.push_back(leaves_[i]);
    if (variation_.partial == nullptr) continue;
    // The newest node runs first, so this gradient is waiting when the function's backward runs.
    const GradMode recorded(true);
    roots.push_back(Isolate::apply(leaves_[i]));
    seeds.push_back(probe_->inputs()[i].tensor_from(*variation_.partial));
  }
  ++probe_->evaluations_;
  try {
    const WatchedCall watched("backward");
    return grad(
        roots, wanted, seeds,
        {.retain_graph = !variation_.recyclable, .create_graph = variation_.create_graph, .allow_unused = true});
  } catch (const Error& error) {
    if (aborts_check(error)) throw;
    if (error.kind() == ErrorKind::first_order_only) throw FirstOrderOnly{error.what()};
    if (error.kind() == ErrorKind::stale_saved_tensor) {
      report_fault(FaultKind::mutation, "saved tensor",
                   "A saved tensor is written, or marked as written, while the graph needs it: ", error.what());
    }
    report_fault(FaultKind::error, "backward", "The backward fails on inputs that the forward took: ", error.what());
  }
}

Vector Tape::gradient(const Vector& upstream) const {
  const std::vector<Segment>& outputs = probe_->outputs();
  std::vector<Tensor> roots;
  std::vector<Tensor> seeds;
  std::vector<const Segment*> seeded;
  const bool all_zero = largest_of(upstream) == 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // An output that is not used gets no gradient at all, as in a real graph.
    if (!outputs_[i].requires_grad() || (!all_zero && largest_of(outputs[i].of(upstream)) == 0)) continue;
    roots.push_back(outputs_[i]);
    seeds.push_back(laid_out(outputs[i].tensor_from(upstream), variation_.upstream));
    seeded.push_back(&outputs[i]);
  }
  Vector flat = variation_.partial != nullptr ? *variation_.partial : Vector(x_.size());
  if (roots.empty()) return flat;

  const Versions argument_versions = versions_of(arguments_);
  const Versions seed_versions = versions_of(seeds);
  const Versions root_versions = versions_of(roots);
  const std::vector<Tensor> grads = run_backward(roots, seeds);
  std::vector<NamedTensor> named;
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    if (leaves_[i].defined()) named.push_back({&grads[named.size()], "the gradient of " + probe_->inputs()[i].name});
  }
  require_no_overrun("backward", [&] { return named; });
  probe_->require_unchanged(arguments_, x_, argument_versions, "backward");
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    const std::span<const double> given = seeded[i]->of(upstream);
    Vector held(given.begin(), given.end());
    for (double& each : held) each = rounded(each, seeded[i]->dtype);
    require_same(seeds[i], held, "upstream", "backward");
    require_same(roots[i], seeded[i]->of(value_), seeded[i]->name, "backward");
    require_version(seeds[i], seed_versions[i], "upstream", "backward");
    require_version(roots[i], root_versions[i], seeded[i]->name, "backward");
  }
  auto next = named.begin();
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    if (!leaves_[i].defined()) continue;
    read_result(*next->tensor, next->name, "backward", flat.data() + probe_->inputs()[i].offset);
    ++next;
  }
  return flat;
}

Vector Tape::row(std::size_t output) const {
  Vector one_hot(value_.size());
  one_hot[output] = 1;
  return gradient(one_hot);
}

}  // namespace backplane::gradcheck
