#pragma once

#include <backplane/gradcheck/settings.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace backplane::gradcheck {

enum ExitStatus { all_passed = 0, some_failed = 1, bad_usage = 2, some_undecided = 3 };

struct CommandLine {
  std::vector<std::string> targets;
  std::vector<std::string> globs;
  std::vector<std::string> references;
  uint64_t seed = 1;
  Effort effort = Effort::normal;
  int64_t budget = 0;
  unsigned jobs = 1;
  unsigned shard = 1;
  unsigned shards = 1;
  /// None leaves it to the kind of target.
  std::optional<double> timeout;
  bool strict = false;
  bool in_process = false;
  bool shows_output = false;
  std::string baseline;
  std::string save_failures;
  std::string json;
  std::string junit;
  std::string html;
};

/// The options, or the status to exit with after help, the version or an error has been printed.
std::variant<CommandLine, ExitStatus> parse_command_line(int argc, char** argv);

/// The command that checks one operator again in the same way; all of them if `op` is empty.
std::string command_to_repeat(const CommandLine& options, const std::string& op);
/// The same under a debugger, which stops where the operator crashes, or before a failing call is repeated.
std::string command_to_debug(const CommandLine& options, const std::string& op);

}  // namespace backplane::gradcheck
