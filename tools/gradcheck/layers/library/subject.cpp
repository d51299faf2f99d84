#include "library/subject.hpp"

#include <algorithm>

#include "library/closures.hpp"

namespace backplane::gradcheck {
namespace {

std::vector<std::string> array_names(std::size_t count, const Options& options) {
  std::vector<std::string> names(count);
  for (std::size_t i = 0; i < count; ++i) names[i] = identifier_from(input_name(options, i, message('x', i)));
  return names;
}

Subject subject_on_arrays(const OwnedOperator& op, const std::vector<Vector>& example) {
  Subject subject{op, op};
  for (const Vector& array : example) subject.example.emplace_back(tensor(array));
  return subject;
}

/// If some tensors of the example require gradients, the other floating ones are constants.
std::set<std::size_t> constants_in(const Example& example) {
  std::set<std::size_t> constants;
  bool some_chosen = false;
  for (std::size_t i = 0; i < example.size(); ++i) {
    const Tensor* input = example[i] ? std::get_if<Tensor>(&*example[i]) : nullptr;
    if (input == nullptr || !input->defined() || !can_have_gradient(input->dtype())) continue;
    some_chosen |= input->requires_grad();
    if (!input->requires_grad()) constants.insert(i);
  }
  return some_chosen ? constants : std::set<std::size_t>();
}

}  // namespace

Subject subject_from(Operator op, const Example& example) {
  const auto is_complex_tensor = [](const auto& value) {
    const Tensor* input = value ? std::get_if<Tensor>(&*value) : nullptr;
    return input != nullptr && input->defined() && is_complex(input->dtype());
  };
  const DTypes of_example = std::ranges::any_of(example, is_complex_tensor) ? complex_dtypes : floating_dtypes;
  return {.op = op,
          .example = example,
          .constants = constants_in(example),
          .dtypes = example.empty() ? gradient_dtypes : of_example};
}

void require_valid_for_inputs(const Options& options, std::size_t inputs) {
  require(options.ranges.size() <= inputs, "gradcheck: there are ", options.ranges.size(), " ranges for ", inputs,
          " inputs");
  require(options.input_names.size() <= inputs, "gradcheck: there are ", options.input_names.size(), " names for ",
          inputs, " inputs");
  for (const Range& range : options.ranges)
    require(range.low < range.high, "gradcheck: the range [", range.low, ", ", range.high, "] is empty");
}

Subject subject_from(const TensorFunction& function, const std::vector<Tensor>& example, const Options& options) {
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(
        example, [&](const Tensor& input) { return input.defined() && real_dtype(input.dtype()) == dtype; });
  };
  const DType precision = has(float32) && !has(float64) ? float32 : float64;
  const bool has_complex =
      std::ranges::any_of(example, [](const Tensor& input) { return input.defined() && is_complex(input.dtype()); });
  const DType own = has_complex ? promote(precision, complex64) : precision;
  DTypes declared = precision;
  for (const Hint& hint : options.hints) {
    for (const DType dtype : hint.dtypes) declared.bits |= DTypes(real_dtype(dtype)).bits & floating_dtypes.bits;
  }
  const OwnedOperator op = tensor_operator(std::cref(function), example, options, declared);
  Subject subject{op, op, Example(example.begin(), example.end()), {}, own, has(float32) && has(float64)};
  subject.constants = constants_in(subject.example);
  return subject;
}

Subject subject_from(const JacobianFunction& function, const std::vector<Vector>& example, const Options& options) {
  std::vector<int64_t> sizes(example.size());
  std::ranges::transform(example, sizes.begin(), [](const Vector& block) { return std::ssize(block); });
  return subject_on_arrays(jacobian_operator(function, array_names(example.size(), options), sizes, options.name),
                           example);
}

Subject subject_from(const VjpFunction& function, const std::vector<Vector>& example, const Options& options,
                     std::vector<std::string> names) {
  if (names.empty()) names = array_names(example.size(), options);
  return subject_on_arrays(vjp_operator(function, names, options.name), example);
}

Subject subject_from_pair(const VjpFunction& function, std::span<const double> example, const Options& options) {
  if (options.ranges.size() <= 1)
    return subject_from(function, {Vector(example.begin(), example.end())}, options,
                        {identifier_from(input_name(options, 0, "x"))});
  require(options.ranges.size() == example.size(), "gradcheck: there are ", options.ranges.size(), " ranges for ",
          example.size(), " values");
  std::vector<Vector> elements;
  for (const double element : example) elements.push_back({element});
  Subject subject = subject_from(function, elements, options);
  for (std::size_t i = 0; i < example.size(); ++i) subject.example[i] = scalar(example[i]);
  return subject;
}

}  // namespace backplane::gradcheck
