#include "command/options.hpp"

#include <CLI/CLI.hpp>
#include <charconv>

#include "command_line/command_line.hpp"
#include "resources/cpus.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::array<std::string_view, 3> effort_names{"quick", "normal", "deep"};

template <class T>
bool parse_whole(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

/// An option whose text `read` takes, or refuses for not being `expected`.
template <class Read>
void add_parsed(CLI::App& app, const std::string& name, const char* placeholder, const char* help, const char* expected,
                Read read) {
  const auto take = [=](const std::string& text) {
    if (!read(text))
      throw CLI::ValidationError(name, std::string("expected ") + expected + ", but found \"" + text + '"');
  };
  app.add_option_function<std::string>(name, take, help)->type_name(placeholder);
}

}  // namespace

std::variant<CommandLine, ExitStatus> parse_command_line(int argc, char** argv) {
  CommandLine options;
  options.jobs = internal::usable_cpus();
  CLI::App app("Checks operators' gradients against finite differences.", "gradcheck");
  app.set_version_flag("--version", "gradcheck " BACKPLANE_VERSION);
  app.footer("Exit status: 0 all passed; 1 something failed; 2 bad usage or input; 3 something is undecided.");
  app.add_option("TARGET", options.targets,
                 "Manifests, folders with an ops.toml, plugin libraries, or Python's MODULE:FUNCTION [./ops.toml, else "
                 "the standard manifest]")
      ->type_name("");
  app.add_option("--op", options.globs, "Check only operators that match; may be repeated")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  add_parsed(app, "--seed", "N", "Decides the cases [1]", "a whole number",
             [&](const std::string& text) { return parse_whole(text, options.seed); });
  add_parsed(app, "--effort", "quick|normal|deep", "How many cases [normal]", "quick, normal or deep",
             [&](const std::string& text) {
               const auto* const found = std::ranges::find(effort_names, text);
               if (found != effort_names.end()) options.effort = static_cast<Effort>(found - effort_names.begin());
               return found != effort_names.end();
             });
  add_parsed(app, "--budget", "N", "Forward calls for each operator, after which no case is begun [by effort]",
             "a number from 1",
             [&](const std::string& text) { return parse_whole(text, options.budget) && options.budget >= 1; });
  app.add_flag("--strict", options.strict, "Fail on warnings too");
  add_parsed(app, "--baseline", "FILE", "Fail only on findings that this JSON report of an earlier run lacks", "a path",
             [&](const std::string& text) { return !(options.baseline = text).empty(); });
  add_parsed(app, "--jobs", "N", "Operators checked at once [one for each CPU]", "a number from 1",
             [&](const std::string& text) { return parse_whole(text, options.jobs) && options.jobs >= 1; });
  add_parsed(app, "--shard", "I/N", "Check the I-th of N shares of the operators", "I/N with I from 1 to N",
             [&](std::string_view text) {
               const std::size_t slash = text.find('/');
               return slash != std::string_view::npos && parse_whole(text.substr(0, slash), options.shard) &&
                      parse_whole(text.substr(slash + 1), options.shards) && options.shard >= 1 &&
                      options.shard <= options.shards;
             });
  add_parsed(app, "--timeout", "SECONDS", "For each call of an operator [10], or of a Python function [60]",
             "a positive number", [&](const std::string& text) {
               double& seconds = options.timeout.emplace();
               return parse_whole(text, seconds) && seconds > 0 && seconds < 1e9;
             });
  app.add_option("--reference", options.references, "Run a file's cases in place of the search; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  app.add_flag("--in-process", options.in_process, "Run operators in this process, with no timeout, for a debugger");
  app.add_flag("--show-output", options.shows_output, "Pass on what the plugins print, to the standard error");
  app.add_option("--save-failures", options.save_failures, "Write each failure as a case for --reference")
      ->type_name("FILE");
  app.add_option("--json", options.json, "Write a JSON report")->type_name("FILE");
  app.add_option("--junit", options.junit, "Write a JUnit report")->type_name("FILE");
  app.add_option("--html", options.html, "Write a report as one HTML page")->type_name("FILE");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? all_passed : bad_usage;
  }
  return options;
}

std::string command_to_repeat(const CommandLine& options, const std::string& op) {
  using tools::shell_quoted;
  std::string command = "gradcheck";
  for (const std::string& target : options.targets) command += ' ' + shell_quoted(target);
  for (const std::string& file : options.references) command += " --reference " + shell_quoted(file);
  if (!op.empty()) command += " --op " + shell_quoted(op);
  command += " --seed " + std::to_string(options.seed);
  if (options.budget > 0) command += message(" --budget ", options.budget);
  if (options.strict) command += " --strict";
  if (options.effort == Effort::normal) return command;
  return message(command, " --effort ", effort_names.at(static_cast<std::size_t>(options.effort)));
}

std::string command_to_debug(const CommandLine& options, const std::string& op) {
  return "gdb -ex 'break gradcheck_break' -ex run --args " + command_to_repeat(options, op) + " --in-process";
}

}  // namespace backplane::gradcheck
