#include "operators/tape.hpp"

#include <algorithm>

namespace backplane::python {

OperatorTape OperatorTape::record(const OperatorCall& call, TensorVector inputs, const std::vector<bool>& needs_grad) {
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].requires_grad(needs_grad.at(i));
  TensorVector results = evaluate(call, inputs);
  return {call, std::move(inputs), std::move(results)};
}

TensorVector OperatorTape::pull_back(const Step& step, const TensorVector& upstream) const {
  return gradients(items_at(results, step.results), items_at(inputs, step.inputs), upstream, false);
}

OperatorTape OperatorTape::record_pull_back(const Step& step, const TensorVector& upstream) const {
  TensorVector all_inputs = inputs;
  for (const Tensor& each : upstream) all_inputs.push_back(each.requires_grad(true));
  return {call.with(step), std::move(all_inputs),
          gradients(items_at(results, step.results), items_at(inputs, step.inputs), upstream, true), seed};
}

bool OperatorTape::has_inputs_at(const std::vector<uintptr_t>& addresses) const {
  return std::ranges::equal(inputs, addresses, [](const Tensor& input, uintptr_t address) {
    return input.numel() == 0 || reinterpret_cast<uintptr_t>(input.handle()->data) == address;
  });
}

}  // namespace backplane::python
