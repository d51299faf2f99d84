#include "run/worker.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "cases/expected.hpp"
#include "explain/diagnose.hpp"
#include "explain/illustrate.hpp"
#include "method/guarded_memory.hpp"
#include "run/origins.hpp"
#include "run/platform.hpp"
#include "run/record.hpp"
#include "run/witness.hpp"
#include "search/guesses.hpp"
#include "search/hints.hpp"

namespace backplane::gradcheck {
namespace {

void answer(const Json& json) { write_all(answer_descriptor, json_line(json) + '\n'); }

/// Gives a call the ranges of the first hint that it lies within, so that no step leaves the operator's domain.
void adopt_ranges(Call& call, const std::vector<Plan>& plans) {
  for (const Plan& plan : plans) {
    std::map<std::string, Range> ranges;
    bool inside = true;
    for (const TensorSlot& slot : tensors_of(call)) {
      const std::vector<TensorHint>& hints = plan.args[slot.parameter].tensors;
      if (slot.item >= hints.size() || !hints[slot.item].range) continue;
      const Range range = ranges[slot.name] = *hints[slot.item].range;
      for (const double value : slot.tensor->to_vector()) inside = inside && contains(range, value);
    }
    if (!inside) continue;
    call.ranges = std::move(ranges);
    return;
  }
}

OperatorReport report_of_refusal(const std::string& reason, const std::string& place, bool expected) {
  OperatorReport report;
  report.cases = 1;
  report.result.verdict = expected ? Verdict::pass : Verdict::fail;
  if (expected) return report;
  report.failed = 1;
  Finding& finding = report.result.findings.emplace_back();
  finding.kind = "reference";
  finding.subject = "forward";
  finding.message = "The case is refused: " + reason;
  finding.details = {place};
  return report;
}

class Worker {
 public:
  Worker(Json job, Witness& witness)
      : job_(std::move(job)),
        witness_(witness),
        targets_(job_["targets"].get<std::vector<std::string>>()),
        seed_(job_["seed"]),
        effort_(job_["effort"]) {}

  void run() {
    const bool after_death = job_["task"] == "aftermath";
    const Progress last_progress = witness_.progress;
    const WitnessWriter writer(witness_);
    const Loaded loaded = load_targets();
    if (job_["task"] == "list") return list(loaded);

    const Operator op(job_["op"].get<std::string>());
    std::vector<Plan> plans = Hints(targets_).plans_for(op);
    // An override is checked as the operator that it replaces.
    if (plans.empty() && job_["borrows_hints"] == true) plans = Hints({standard_manifest()}).plans_for(op);
    if (after_death) return aftermath(op, plans, last_progress);

    const GuardedMemory guarded;
    if (job_["task"] == "cases") {
      for (const Json& json : job_["cases"]) check_case(op, plans, json);
      return;
    }
    witness_.progress = {};
    const auto tell = [&](const OperatorReport& report) { answer({{"record", record_of(op.name(), report)}}); };
    tell(Search(op, plans, seed_, effort_).run(witness_.progress, tell));
  }

 private:
  Loaded load_targets() const {
    Loaded all;
    for (const std::string& target : targets_) {
      const WatchedCall watched("loading");
      const Loaded loaded = load(target);
      all.operators.insert(all.operators.end(), loaded.operators.begin(), loaded.operators.end());
      all.notes.insert(all.notes.end(), loaded.notes.begin(), loaded.notes.end());
    }
    return all;
  }

  void list(const Loaded& loaded) const {
    Hints(targets_).validate();
    std::map<std::string, std::string> libraries;
    for (const Operator& op : loaded.operators) libraries.emplace(op.name(), op.info().library);
    std::set<std::string> elsewhere = libraries_from_elsewhere(targets_);
    std::set<std::string> standard;
    if (std::filesystem::exists(standard_manifest())) {
      for (const Operator& op : load(standard_manifest()).operators) {
        standard.emplace(op.name());
        // A standard library is the installation's, whichever manifest names it.
        if (op.info().replaced == nullptr) elsewhere.erase(op.info().library);
      }
    }
    answer({{"libraries", libraries}, {"elsewhere", elsewhere}, {"standard", standard}, {"notes", loaded.notes}});
  }

