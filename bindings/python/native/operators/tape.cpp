#include "operators/tape.hpp"

#include <backplane/autograd.hpp>

namespace backplane::python {

OperatorTape OperatorTape::record(const OperatorCall& call, TensorVector inputs, const Positions& variables) {
  for (const int64_t position : variables) inputs.at(position).requires_grad(true);
  TensorVector results = evaluate(call, inputs);
  return {call.op, std::move(inputs), std::move(results)};
}

TensorVector OperatorTape::pull_back(const Step& step, const TensorVector& upstream) const {
  return gradients(items_at(results_, step.results), items_at(inputs_, step.inputs), upstream, false);
}

OperatorTape OperatorTape::record_pull_back(const Step& step, const TensorVector& upstream) const {
  TensorVector inputs = inputs_;
  for (const Tensor& each : upstream) inputs.push_back(each.requires_grad(true));
  return {op_, std::move(inputs),
          gradients(items_at(results_, step.results), items_at(inputs_, step.inputs), upstream, true)};
}

}  // namespace backplane::python
