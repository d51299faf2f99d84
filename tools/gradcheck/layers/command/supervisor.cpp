#include "command/supervisor.hpp"

#include <filesystem>
#include <iostream>
#include <mutex>
#include <sstream>
#include <thread>

#include "command/backtrace.hpp"
#include "command/python.hpp"
#include "command_line/command_line.hpp"
#include "inputs/files.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

constexpr double default_timeout = 10;
/// JAX compiles for each new shape, and so may Triton and torch.compile.
constexpr double default_python_timeout = 60;

/// Has another worker show, and perhaps shrink, the call that a worker crashed or hung in.
OperatorResult result_of_crash(Job job, const Crash& crash, std::vector<std::string> details,
                               const MemoryFile& status_file) {
  job.crash = make_fault(crash.hung ? FaultKind::hang : FaultKind::crash, crash.phase, "The ", crash.phase, ' ',
                         crash.how, '.');
  if (!crash.last_output.empty()) job.crash.message += " The last that it printed: " + crash.last_output;
  job.crash.details = std::move(details);
  const MappedStatus status = map_status(status_file.descriptor());
  const int64_t forwards = status->forwards;
  status->example.back() = '\0';
  std::istringstream example(status->example.data());
  for (std::string line; std::getline(example, line);) job.crash.details.push_back(line);
  // A Python worker runs the example before anything else, so another would die there too.
  const bool can_be_shown = !job.is_python || status->json_bytes > 0;
  job.is_attached = false;
  const WorkerOutcome outcome = can_be_shown ? run_worker(job, status_file) : WorkerOutcome();
  OperatorResult result = outcome.results.empty() ? failed_result({job.crash}) : outcome.results.back();
  result.summary.evaluations = forwards;
  for (std::string& line :
       job.is_python ? traceback_lines(crash.backtrace) : backtrace_lines(crash.backtrace, crash.hung))
    result.findings.at(0).fault.details.push_back(std::move(line));
  return result;
}

/// A Python function whose name is also another's goes by its target.
void tell_apart(std::vector<ListedOperator>& operators) {
  std::map<std::string, std::set<std::string>> by_name;
  for (const ListedOperator& op : operators) by_name[op.name].insert(op.qualified_name);
  for (ListedOperator& op : operators) {
    if (op.is_python && by_name[op.name].size() > 1) op.name = op.qualified_name;
  }
}

}  // namespace

Supervisor::Supervisor(CommandLine options)
    : options_(std::move(options)), targets_(tools::targets_or_default(options_.targets)) {
  std::vector<ReferenceCase> cases = read_case_files(options_.references);
  if (!options_.baseline.empty()) baseline_ = read_baseline(options_.baseline);
  std::ranges::remove_copy_if(targets_, std::back_inserter(plugin_targets_), is_python_target);
  listing_ = list();
  Selection selection = select_operators(options_, targets_, listing_, std::move(cases));
  selected_ = std::move(selection.operators);
  notes_ = listing_.notes;
  notes_.insert(notes_.end(), selection.notes.begin(), selection.notes.end());
}

Listing Supervisor::list() const {
  Listing all = plugin_targets_.empty() ? Listing() : list(plugin_targets_, /*is_python=*/false);
  std::map<std::string, std::vector<std::string>> by_source;
  for (const std::string& target : targets_) {
    if (is_python_target(target)) by_source[python_source_of(target)].push_back(target);
  }
  for (const auto& [source, targets] : by_source) {
    Listing more = list(targets, /*is_python=*/true);
    for (ListedOperator& function : more.operators) all.operators.emplace_back(std::move(function)).is_python = true;
    all.notes.insert(all.notes.end(), more.notes.begin(), more.notes.end());
  }
  tell_apart(all.operators);
  return all;
}

