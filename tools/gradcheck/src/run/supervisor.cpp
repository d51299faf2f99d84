#include "run/supervisor.hpp"

#include <fnmatch.h>

#include <mutex>
#include <thread>

#include "cases/case_file.hpp"
#include "command_line/command_line.hpp"
#include "run/process.hpp"
#include "run/record.hpp"
#include "spelling/suggest.hpp"

namespace backplane::gradcheck {
namespace {

bool matches_glob(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

std::string near_name(const std::string& name, const std::set<std::string>& known) {
  return internal::suggestion(name, {known.begin(), known.end()});
}

Json failed_record(const std::string& op, const Finding& finding, int64_t cases) {
  OperatorReport report;
  report.result.verdict = Verdict::fail;
  report.result.findings = {finding};
  report.cases = report.failed = cases;
  return record_of(op, report);
}

/// Has another worker show, and perhaps shrink, the call that a worker died in.
Json record_of_death(Json job, const Death& death, std::vector<std::string> details, const MemoryFile& witness,
                     double timeout) {
  Finding finding;
  job["kind"] = finding.kind = death.hung ? "hang" : "crash";
  job["subject"] = finding.subject = death.phase;
  finding.message = message("The ", death.phase, ' ', death.how, '.');
  if (!death.last_words.empty()) finding.message += " The last that it printed: " + death.last_words;
  job["message"] = finding.message;
  job["details"] = finding.details = std::move(details);
  const WorkerOutcome outcome = run_worker(job, witness, timeout);
  return outcome.answers.empty() ? failed_record(job["op"], finding, 1) : outcome.answers.back()["record"];
}

}  // namespace

Supervisor::Supervisor(CommandLine options)
    : options_(std::move(options)),
      targets_(tools::targets_or_default(options_.targets)),
      cases_(read_case_files(options_.references)) {
  const WorkerOutcome listed = run_worker(job("list", ""), MemoryFile(sizeof(Witness)), options_.timeout);
  if (listed.death)
    fail("loading ", targets_, ' ', listed.death->how, listed.death->last_words.empty() ? "" : ": ",
         listed.death->last_words);
  const Json& answer = listed.answers.at(0);
  answer["libraries"].get_to(libraries_);
  answer["elsewhere"].get_to(found_elsewhere_);
  for (const auto& [op, library] : libraries_) offered_.insert(op);
  answer["standard"].get_to(standard_);
  answer["notes"].get_to(notes_);

  // A case of an operator that nothing has is kept, and fails. One of a standard operator is for another target.
  std::set<std::string> with_cases;
  for (const auto& [op, cases] : cases_) {
    if (offered_.contains(op) || !standard_.contains(op)) with_cases.insert(op);
  }
  select(options_.references.empty() ? offered_ : with_cases);
}

void Supervisor::select(const std::set<std::string>& candidates) {
  std::vector<std::string> matched;
  for (const std::string& name : candidates) {
    if (options_.globs.empty() ||
        std::ranges::any_of(options_.globs, [&](const std::string& glob) { return matches_glob(glob, name); }))
      matched.push_back(name);
  }
  std::string unmatched;
  for (const std::string& glob : options_.globs) {
    if (std::ranges::any_of(offered_, [&](const std::string& name) { return matches_glob(glob, name); })) continue;
    unmatched =
        notes_.emplace_back(message("no operator of ", targets_, " matches \"", glob, '"', near_name(glob, offered_)));
  }
  if (std::ranges::none_of(matched, [&](const std::string& name) { return offered_.contains(name); })) {
    require(unmatched.empty(), unmatched);
    require(options_.references.empty() || !cases_.empty(), "there is no case in ", options_.references);
    require(options_.references.empty(), "no case of ", options_.references, " is for a chosen operator of ", targets_);
    fail("there is no operator in ", targets_, notes_.empty() ? "" : ": ", notes_.empty() ? "" : notes_.front());
  }
  for (std::size_t i = options_.shard - 1; i < matched.size(); i += options_.shards) selected_.push_back(matched[i]);
}

std::vector<std::string> Supervisor::library_notes() const {
  std::map<std::string, std::string> by_folder;
  for (const std::string& library : found_elsewhere_) {
    const auto is_in_it = [&](const std::string& op) {
      return libraries_.contains(op) && libraries_.at(op) == library;
    };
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

Json Supervisor::job(const char* task, const std::string& op) const {
  return {{"task", task},
          {"op", op},
          {"targets", targets_},
          {"borrows_hints", standard_.contains(op)},
          {"seed", options_.seed},
          {"effort", options_.effort},
          {"timeout", options_.timeout},
          {"searched", options_.references.empty()},
          {"shrink", false}};
}

Json Supervisor::search(const std::string& op) const {
  const MemoryFile witness(sizeof(Witness));
  const WorkerOutcome outcome = run_worker(job("search", op), witness, options_.timeout);
  Json record = outcome.answers.empty() ? Json() : outcome.answers.back()["record"];
  if (!outcome.death) return record;

  // If it died while a first failure was being shrunk, it has two faults, and the second is not drawn from the
  // schedule.
  Json aftermath = job("aftermath", op);
  aftermath["shrink"] = record.is_null() && !outcome.death->hung;
  Json death = record_of_death(aftermath, *outcome.death, {}, witness, options_.timeout);
  if (!record.is_null()) death["cases"] = 1;
  merge_records(record, death);
  return record;
}

Json Supervisor::run_cases(const std::string& op) const {
  const std::vector<Json>& cases = cases_.at(op);
  if (!offered_.contains(op)) {
    Finding finding;
    finding.kind = "reference";
    finding.subject = "operator";
    finding.details = {cases.front()["place"].get<std::string>()};
    finding.message = message("There is no such operator in ", targets_, near_name(op, offered_));
    return failed_record(op, finding, std::ssize(cases));
  }
  Json total;
  for (auto next = cases.begin(); next != cases.end();) {
    const MemoryFile witness(sizeof(Witness));
    Json request = job("cases", op);
    request["cases"] = std::vector(next, cases.end());
    const WorkerOutcome outcome = run_worker(request, witness, options_.timeout);
    for (const Json& answer : outcome.answers) merge_records(total, answer["record"]);
    next += std::ssize(outcome.answers);
    if (next == cases.end()) break;
    Json death = record_of_death(job("aftermath", op), outcome.death.value(), {(*next)["place"].get<std::string>()},
                                 witness, options_.timeout);
    death["cases"] = 1;
    (death["findings"][0]["case"] = *next++).erase("place");
    merge_records(total, death);
  }
  return total;
}

std::vector<Json> Supervisor::run(const std::function<void(const Json&)>& on_record) const {
  std::vector<Json> records(selected_.size());
  std::mutex mutex;
  std::size_t started = 0;
  std::size_t told = 0;
  std::exception_ptr failure;
  const auto work = [&] {
    std::unique_lock lock(mutex);
    try {
      while (started < records.size() && !failure) {
        const std::size_t index = started++;
        lock.unlock();
        Json record = options_.references.empty() ? search(selected_[index]) : run_cases(selected_[index]);
        for (Json& finding : record["findings"]) finding["again"] = command_to_repeat(options_, selected_[index]);
        record["library"] = libraries_.contains(selected_[index]) ? Json(libraries_.at(selected_[index])) : Json();
        lock.lock();
        records[index] = std::move(record);
        while (told < records.size() && !records[told].is_null()) on_record(records[told++]);
      }
    } catch (...) {
      if (!lock.owns_lock()) lock.lock();
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() < std::min<std::size_t>(options_.jobs, records.size())) threads.emplace_back(work);
  }
  if (failure) std::rethrow_exception(failure);
  return records;
}

}  // namespace backplane::gradcheck
