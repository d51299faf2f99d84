#include "probe/probe.hpp"

#include <algorithm>
#include <bit>

#include "probe/constraints.hpp"
#include "probe/inspect.hpp"
#include "probe/isolate.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

const Segment& segment_at(const std::vector<Segment>& segments, std::size_t flat) {
  return *std::ranges::partition_point(segments, [&](const Segment& each) { return each.end() <= flat; });
}

std::size_t total_of(const std::vector<Segment>& segments) { return segments.empty() ? 0 : segments.back().end(); }

std::optional<SkipReason> check_finite(const Vector& x, const Vector& value) {
  using enum SkipReason::Kind;
  const auto finite = [](double each) { return std::isfinite(each); };
  if (!std::ranges::all_of(x, finite)) return SkipReason{input_not_finite, "an input is not finite"};
  if (!std::ranges::all_of(value, finite)) return SkipReason{output_not_finite, "an output is not finite"};
  return std::nullopt;
}

}  // namespace

std::string Segment::element_name(std::size_t flat) const {
  return real_text(name, shape, dtype, static_cast<int64_t>(flat - offset));
}

Tensor Segment::tensor_from(const Vector& flat) const { return tensor_of_reals(of(flat), shape, dtype); }

Tensor as_variable(const Tensor& argument) {
  return argument.is_leaf() ? argument.requires_grad(true).broadcast_to(argument.shape()) : argument;
}

void Probe::add_input(std::size_t position) {
  const Input& input = problem_.inputs[position];
  Vector values = reals_of(input.value);
  const Segment& segment =
      inputs_.emplace_back(Segment{position, input.name, input.value.shape(), input.value.dtype(), point_.size(),
                                   values.size(), add_precision(input.value.dtype())});
  for (const double given : values) {
    const double value = point_.emplace_back(segment.precision.round(given));
    if (value != given && !std::isnan(given) && room(point_.size() - 1, value) == 0)
      skip_reason_ = SkipReason{SkipReason::Kind::not_drawn, "a value leaves its range when it is rounded"};
    random_seed_ = Generator(random_seed_ ^ std::bit_cast<uint64_t>(value))();
  }
  typical_sizes_.push_back(largest_of(values) > 0 ? largest_of(values) : 1);
  has_dependent_elements_ |= has_dependent_elements(input);
}

Probe::Probe(const Problem& problem) : problem_(problem) {
  for (std::size_t position = 0; position < problem.inputs.size(); ++position) {
    if (problem.inputs[position].varied) add_input(position);
  }
  if (skip_reason_) return;
  point_ = constrained(point_);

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
    skip_reason_ = check_finite(point_, value_);
  }
}

Precision Probe::add_precision(DType dtype) {
  Precision own = std::max(Precision::of(dtype), Precision::of(problem_.traits.format),
                           [](const Precision& a, const Precision& b) { return a.epsilon < b.epsilon; });
  own.rtol = std::max(own.rtol, problem_.traits.conventions.rtol);
  if (own.epsilon >= precision_.epsilon) precision_ = own;
  return own;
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
    outputs_.push_back({position, name, output.shape(), output.dtype(), total_of(outputs_),
                        static_cast<std::size_t>(output.numel() * reals_per_element(output.dtype())),
                        add_precision(output.dtype())});
  }
}

const Segment& Probe::input_at(std::size_t coordinate) const { return segment_at(inputs_, coordinate); }
const Segment& Probe::output_at(std::size_t output) const { return segment_at(outputs_, output); }

const Range& Probe::range_of(std::size_t coordinate) const {
  const Segment& input = input_at(coordinate);
  const std::vector<Range>& ranges = problem_.inputs[input.position].ranges;
  return ranges[ranges.size() == 1 ? 0 : coordinate - input.offset];
}

double Probe::room(std::size_t coordinate, double value) const {
  const Range& range = range_of(coordinate);
  return std::max(0.0, std::min(value - range.low, range.high - value));
}

Vector Probe::constrained(Vector x) const {
  for (const Segment& input : inputs_)
    impose_constraints(problem_.inputs[input.position], input.of(point_),
                       std::span(x).subspan(input.offset, input.count));
  return x;
}

