#include <chrono>
#include <cstdlib>
#include <iostream>

#include "command/channel.hpp"
#include "command/platform.hpp"
#include "command/supervisor.hpp"
#include "command/worker.hpp"
#include "command_line/command_line.hpp"
#include "formats/json_report.hpp"
#include "report/files.hpp"
#include "report/terminal.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

ExitStatus check_and_report(const CommandLine& options) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::string> inputs = tools::targets_or_default(options.targets);
  inputs.insert(inputs.end(), options.references.begin(), options.references.end());
  const OutputFile json(options.json, inputs);
  const OutputFile junit(options.junit, inputs);
  const OutputFile html(options.html, inputs);
  const OutputFile failures(options.save_failures, inputs);
  const Supervisor supervisor(options);
  for (const std::string& note : supervisor.notes()) std::cerr << "gradcheck: note: " << printable(note) << '\n';

  TerminalReport terminal(supervisor.selected_names());
  const std::vector<OperatorResult> results =
      supervisor.run([&](const OperatorResult& result) { terminal.add(result); });
  if (json.wanted()) json.write(json_report(results, options.seed));
  if (junit.wanted()) junit.write(junit_report(results));
  if (html.wanted()) html.write(html_report(results, options.seed));
  if (failures.wanted()) failures.write(failures_as_cases(results));
  terminal.finish(results, supervisor.library_notes(),
                  std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  if (count_verdict(results, Verdict::fail) > 0) return some_failed;
  return count_verdict(results, Verdict::undecided) > 0 ? some_undecided : all_passed;
}

}  // namespace
}  // namespace backplane::gradcheck

int main(int argc, char** argv) {
  using namespace backplane::gradcheck;
  if (argc == 2 && argv[1] == worker_argument) return worker_main();
  const auto parsed = parse_command_line(argc, argv);
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return *status;
  // Workers briefly use more threads than there are CPUs, and must not spin while they wait.
  setenv("OMP_WAIT_POLICY", "passive", /*replace=*/1);
  unbind_from_openmp_places();
  try {
    return check_and_report(std::get<CommandLine>(parsed));
  } catch (const std::exception& error) {
    std::cerr << "gradcheck: " << printable(error.what()) << '\n';
    return bad_usage;
  }
}
