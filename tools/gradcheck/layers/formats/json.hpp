// Calls and tensors as JSON, in the format of reference cases. Only this layer includes it.
#pragma once

#include <nlohmann/json.hpp>

#include "calls/call.hpp"
#include "formats/case_file.hpp"

namespace backplane::gradcheck {

using Json = nlohmann::ordered_json;

/// NaN and the infinities are strings, since JSON has no such numbers.
Json number_to_json(double number);
double number_from_json(const Json& json);
/// One line. Bytes that are not UTF-8 are replaced.
std::string json_line(const Json& json);

Tensor tensor_from_json(const Json& json);
/// Errors begin with `member`, which says where in its case the tensor stands.
Tensor tensor_from_json(const Json& json, const std::string& member);
/// The `args` of a case.
Call call_from_json(Operator op, const Json& args);

/// A case without expected results. With the elements left out, each tensor is written as an empty one.
Json call_to_json(const Call& call, Elements elements);

}  // namespace backplane::gradcheck