Listing Supervisor::list(std::vector<std::string> targets, bool is_python) const {
  WorkerListener listener;
  if (options_.shows_output)
    listener.on_output = [](const std::string& line) { std::cerr << "loading: " << printable(line) << '\n'; };
  const Job request = job(Task::list, std::move(targets), is_python);
  const WorkerOutcome listed = run_job(request, MemoryFile(sizeof(WorkerStatus)), listener);
  if (!listed.crash) return listed.listing.value();
  const Crash& crash = *listed.crash;
  std::string ending = crash.last_output.empty() ? "" : ": " + crash.last_output;
  require(!is_python || !crash.phase.empty(), "the worker for ", request.targets, ' ', crash.how, ending, '\n',
          python_worker_command().front(),
          " must have the package backplane-autodiff. BACKPLANE_PYTHON may name another interpreter.");
  for (const std::string& line : is_python ? traceback_lines(crash.backtrace) : std::vector<std::string>())
    ending += '\n' + line;
  fail("loading ", request.targets, ' ', crash.how, ending);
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

Job Supervisor::job(Task task, std::vector<std::string> targets, bool is_python) const {
  return {.task = task,
          .targets = std::move(targets),
          .seed = options_.seed,
          .effort = options_.effort,
          .budget = options_.budget,
          .timeout = options_.timeout.value_or(is_python ? default_python_timeout : default_timeout),
          .is_python = is_python,
          .is_attached = is_python && options_.in_process};
}

Job Supervisor::job(Task task, const ListedOperator& op) const {
  Job request = job(task, op.is_python ? std::vector{op.qualified_name} : plugin_targets_, op.is_python);
  request.op = op.qualified_name;
  return request;
}

WorkerOutcome Supervisor::run_job(const Job& job, const MemoryFile& status_file, const WorkerListener& listener) const {
  return options_.in_process && !job.is_python ? run_in_process(job, listener) : run_worker(job, status_file, listener);
}

OperatorResult Supervisor::search(const ListedOperator& op, const WorkerListener& listener) const {
  const MemoryFile status_file(sizeof(WorkerStatus));
  WorkerOutcome outcome = run_job(job(Task::search, op), status_file, listener);
  if (!outcome.crash) return outcome.results.at(outcome.results.size() - 1);

  Job request = job(Task::report_crash, op);
  request.crashed_in_search = true;
  request.shrink = !outcome.crash->hung;
  OperatorResult result = result_of_crash(request, *outcome.crash, {}, status_file);
  if (outcome.results.empty()) return result;
  // The crash comes before what had been found by then. Its counts are of the whole search.
  OperatorResult& earlier = outcome.results.back();
  earlier.counts.cases = 0;
  earlier.summary.evaluations = 0;
  result.merge(earlier);
  return result;
}

OperatorResult Supervisor::run_cases(const ListedOperator& op, const std::vector<ReferenceCase>& cases,
                                     const WorkerListener& listener) const {
  OperatorResult total;
  // The mildest verdict, which that of any case replaces.
  total.summary.verdict = Verdict::skipped;
  for (auto next = cases.begin(); next != cases.end();) {
    const MemoryFile status_file(sizeof(WorkerStatus));
    Job request = job(Task::run_cases, op);
    request.cases.assign(next, cases.end());
    const WorkerOutcome outcome = run_job(request, status_file, listener);
    for (const OperatorResult& result : outcome.results) total.merge(result);
    next += std::ssize(outcome.results);
    if (next == cases.end()) break;
    OperatorResult crashed =
        result_of_crash(job(Task::report_crash, op), outcome.crash.value(), {next->place}, status_file);
    crashed.counts.cases = 1;
    for (const OperatorResult& result : outcome.results) crashed.summary.evaluations -= result.summary.evaluations;
    crashed.findings.at(0).saved_case = (next++)->line;
    total.merge(crashed);
  }
  std::ranges::stable_sort(total.findings, is_graver, &OperatorFinding::fault);
  return total;
}

OperatorResult Supervisor::unknown_operator(const SelectedOperator& op) const {
  Fault fault = make_fault(FaultKind::reference, "operator", "There is no such operator in ", targets_,
                           suggest_operator(op.name, listing_));
  fault.details = {op.cases.front().place};
  return failed_result({std::move(fault)}, std::ssize(op.cases));
}

OperatorResult Supervisor::judged(OperatorResult result, const SelectedOperator& op) const {
  result.name = op.name;
  if (op.listed) result.library = op.listed->library;
  const bool is_python = op.listed && op.listed->is_python;
  // A function's own target saves the import of the others, but a file of cases may need them.
  const bool is_alone = is_python && options_.references.empty();
  CommandLine repeated = options_;
  if (is_alone) repeated.targets = {op.listed->qualified_name};
  for (std::vector<OperatorFinding>* findings : {&result.findings, &result.warnings}) {
    for (OperatorFinding& finding : *findings) {
      finding.repeat_command = command_to_repeat(repeated, is_alone ? "" : op.name);
      if (op.listed && !is_python) finding.debug_command = command_to_debug(options_, op.name);
      // The worker knows only the name of the operator that it has made of the function.
      if (is_python && !finding.saved_case.empty()) finding.saved_case = renamed_case(finding.saved_case, op.name);
    }
  }
  baseline_.compare(result);
  if (options_.strict) result.fail_on_warnings();
  return result;
}

OperatorResult Supervisor::check(std::size_t index, Console& console) const {
  const SelectedOperator& op = selected_[index];
  const Stopwatch running;
  console.begin(index);
  std::size_t results_seen = 0;
  WorkerListener listener;
  listener.on_progress = [&](const WorkerOutcome& so_far, const Progress& progress) {
    const std::size_t count = so_far.results.size();
    if (std::exchange(results_seen, count) != count) {
      OperatorResult found;
      // A search's latest result holds all that it has found, but each reference case has its own.
      for (std::size_t i = op.cases.empty() ? count - 1 : 0; i < count; ++i) found.merge(so_far.results[i]);
      console.update(index, judged(std::move(found), op));
    }
    console.show_progress(index, op.cases.empty() ? progress.fraction_done
                                                  : static_cast<double>(count) / static_cast<double>(op.cases.size()));
  };
  if (options_.shows_output) listener.on_output = [&](const std::string& line) { console.show_output(index, line); };
  OperatorResult result = judged(!op.listed         ? unknown_operator(op)
                                 : op.cases.empty() ? search(*op.listed, listener)
                                                    : run_cases(*op.listed, op.cases, listener),
                                 op);
  result.seconds = running.seconds();
  console.end(index, result);
  return result;
}

std::vector<OperatorResult> Supervisor::run(Console& console) const {
  std::vector<OperatorResult> results(selected_.size());
  std::atomic<std::size_t> next = 0;
  std::once_flag failed;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (std::size_t index = next++; index < selected_.size(); index = next++) results[index] = check(index, console);
    } catch (...) {
      next = selected_.size();
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    const std::size_t at_once = options_.in_process ? 1 : std::min<std::size_t>(options_.jobs, selected_.size());
    std::vector<std::jthread> threads;
    while (threads.size() + 1 < at_once) threads.emplace_back(work);
    work();
  }
  if (failure) std::rethrow_exception(failure);
  return results;
}

}  // namespace backplane::gradcheck
