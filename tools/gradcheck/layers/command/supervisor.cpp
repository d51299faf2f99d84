#include "command/supervisor.hpp"

#include <chrono>
#include <filesystem>
#include <mutex>
#include <thread>

#include "command/process.hpp"
#include "command_line/command_line.hpp"

namespace backplane::gradcheck {
namespace {

/// Has another worker show, and perhaps shrink, the call that a worker crashed or hung in.
OperatorResult result_of_crash(Job job, const Crash& crash, std::vector<std::string> details,
                               const MemoryFile& status_file) {
  job.crash = make_fault(crash.hung ? FaultKind::hang : FaultKind::crash, crash.phase, "The ", crash.phase, ' ',
                         crash.how, '.');
  if (!crash.last_output.empty()) job.crash.message += " The last that it printed: " + crash.last_output;
  job.crash.details = std::move(details);
  const WorkerOutcome outcome = run_worker(job, status_file);
  return outcome.results.empty() ? failed_result({job.crash}) : outcome.results.back();
}

}  // namespace

Supervisor::Supervisor(CommandLine options)
    : options_(std::move(options)), targets_(tools::targets_or_default(options_.targets)) {
  std::vector<ReferenceCase> cases = read_case_files(options_.references);
  const WorkerOutcome listed = run_worker(job(Task::list), MemoryFile(sizeof(WorkerStatus)));
  if (listed.crash)
    fail("loading ", targets_, ' ', listed.crash->how, listed.crash->last_output.empty() ? "" : ": ",
         listed.crash->last_output);
  listing_ = listed.listing.value();
  Selection selection = select_operators(options_, targets_, listing_, std::move(cases));
  selected_ = std::move(selection.operators);
  notes_ = listing_.notes;
  notes_.insert(notes_.end(), selection.notes.begin(), selection.notes.end());
}

std::vector<std::string> Supervisor::selected_names() const {
  std::vector<std::string> names;
  names.reserve(selected_.size());
  for (const SelectedOperator& op : selected_) names.push_back(op.name);
  return names;
}

std::vector<std::string> Supervisor::library_notes() const {
  std::map<std::string, std::string> by_folder;
  for (const std::string& library : listing_.found_elsewhere) {
    const auto is_in_it = [&](const SelectedOperator& op) { return op.listed && op.listed->library == library; };
    if (std::ranges::none_of(selected_, is_in_it)) continue;
    const std::filesystem::path file(library);
    std::string& names = by_folder[file.parent_path().string()];
    names += (names.empty() ? "" : ", ") + file.filename().string();
  }
  std::vector<std::string> notes;
  notes.reserve(by_folder.size());
  for (const auto& [folder, names] : by_folder)
    notes.push_back(message("Checked ", names, " from ", folder, ", not from beside the manifest or from its build/."));
  return notes;
}

Job Supervisor::job(Task task, const std::string& qualified_name) const {
  return {.task = task,
          .targets = targets_,
          .op = qualified_name,
          .seed = options_.seed,
          .effort = options_.effort,
          .timeout = options_.timeout};
}

OperatorResult Supervisor::search(const ListedOperator& op) const {
  const MemoryFile status_file(sizeof(WorkerStatus));
  WorkerOutcome outcome = run_worker(job(Task::search, op.qualified_name), status_file);
  if (!outcome.crash) return outcome.results.at(outcome.results.size() - 1);

  // A crash while a first fault was being shrunk is a second fault. Its case is not one of the schedule, so it cannot
  // be drawn again and shrunk.
  const bool is_first_fault = outcome.results.empty();
  Job request = job(Task::report_crash, op.qualified_name);
  request.crashed_in_search = true;
  request.shrink = is_first_fault && !outcome.crash->hung;
  OperatorResult crashed = result_of_crash(request, *outcome.crash, {}, status_file);
  if (is_first_fault) return crashed;
  crashed.counts.cases = 1;
  outcome.results.back().merge(crashed);
  return outcome.results.back();
}

OperatorResult Supervisor::run_cases(const ListedOperator& op, const std::vector<ReferenceCase>& cases) const {
  OperatorResult total;
  // The mildest verdict, which that of any case replaces.
  total.summary.verdict = Verdict::skipped;
  for (auto next = cases.begin(); next != cases.end();) {
    const MemoryFile status_file(sizeof(WorkerStatus));
    Job request = job(Task::run_cases, op.qualified_name);
    request.cases.assign(next, cases.end());
    const WorkerOutcome outcome = run_worker(std::move(request), status_file);
    for (const OperatorResult& result : outcome.results) total.merge(result);
    next += std::ssize(outcome.results);
    if (next == cases.end()) break;
    OperatorResult crashed =
        result_of_crash(job(Task::report_crash, op.qualified_name), outcome.crash.value(), {next->place}, status_file);
    crashed.counts.cases = 1;
    crashed.findings.at(0).saved_case = (next++)->line;
    total.merge(crashed);
  }
  return total;
}

OperatorResult Supervisor::unknown_operator(const SelectedOperator& op) const {
  Fault fault = make_fault(FaultKind::reference, "operator", "There is no such operator in ", targets_,
                           suggest_operator(op.name, listing_));
  fault.details = {op.cases.front().place};
  return failed_result({std::move(fault)}, std::ssize(op.cases));
}

OperatorResult Supervisor::check(const SelectedOperator& op) const {
  const auto start = std::chrono::steady_clock::now();
  OperatorResult result = !op.listed         ? unknown_operator(op)
                          : op.cases.empty() ? search(*op.listed)
                                             : run_cases(*op.listed, op.cases);
  result.name = op.name;
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (op.listed) result.library = op.listed->library;
  for (OperatorFinding& finding : result.findings) finding.repeat_command = command_to_repeat(options_, op.name);
  return result;
}

std::vector<OperatorResult> Supervisor::run(const std::function<void(const OperatorResult&)>& on_result) const {
  std::vector<std::optional<OperatorResult>> finished(selected_.size());
  std::vector<OperatorResult> in_order;
  std::mutex mutex;
  std::size_t started = 0;
  std::exception_ptr failure;
  const auto work = [&] {
    std::unique_lock lock(mutex);
    try {
      while (started < selected_.size() && !failure) {
        const std::size_t index = started++;
        lock.unlock();
        OperatorResult result = check(selected_[index]);
        lock.lock();
        finished[index] = std::move(result);
        while (in_order.size() < finished.size() && finished[in_order.size()])
          on_result(in_order.emplace_back(std::move(*finished[in_order.size()])));
      }
    } catch (...) {
      if (!lock.owns_lock()) lock.lock();
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() < std::min<std::size_t>(options_.jobs, selected_.size())) threads.emplace_back(work);
  }
  if (failure) std::rethrow_exception(failure);
  return in_order;
}

}  // namespace backplane::gradcheck
