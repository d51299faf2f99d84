#include <csignal>
#include <cstdlib>
#include <iostream>

#include "command/platform.hpp"
#include "command/report_files.hpp"
#include "command/supervisor.hpp"
#include "command/worker.hpp"
#include "command_line/standard_streams.hpp"
#include "report/text.hpp"
#include "worker/channel.hpp"

namespace backplane::gradcheck {
namespace {

ExitStatus check_and_report(const CommandLine& options) {
  const Stopwatch running;
  const ReportFiles reports(options);
  // A reader that leaves early, such as `head`, must not cost the reports. Unlike SIG_IGN, a handler is not inherited.
  if (!reports.empty()) std::signal(SIGPIPE, [](int /*signal*/) {});
  const Supervisor supervisor(options);
  for (const std::string& note : supervisor.notes()) std::cerr << "gradcheck: note: " << printable(note) << '\n';

  Console console(supervisor.selected_names());
  const std::vector<OperatorResult> results = supervisor.run(console);
  const double seconds = running.seconds();
  const std::vector<std::string> unwritten = reports.write(results, seconds);
  console.finish(results, supervisor.library_notes(), seconds);
  for (const std::string& failure : unwritten) std::cerr << "gradcheck: " << printable(failure) << '\n';
  if (!unwritten.empty()) return bad_usage;
  if (count_verdict(results, Verdict::fail) > 0) return some_failed;
  return count_verdict(results, Verdict::undecided) > 0 ? some_undecided : all_passed;
}

int supervisor_main(int argc, char** argv) {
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

}  // namespace
}  // namespace backplane::gradcheck

int main(int argc, char** argv) {
  using namespace backplane::gradcheck;
  if (argc == 2 && argv[1] == worker_argument) return worker_main();
  return backplane::tools::with_checked_output("gradcheck", [&] { return supervisor_main(argc, argv); });
}
