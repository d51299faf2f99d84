#include "search/example_trials.hpp"

#include <algorithm>

#include "calls/steps.hpp"

namespace backplane::gradcheck {

ExampleTrials::ExampleTrials(const Domain& domain, Call example) : example_(std::move(example)) {
  example_domain_.args.resize(example_.args.size());
  example_domain_.traits = domain.traits;
  for (const TensorSlot& slot : tensors_of(example_)) {
    tensors_.push_back({slot.parameter, slot.item, slot.name, *slot.tensor});
    TensorHint& hint = example_domain_.args[slot.parameter].tensors.emplace_back();
    hint.shape = exact_shape(slot.tensor->shape());
    hint.fixed = *slot.tensor;
    if (can_have_gradient(slot.tensor->dtype())) {
      if (!is_complex(dtype_)) dtype_ = slot.tensor->dtype();
    } else {
      hint.dtype = slot.tensor->dtype();
    }
  }
  for (std::size_t i = 0; i < example_.args.size(); ++i) {
    const std::vector<TensorHint>& hints = domain.args[i].tensors;
    fits_domain_ = fits_domain_ && hints.size() == example_domain_.args[i].tensors.size() &&
                   std::ranges::none_of(hints, [](const TensorHint& hint) { return hint.csr.has_value(); });
  }
}

TensorHint& ExampleTrials::hint_in(Domain& domain, std::size_t tensor) const {
  return domain.args[tensors_[tensor].parameter].tensors[tensors_[tensor].item];
}

bool ExampleTrials::example_keeps(std::size_t tensor, const TensorHint& hint) const {
  Domain domain = example_domain_;
  for (std::size_t i = 0; i < tensors_.size(); ++i) hint_in(domain, i).is_constant = true;
  hint_in(domain, tensor) = hint;
  Call call = example_;
  apply_domain(call, domain);
  return keeps_constraints(call);
}

std::optional<std::vector<Tensor>> ExampleTrials::draw(const Domain& domain, double scale, Generator& random) const {
  try {
    const CaseSpec spec{&domain, dtype_, SizeMode::distinct, 0, 0, {Distribution::spread, scale}};
    DrawnCase drawn = draw_case(example_.op, spec, 0, random);
    std::vector<Tensor> tensors;
    for (const TensorSlot& slot : tensors_of(drawn.call)) tensors.push_back(slot.tensor->clone());
    return tensors;
  } catch (const Error& error) {
    if (aborts_check(error)) throw;
    return std::nullopt;
  }
}

ExampleTrials::Outputs ExampleTrials::run_with(const std::vector<Tensor>& tensors) const {
  Call call = example_;
  auto next = tensors.begin();
  for (const TensorSlot& slot : tensors_of(call)) *slot.tensor = *next++;
  const FunctionTraits& traits = example_domain_.traits;
  if (traits.pins_random_stream) manual_seed(1);
  if (traits.set_seed) traits.set_seed(1);
  try {
    const InferenceMode unrecorded;
    std::vector<Tensor> outputs = run(call);
    // They may be views of memory that the next call reuses.
    for (Tensor& output : outputs) output = output.clone();
    return outputs;
  } catch (const std::exception& error) {
    if (aborts_check(error)) throw;
    return std::nullopt;
  }
}

bool is_finite(const ExampleTrials::Outputs& outputs, bool allows_infinity) {
  const auto is_allowed = [&](double value) { return allows_infinity ? !std::isnan(value) : std::isfinite(value); };
  return outputs && std::ranges::all_of(*outputs, [&](const Tensor& output) {
           return std::ranges::all_of(reals_of(output), is_allowed);
         });
}

bool are_equal(const ExampleTrials::Outputs& a, const ExampleTrials::Outputs& b) {
  return a && b && std::ranges::equal(*a, *b, [](const Tensor& x, const Tensor& y) {
           return x.shape() == y.shape() && reals_of(x) == reals_of(y);
         });
}

}  // namespace backplane::gradcheck