Vector Probe::restricted(Vector gradient) const {
  for (const Segment& input : inputs_) {
    restrict_gradient(problem_.inputs[input.position], input.of(point_),
                      std::span(gradient).subspan(input.offset, input.count));
  }
  return gradient;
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

void Probe::prepare_forward() const {
  begin_forward();
  if (problem_.traits.pins_random_stream) manual_seed(random_seed_);
  if (problem_.traits.set_seed) problem_.traits.set_seed(random_seed_);
}

std::optional<std::vector<Tensor>> Probe::call(const std::vector<Tensor>& arguments, Ownership ownership) {
  prepare_forward();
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
  if (!guards().mutation) return;
  auto varied = inputs_.begin();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Input& input = problem_.inputs[i];
    if (input.varied) {
      require_same(arguments[i], (varied++)->of(x), input.name, phase);
    } else {
      require_same(arguments[i], reals_of(input.value), input.name, phase);
    }
    require_version(arguments[i], versions[i], input.name, phase);
  }
}

std::optional<Vector> Probe::evaluate(const Vector& x) {
  const InferenceMode unrecorded;
  std::optional<Vector> value;
  if (const auto outputs =
          call(has_dependent_elements_ ? arguments_at(constrained(x)) : arguments_at(x), Ownership::borrowed))
    value = flatten(*outputs);
  require_no_freed_overrun("forward");
  return value;
}

bool Probe::repeats_value(Vector value, Order order) const {
  Vector first = value_;
  for (const Segment& output : outputs_) {
    for (Vector* each : {&first, &value}) {
      const std::span<double> part = std::span(*each).subspan(output.offset, output.count);
      if (order == Order::any && std::isfinite(norm(part))) std::ranges::sort(part);
    }
  }
  // Threads that add in any order are not random enough to matter.
  const double tolerance = precision_.rtol * largest_of(value_) +
                           precision_.accumulated_roundings * precision_.epsilon * std::min(largest_of(point_), 1.0);
  return std::ranges::equal(value, first, [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

void Probe::require_repeatable(int min_calls) {
  // A mask that drops one element in four survives this many draws once in ten thousand times.
  constexpr std::size_t min_elements_drawn = 32;
  const auto calls = std::max<std::size_t>(min_calls, min_elements_drawn / std::max<std::size_t>(value_.size(), 1));
  for (std::size_t call = 0; call < calls && !is_known_random_; ++call) {
    is_known_random_ = !repeats_value(evaluate(point_).value_or(value_));
    if (is_known_random_) throw NotRepeatable{};  // NOLINT(*-throw-by-value-catch-by-reference)
  }
}

void Probe::require_recorded_value(const Vector& recorded) {
  if (is_known_random_ || repeats_value(recorded)) return;
  // Eigenvalues come in no stated order, and in another if their vectors are computed too.
  const bool is_reordered = repeats_value(recorded, Order::any);
  require_repeatable(is_reordered ? 1 : calls_to_show_rare_choice);
  // Unrecorded it repeats. If it also does when it is recorded, it has two code paths that differ.
  is_known_random_ = true;
  for (int repeat = 0; repeat < 4; ++repeat) {
    const std::optional<Tape> again = record(point_);
    if (!again || again->value() != recorded) throw NotRepeatable{};  // NOLINT(*-throw-by-value-catch-by-reference)
  }
  Fault fault = make_fault(FaultKind::inconsistent, "forward", "The forward gives ",
                           is_reordered ? "its values in another order" : "other values",
                           " when gradients are needed than when they are not.");
  fault.is_warning = is_reordered;
  throw_fault(std::move(fault));
}

std::optional<Tape> Probe::record(const Vector& unconstrained, const Variation& variation) {
  const Vector x = constrained(unconstrained);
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
  if (variation.is_plain() && x == point_) require_recorded_value(*value);
  tape.x_ = x;
  tape.value_ = std::move(*value);
  for (const Segment& segment : outputs_) {
    const Tensor& output = (*outputs)[segment.position];
    tape.outputs_.push_back(variation.recyclable ? Isolate::apply(output) : output);
  }
  return tape;
}

}  // namespace backplane::gradcheck