  void check_case(Operator op, const std::vector<Plan>& plans, const Json& json) const {
    const auto place = json["place"].get<std::string>();
    try {
      Call call = call_from_json(op, json["args"]);
      OperatorReport report;
      report.cases = 1;
      if (has_expected_results(json)) {
        const std::optional<Finding> finding = check_expected_results(call, json);
        report.result.verdict = finding ? Verdict::fail : Verdict::pass;
        if (finding) report.result.findings.emplace_back(*finding).details = {call_text(call)};
      } else if (const std::string skip = reason_to_skip(op, plans); !skip.empty()) {
        report.result.verdict = Verdict::skipped;
        report.result.notes = {skip};
      } else {
        adopt_ranges(call, plans);
        check_by_differences(call, place, report.result);
      }
      for (Finding& finding : report.result.findings) {
        finding.details.insert(finding.details.begin(),
                               json.contains("note") ? place + ": " + json["note"].get<std::string>() : place);
        report.failed = 1;
        report.failing_calls = {call};
      }
      Json record = record_of(op.name(), report);
      if (report.failed > 0 && has_expected_results(json)) (record["findings"][0]["case"] = json).erase("place");
      answer({{"record", record}});
    } catch (const BeyondLimits& beyond) {
      answer({{"record", record_of(op.name(), report_of_refusal(beyond.reason, place, json.value("error", false)))}});
    } catch (const Error& error) {
      fail(place, ": ", error.what());
    }
  }

  void check_by_differences(Call& call, const std::string& place, Result& result) const {
    const bool has_float32 =
        std::ranges::any_of(tensors_of(call), [](const TensorSlot& slot) { return slot.tensor->dtype() == float32; });
    Tally tally;
    Examination examination =
        examine_call(call, {}, has_float32 && DTypes(call.op.info().dtypes).contains(float64), seed_, tally);
    if (examination.finding)
      illustrate(result.findings.emplace_back(*examination.finding), problem_of(call), settings_text(call), seed_);
    if (!examination.obstacle.empty())
      result.notes.push_back(message(place, ": nothing could be compared: ", examination.obstacle));
    tally.conclude(result);
  }

  /// Runs a sample in a process of its own. No thread has been started here, so forking is safe.
  bool kills(const Search& search, const Sample& sample, const Progress& progress) const {
    const pid_t child = fork();
    if (child == 0) {
      die_with_parent();
      CallWatcher::current = nullptr;
      CallRecorder::current = nullptr;
      alarm(static_cast<unsigned>(std::ceil(job_["timeout"].get<double>())));
      Tally unused;
      search.check(sample, progress, unused);
      // An operator that calls exit may give any status, but hardly this one.
      _exit(survived);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return false;
    return WIFSIGNALED(status) ? WTERMSIG(status) != SIGALRM : WEXITSTATUS(status) != survived;
  }

  void aftermath(Operator op, const std::vector<Plan>& plans, const Progress& progress) const {
    OperatorReport report;
    report.result.verdict = Verdict::fail;
    report.cases = progress.cases + 1;
    report.failed = 1;
    Finding& finding = report.result.findings.emplace_back();
    finding.kind = job_["kind"];
    finding.subject = job_["subject"];
    finding.message = job_["message"];
    const auto tell = [&](const std::optional<Call>& call) {
      finding.details = job_["details"].get<std::vector<std::string>>();
      if (call) {
        finding.details.push_back(call_text(*call));
        report.failing_calls = {*call};
      }
      answer({{"record", record_of(op.name(), report)}});
    };
    const std::optional<Call> fatal = witnessed_call(witness_, op);
    if (const auto note = fatal && job_["searched"] == true ? note_on_guesses(*fatal, plans) : std::nullopt)
      report.result.notes = {*note};
    tell(fatal);
    if (job_["shrink"] != true || progress.errand < 0) return;

    const GuardedMemory guarded;
    const Search search(op, plans, seed_, effort_);
    Sample sample = search.draw(progress);
    const auto check = [&, found = finding](const Sample& each) {
      return kills(search, each, progress) ? std::optional(found) : std::nullopt;
    };
    if (!check(sample)) return;
    diagnose(sample, finding, check, seed_);
    tell(sample.call);
  }

  static constexpr int survived = 97;

  const Json job_;
  Witness& witness_;
  std::vector<std::string> targets_;
  uint64_t seed_;
  Effort effort_;
};

}  // namespace

int worker_main() {
  die_with_parent();
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  // Guarded buffers come from malloc.
  keep_freed_blocks();
  try {
    const Json job = Json::parse(read_all(job_descriptor));
    // The supervisor may have died before this process was tied to it.
    if (getppid() != job["supervisor"]) return 1;
    // Other workers have the other CPUs, and results must not depend on how many there are.
    set_threads(1);
    Worker(job, *map_witness(witness_descriptor)).run();
    answer({{"done", true}});
  } catch (const std::exception& error) {
    answer({{"error", error.what()}});
  }
  // What a plugin does when its library ends is no part of any verdict.
  _exit(0);
}

}  // namespace backplane::gradcheck
