// The operators that can be found by name. The standard manifest is loaded before any of these answers.
#pragma once

#include <backplane/abi.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace backplane::core {

struct LoadReport {
  std::vector<const bp_operator*> operators;
  std::vector<std::string> notes;
};

/// Wholly or not at all.
LoadReport load_target(const std::filesystem::path& target);
const bp_operator* find_operator(std::string_view name);
/// Those that bare names find, in order of name.
std::vector<const bp_operator*> registered_operators();
/// Null if no plugin provides it.
const void* host_extension(std::string_view name);

}  // namespace backplane::core
