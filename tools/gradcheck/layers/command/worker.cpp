#include "command/worker.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "command/backtrace.hpp"
#include "command/debugging.hpp"
#include "command/origins.hpp"
#include "command/platform.hpp"
#include "differences/locate.hpp"
#include "formats/findings.hpp"
#include "inputs/hints.hpp"
#include "manifest/file_kind.hpp"
#include "probe/contract_checks.hpp"
#include "probe/guarded_memory.hpp"
#include "search/diagnose.hpp"
#include "search/guesses.hpp"
#include "worker/crash_result.hpp"
#include "worker/lifetime.hpp"
#include "worker/reference_case.hpp"
#include "worker/status_writer.hpp"

namespace backplane::gradcheck {
namespace {

/// Runs `work` in a process of its own. No thread has been started here, so forking is safe.
bool crashes(const std::function<void()>& work, double timeout) {
  // An operator that calls exit may give any status, but hardly this one.
  constexpr int survived = 97;
  const pid_t child = fork();
  if (child == 0) {
    die_with_parent();
    CallWatcher::current = nullptr;
    CallRecorder::current = nullptr;
    close(backtrace_descriptor);
    alarm(static_cast<unsigned>(std::ceil(timeout)));
    try {
      work();
    } catch (...) {  // NOLINT(bugprone-empty-catch): another fault, or a check that is aborted, is no crash
    }
    _exit(survived);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return false;
  return WIFSIGNALED(status) ? WTERMSIG(status) != SIGALRM : WEXITSTATUS(status) != survived;
}

void run_once(const Call& call) {
  const Problem problem = problem_of(call);
  Probe probe(problem);
  Generator random(1);
  if (!probe.skip_reason()) record_at_point(probe).gradient(random_upstream(probe, random));
}

class Worker {
 public:
  Worker(const Job& job, WorkerStatus& status, Debugging debugging, const std::function<void(Answer)>& send)
      : job_(job), status_(status), debugging_(debugging), send_(send) {}

  void run() {
    const Progress previous_progress = status_.progress;
    const StatusWriter writer(status_);
    const Loaded loaded = load_targets();
    if (job_.task == Task::list) return send_(list(loaded));

    const Operator op(job_.op);
    const std::vector<Domain> hinted = hints_for(op);
    const AllCallsChecked checked;
    if (job_.task == Task::report_crash) return report_crash(op, hinted, previous_progress);

    const GuardedMemory guarded;
    if (job_.task == Task::search) return search(op, hinted);
    for (const ReferenceCase& reference : job_.cases) {
      const OperatorResult result = run_reference_case(op, hinted, reference, job_.seed);
      send_(result);
      if (debugging_ == Debugging::on) repeat_failing_calls(op, hinted, result, job_.seed);
    }
  }

 private:
  SearchOptions search_options() const { return {.seed = job_.seed, .effort = job_.effort, .budget = job_.budget}; }

  Loaded load_targets() const {
    Loaded all;
    const std::filesystem::path working_folder = internal::working_folder();
    for (const std::string& target : job_.targets) {
      const WatchedCall watched("loading");
      const Loaded loaded = load(target);
      // A plugin may change it, and the targets are relative to it.
      if (internal::working_folder() != working_folder) std::filesystem::current_path(working_folder);
      all.operators.insert(all.operators.end(), loaded.operators.begin(), loaded.operators.end());
      all.notes.insert(all.notes.end(), loaded.notes.begin(), loaded.notes.end());
    }
    return all;
  }

  std::vector<Domain> hints_for(Operator op) const {
    std::vector<Domain> hinted = Hints(job_.targets).domains_for(op);
    // An override has the qualified name of the standard operator that it replaces, and is checked with its hints.
    const bool is_standard = op.qualified_name() != op.name();
    if (hinted.empty() && is_standard && std::filesystem::exists(standard_manifest()))
      return Hints({standard_manifest()}).domains_for(op);
    return hinted;
  }

  Listing list(const Loaded& loaded) const {
    Hints(job_.targets).validate();
    Listing listing{.operators = {},
                    .standard_names = {},
                    .found_elsewhere = libraries_from_elsewhere(job_.targets),
                    .notes = loaded.notes};
    for (const Operator& op : loaded.operators)
      listing.operators.push_back({report_name(op), std::string(op.qualified_name()), op.info().library});
    if (!std::filesystem::exists(standard_manifest())) return listing;
    for (const Operator& op : load(standard_manifest()).operators) {
      listing.standard_names.insert({report_name(op), std::string(op.qualified_name())});
      // A standard library is the installation's, whichever manifest names it.
      if (op.info().replaced == nullptr) listing.found_elsewhere.erase(op.info().library);
    }
    return listing;
  }

  void search(Operator op, const std::vector<Domain>& hinted) const {
    status_.progress = {};
    const ForwardCount forwards;
    OperatorResult latest;
    const auto send_result = [&](const SearchResult& result) { send_(latest = to_operator_result(result)); };
    try {
      send_result(Search(op, hinted, search_options()).run(status_.progress, send_result));
    } catch (const std::exception& error) {
      if (!aborts_check(error)) throw;
      // The verdict is undecided, unless a fault had been found already.
      if (latest.findings.empty()) latest.summary.verdict = Verdict::undecided;
      latest.counts = status_.progress.counts;
      latest.summary.evaluations = forwards.value();
      latest.summary.notes.push_back(note_on_abort(error));
      send_(latest);
    }
    if (debugging_ == Debugging::on) repeat_failing_calls(op, hinted, latest, job_.seed);
  }

  void report_crash(Operator op, const std::vector<Domain>& hinted, const Progress& progress) const {
    const std::optional<Call> fatal = last_call(status_, op);
    const auto note = fatal && job_.crashed_in_search ? note_on_guesses(*fatal, hinted) : std::nullopt;
    const auto send_result = [&](Fault fault, const std::optional<Call>& call) {
      OperatorResult result = crash_result(std::move(fault), fatal, call, progress);
      if (note) result.summary.notes = {*note};
      send_(result);
    };
    send_result(job_.crash, fatal);
    if (!job_.shrink || progress.case_index < 0) return;

    const GuardedMemory guarded;
    try {
      const Search search(op, hinted, search_options());
      DrawnCase drawn = search.draw(progress);
      // Most crashes need only one forward and one backward, which cost far less than the other checks.
      const bool is_plain = crashes([&] { run_once(drawn.call); }, job_.timeout);
      const auto check = [&](const DrawnCase& each) {
        const auto run = [&] {
          if (is_plain) return run_once(each.call);
          Statistics unused;
          search.check(each, progress, unused);
        };
        return crashes(run, job_.timeout) ? std::vector{job_.crash} : std::vector<Fault>{};
      };
      if (check(drawn).empty()) return;
      Fault fault = job_.crash;
      diagnose(drawn, fault, check, job_.seed);
      send_result(fault, drawn.call);
    } catch (const std::exception& error) {
      // The crash has been reported already, and only stays as large as it was.
      if (!aborts_check(error)) throw;
    }
  }

  const Job& job_;
  WorkerStatus& status_;
  Debugging debugging_;
  const std::function<void(Answer)>& send_;
};

}  // namespace

void do_job(const Job& job, WorkerStatus& status, Debugging debugging, const std::function<void(Answer)>& send) {
  // Guarded buffers come from malloc.
  keep_freed_blocks();
  // Other workers have the other CPUs, and results must not depend on how many there are.
  set_threads(1);
  Worker(job, status, debugging, send).run();
}

int worker_main() {
  write_backtrace_when_dying();
  try {
    do_job(begin_work(), *map_status(status_descriptor), Debugging::off, send_answer);
  } catch (const std::exception& error) {
    end_work(BadInput{error.what()});
  }
  end_work(Done{});
}

}  // namespace backplane::gradcheck
