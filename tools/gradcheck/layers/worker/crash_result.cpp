#include "worker/crash_result.hpp"

#include "formats/findings.hpp"

namespace backplane::gradcheck {

OperatorResult crash_result(Fault fault, const std::optional<Call>& fatal, const std::optional<Call>& shown,
                            const Progress& progress) {
  if (shown) fault.details.push_back(call_text(*shown));
  OperatorResult result =
      failed_result(shown ? finding_at(std::move(fault), *shown) : OperatorFinding{std::move(fault)});
  result.counts.cases = progress.counts.cases + 1;
  result.counts.dropped = progress.counts.dropped;
  result.counts.largest_size = std::max(progress.counts.largest_size, fatal ? largest_size_in(problem_of(*fatal)) : 0);
  return result;
}

}  // namespace backplane::gradcheck
