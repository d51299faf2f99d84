// What a call saved, for a framework that runs the backward of that very call and can keep an object until then.
#pragma once

#include "operators/evaluate.hpp"

namespace backplane::python {

class OperatorTape {
 public:
  /// Runs the call, so that the inputs at `variables` can have gradients.
  static OperatorTape record(const OperatorCall& call, TensorVector inputs, const Positions& variables);

  Operator op() const { return op_; }
  const TensorVector& results() const { return results_; }

  /// The gradients of the inputs at `step.inputs`, given those of the results at `step.results`.
  TensorVector pull_back(const Step& step, const TensorVector& upstream) const;
  /// The same as the results of a new tape, whose inputs are this one's and then `upstream`.
  OperatorTape record_pull_back(const Step& step, const TensorVector& upstream) const;

 private:
  OperatorTape(Operator op, TensorVector inputs, TensorVector results)
      : op_(op), inputs_(std::move(inputs)), results_(std::move(results)) {}

  Operator op_;
  TensorVector inputs_;
  TensorVector results_;
};

}  // namespace backplane::python
