#include "library/subject_domains.hpp"

#include <algorithm>

#include "hints/domains.hpp"
#include "hints/signatures.hpp"
#include "library/closures.hpp"
#include "library/scope.hpp"
#include "search/from_example.hpp"

namespace backplane::gradcheck {
namespace {

/// For a position, or a tensor's own name. An item of a list, such as "xs[0]", stays as it is.
std::string parameter_name(Operator op, const std::string& given) {
  for (std::size_t i = 0; i < op.parameters().size(); ++i) {
    const std::string name = op.parameters()[i]->name;
    if (given == message(i) || identifier_from(given) == name) return name;
  }
  return given;
}

/// With each tensor under its parameter's name, and with the options' ranges and order.
Hint spelt_out(Hint hint, const Subject& subject, const Options& options) {
  const Operator op = subject.op;
  for (auto& [given, input] : std::exchange(hint.args, {})) {
    input.above = parameter_name(op, input.above);
    if (input.csr)
      input.csr = CsrHint{parameter_name(op, input.csr->row_pointers), parameter_name(op, input.csr->columns)};
    if (!hint.args.emplace(parameter_name(op, given), input).second)
      refuse_hint(HintPath{{"args", given}}, parameter_name(op, given), " has two hints");
  }
  for (std::size_t i = 0; i < options.ranges.size(); ++i) {
    const bp_parameter& parameter = *op.parameters()[i];
    const Range& range = options.ranges[i];
    if (parameter.differentiable == 0 || (range.low == -infinity && range.high == infinity)) continue;
    InputHint& input = hint.args[parameter.name];
    if (input.range.empty() && input.values.empty() && !input.at) input.range = {range.low, range.high};
  }
  if (!options.second_order && hint.order == 2) hint.order = 1;
  return hint;
}

/// Takes from the example the shapes and the settings that the hint leaves open, and whole tensors that are not varied.
/// Returns false if that still describes no calls.
bool complete_from_example(Domain& domain, Call example, const Subject& subject) {
  const std::vector<ArgumentHint> given = domain.args;
  for (std::size_t i = 0; i < example.args.size(); ++i) {
    const std::optional<Value>& value = example.args[i];
    const bp_parameter& parameter = *example.op.parameters()[i];
    const bool is_left_out = !value || std::holds_alternative<std::monostate>(*value);
    if (!given[i].tensors.empty() || !given[i].settings.empty()) continue;
    if (detail::is_tensor_kind(parameter.kind) ? is_left_out : value.has_value())
      domain.args[i].settings = {{value.value_or(Value())}};
  }
  for (const TensorSlot& slot : tensors_of(example)) {
    std::vector<TensorHint>& hints = domain.args[slot.parameter].tensors;
    const bool is_hinted = !given[slot.parameter].tensors.empty();
    if (is_hinted && slot.item >= hints.size()) continue;
    TensorHint& hint = is_hinted ? hints[slot.item] : hints.emplace_back();
    if (hint.csr && !hint.shape) return false;
    if (!hint.shape) hint.shape = exact_shape(slot.tensor->shape());
    if (!can_have_gradient(slot.tensor->dtype())) hint.dtype = slot.tensor->dtype();
    if (!is_hinted && (hint.dtype || subject.constants.contains(slot.parameter))) hint.fixed = *slot.tensor;
  }
  return true;
}

void apply_subject(Domain& domain, const Hint& hint, const Subject& subject, const Options& options) {
  domain.traits = traits_from(options, domain.traits);
  if (subject.mixes_dtypes && domain.traits.format == NumberFormat::float64)
    domain.traits.format = NumberFormat::float32;
  if (hint.dtypes.empty()) domain.dtypes = subject.dtypes;
  for (const std::size_t constant : subject.constants) {
    for (TensorHint& tensor : domain.args[constant].tensors) tensor.is_constant = true;
  }
}

/// None if the example does not keep the domain's constraints.
std::optional<Domain> domain_around_example(const Call& example, Domain domain, const Subject& subject) {
  for (const std::size_t constant : subject.constants) {
    std::vector<TensorHint>& tensors = domain.args[constant].tensors;
    (tensors.empty() ? tensors.emplace_back() : tensors.front()).is_constant = true;
  }
  return domain_around(example, std::move(domain));
}

/// Its cases would take long, and their outputs may be too many to compare.
bool is_too_large(Call example) {
  constexpr int64_t max_elements = 1 << 17;
  int64_t elements = 0;
  for (const TensorSlot& slot : tensors_of(example)) elements += slot.tensor->numel();
  return elements > max_elements;
}

/// `around_example` is set if it is not yet, and the example keeps this hint.
void add_domains(const Hint& hint, const Subject& subject, const std::optional<Call>& example, const Options& options,
                 std::optional<Domain>& around_example, std::vector<Domain>& domains) {
  const auto add = [&](Domain domain) {
    apply_subject(domain, hint, subject, options);
    domains.push_back(std::move(domain));
  };
  if (!example) {
    std::ranges::for_each(domains_from(subject.op, hint), add);
    return;
  }

  Domain general = domain_from(subject.op, hint);
  if (!around_example) {
    around_example = domain_around_example(*example, general, subject);
    if (around_example) apply_subject(*around_example, hint, subject, options);
  }
  for (Domain& domain : hint.examples.empty() ? std::vector<Domain>{} : domains_from(subject.op, hint)) {
    if (domain.example) add(std::move(domain));
  }
  const Domain hinted = general;
  if (!complete_from_example(general, *example, subject)) return;
  apply_subject(general, hint, subject, options);
  infer_from_example(general, hinted, *example, options.infer, around_example);
  domains.push_back(std::move(general));
}

}  // namespace

std::vector<Domain> domains_for(const Subject& subject, const Options& options) {
  require_valid_for_inputs(options, subject.op.parameters().size());
  if (subject.example.empty() && options.hints.empty() && options.ranges.empty() && options.second_order) return {};
  const std::optional<Call> example =
      subject.example.empty() ? std::nullopt : std::optional(call_from_example(subject.op, subject.example));
  std::optional<Domain> around_example;
  std::vector<Domain> domains;
  for (std::size_t i = 0; i < std::max<std::size_t>(options.hints.size(), 1); ++i) {
    try {
      const Hint hint = spelt_out(options.hints.empty() ? Hint() : options.hints[i], subject, options);
      add_domains(hint, subject, example, options, around_example, domains);
    } catch (const HintError& error) {
      std::string place = message("hints[", i, ']');
      for (const std::string& step : error.path()) place += '.' + step;
      fail("gradcheck: ", place, ": ", error.what());
    }
  }
  if (!example) return domains;
  require(around_example.has_value(),
          "gradcheck: the inputs are not finite, or are not as the hints and the ranges say");
  const auto has_other_sizes = [](const Domain& domain) { return !dims_of(domain).empty(); };
  if (!options.infer.sizes || std::ranges::none_of(domains, has_other_sizes)) {
    domains.insert(domains.begin(), std::move(*around_example));
  } else if (is_too_large(*example)) {
    domains.back().notes.emplace_back("The example is too large to be checked, so only other sizes were.");
  } else {
    // A fault is better seen first in a case that can be shrunk.
    domains.push_back(std::move(*around_example));
  }
  return domains;
}

}  // namespace backplane::gradcheck
