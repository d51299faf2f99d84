// The public Result, to and from what the reports are written from.
#pragma once

#include "report/result.hpp"

namespace backplane::gradcheck {

OperatorResult from_result(const Result& given);
Finding to_finding(const OperatorFinding& found, std::vector<Tensor> inputs);
/// With Options::strict applied. `inputs_of` gives the tensors of a failing call.
Result to_result(OperatorResult found, const Options& options,
                 const std::function<std::vector<Tensor>(const OperatorFinding&)>& inputs_of);

}  // namespace backplane::gradcheck
