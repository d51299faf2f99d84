// Results as JSON, for the report and for the way from a worker to its supervisor. Only this layer includes it.
#pragma once

#include "formats/json.hpp"
#include "report/result.hpp"

namespace backplane::gradcheck {

/// The report joins a fault's message, its explanation and what to look for. Between processes they stay apart, to be
/// read back.
enum class JsonForm : bool { report, lossless };

Json fault_to_json(const Fault& fault, JsonForm form);
/// docs/gradcheck.md lists the members.
Json result_to_json(const OperatorResult& result, JsonForm form);

/// These read the lossless form.
Fault fault_from_json(const Json& json);
OperatorResult result_from_json(const Json& json);

}  // namespace backplane::gradcheck
