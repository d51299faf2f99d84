// What the command lines of gradcheck and backplane have in common.
#pragma once

#include <backplane/registry.hpp>
#include <filesystem>
#include <string>
#include <vector>

namespace backplane::tools {

/// With none given: ./ops.toml, or else the standard manifest. A broken ./ops.toml is still meant, and is refused.
inline std::vector<std::string> targets_or_default(const std::vector<std::string>& given) {
  if (!given.empty()) return given;
  return {std::filesystem::exists(std::filesystem::symlink_status("ops.toml")) ? "ops.toml" : standard_manifest()};
}

/// As one word of a command for the user to paste.
inline std::string shell_quoted(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n'\"\\$&|;<>()*?[]{}#~`!") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

}  // namespace backplane::tools
