// Shows what is registered. Without targets, ./ops.toml is loaded, or else the standard manifest, as for gradcheck.
#pragma once

#include <string>
#include <vector>

namespace backplane::command {

void list(const std::vector<std::string>& targets, bool as_json);
void describe(const std::string& name, const std::vector<std::string>& targets, bool as_json);

}  // namespace backplane::command
