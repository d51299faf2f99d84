#include "command/debugging.hpp"

#include <iostream>

#include "report/text.hpp"
#include "worker/reference_case.hpp"

[[gnu::noinline]] void gradcheck_break() {
  // Keeps the calls from being optimised away.
  asm volatile("");
}

namespace backplane::gradcheck {
namespace {

/// With the upstream gradient that the finding shows: 1 at the entry's output, and 0 elsewhere.
void run_forward_and_backward(const Problem& problem, const Entry& entry) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> leaves;
  for (const Input& input : problem.inputs) {
    inputs.push_back(input.value.clone());
    if (input.varied) leaves.push_back(inputs.back().requires_grad(true));
  }
  const Tensor output = problem.function(inputs, Ownership::borrowed).at(entry.output);
  Vector one_hot(reals_of(output).size());
  one_hot.at(entry.output_element) = 1;
  grad(std::vector{output}, leaves, std::vector{tensor_of_reals(one_hot, output.shape(), output.dtype())},
       {.allow_unused = true});
}

void repeat(Operator op, const std::vector<Domain>& hinted, const OperatorFinding& finding, uint64_t seed) {
  const Fault& fault = finding.fault;
  const ReferenceCase saved = parse_cases("the saved case", finding.saved_case).at(0);
  Call call = call_from_case(op, saved.line);
  apply_first_fitting_domain(call, hinted);
  std::cerr << "gradcheck: repeating the call of " << printable(message(op.name(), " that shows: ", fault.message))
            << '\n';
  gradcheck_break();
  if (fault.entry && fault.order == 1) return run_forward_and_backward(problem_of(call), *fault.entry);
  run_reference_case(op, hinted, saved, seed);
}

}  // namespace

void repeat_failing_calls(Operator op, const std::vector<Domain>& hinted, const OperatorResult& result, uint64_t seed) {
  for (const std::vector<OperatorFinding>* findings : {&result.findings, &result.warnings}) {
    for (const OperatorFinding& finding : *findings) {
      try {
        if (!finding.saved_case.empty()) repeat(op, hinted, finding, seed);
      } catch (const std::exception& error) {
        std::cerr << "gradcheck: the repeated call fails: " << printable(error.what()) << '\n';
      }
    }
  }
}

}  // namespace backplane::gradcheck
