#include <backplane/gradcheck/foreign_worker.hpp>

#include "library/results.hpp"
#include "library/scope.hpp"
#include "library/search.hpp"
#include "library/subject_domains.hpp"
#include "worker/crash_result.hpp"
#include "worker/lifetime.hpp"
#include "worker/reference_case.hpp"
#include "worker/status_writer.hpp"

namespace backplane::gradcheck {
namespace {

/// An import may build an extension.
constexpr double seconds_to_load = 600;
/// A framework imports much of itself only when it first differentiates.
constexpr double seconds_to_warm_up = 10;

ForeignWorker::Task foreign_task(Task task) {
  using Foreign = ForeignWorker::Task;
  return task == Task::list        ? Foreign::list
         : task == Task::search    ? Foreign::search
         : task == Task::run_cases ? Foreign::run_cases
                                   : Foreign::report_crash;
}

Result without_inputs(OperatorResult found, const Options& options) {
  return to_result(std::move(found), options, [](const OperatorFinding& /*finding*/) { return std::vector<Tensor>(); });
}

/// The domains of a search, and then one for a case that keeps none of them.
std::vector<Domain> domains_for_cases(const Subject& subject, Options options) {
  options.infer.sizes = false;
  std::vector<Domain> domains = domains_for(subject, options);
  Domain open = domains.at(0);
  open.args.assign(open.args.size(), {});
  for (const std::size_t constant : subject.constants) open.args[constant].tensors.emplace_back().is_constant = true;
  domains.push_back(std::move(open));
  return domains;
}

}  // namespace

struct ForeignWorker::State {
  void begin_stretch(const std::string& phase, double seconds) const {
    end_stretch();
    status->longer_timeout = seconds;
    status->enter(phase.c_str());
  }

  void end_stretch() const {
    status->ticks += status->ticks % 2;
    status->longer_timeout = 0;
  }

  void begin_check() const {
    end_stretch();
    status->example[0] = '\0';
  }

  Job job = begin_work();
  MappedStatus status = map_status(status_descriptor);
  Assignment assignment{foreign_task(job.task), job.targets,     job.seed, job.effort, job.budget, {},
                        backtrace_descriptor,   backtrace_signal};
};

ForeignWorker::ForeignWorker() : state_(std::make_unique<State>()) {
  for (const ReferenceCase& reference : state_->job.cases) state_->assignment.cases.push_back(reference.line);
  // Other workers have the other CPUs, and results must not depend on how many there are.
  set_threads(1);
}

ForeignWorker::~ForeignWorker() = default;

const ForeignWorker::Assignment& ForeignWorker::assignment() const { return state_->assignment; }

void ForeignWorker::begin_loading() { state_->begin_stretch("loading", seconds_to_load); }

void ForeignWorker::begin_first_calls(const std::string& phase) {
  state_->begin_stretch(phase, 2 * state_->job.timeout + seconds_to_warm_up);
}

void ForeignWorker::describe_example(const std::string& text) {
  auto& example = state_->status->example;
  example.at(text.copy(example.data(), example.size() - 1)) = '\0';
}

Result ForeignWorker::search(Operator op, const Example& example, const Options& options,
                             const std::function<void(const Result&)>& on_update) {
  state_->begin_check();
  const StatusWriter writer(*state_->status, StatusWriter::Unwinding::keeps_phase);
  return watched_search(subject_from(op, example), options, state_->status->progress = {}, on_update);
}

Result ForeignWorker::run_case(std::size_t index, Operator op, const Example& example, const Options& options) {
  state_->begin_check();
  const StatusWriter writer(*state_->status, StatusWriter::Unwinding::keeps_phase);
  OperatorResult result;
  CheckScope(options).run(result, [&] {
    result = run_reference_case(op, domains_for_cases(subject_from(op, example), options), state_->job.cases.at(index),
                                options.seed);
  });
  return without_inputs(std::move(result), options);
}

Result ForeignWorker::previous_crash(Operator op) {
  const std::optional<Call> fatal = last_call(*state_->status, op);
  return without_inputs(crash_result(state_->job.crash, fatal, fatal, state_->status->progress), {});
}

void ForeignWorker::send_listing(const std::vector<Function>& functions, const std::vector<std::string>& notes) {
  Listing listing{.operators = {}, .standard_names = {}, .found_elsewhere = {}, .notes = notes};
  for (const Function& function : functions)
    listing.operators.push_back({function.name, function.target, function.file});
  send_answer(listing);
}

void ForeignWorker::send(const Result& result) { send_answer(from_result(result)); }

void ForeignWorker::finish() { end_work(Done{}); }

void ForeignWorker::refuse(const std::string& reason) { end_work(BadInput{reason}); }

}  // namespace backplane::gradcheck
