#include "library/scope.hpp"

#include "hints/domains.hpp"
#include "report/stopwatch.hpp"

namespace backplane::gradcheck {

FunctionTraits traits_from(const Options& options, FunctionTraits hinted) {
  if (hinted.format == NumberFormat::float64) hinted.format = options.precision;
  Conventions& accepted = hinted.conventions;
  if (accepted.nan_at_kink.empty()) accepted.nan_at_kink = options.accept.nan_at_kink;
  if (accepted.any_value_at_kink.empty()) accepted.any_value_at_kink = options.accept.any_value_at_kink;
  if (accepted.looser_tolerance.empty()) {
    accepted.looser_tolerance = options.accept.looser_tolerance;
    accepted.rtol = options.accept.rtol;
  }
  hinted.guards = options.guards;
  hinted.guards.memory = options.guards.memory && options.process_wide_guards;
  hinted.guards.leaks = options.guards.leaks && hinted.guards.memory;
  hinted.guards.threads = options.guards.threads && options.process_wide_guards;
  hinted.pins_random_stream = options.process_wide_guards;
  hinted.set_seed = options.set_seed;
  hinted.few_shapes = options.few_shapes;
  hinted.jvp = options.jvp;
  hinted.reference = options.reference;
  return hinted;
}

CheckScope::CheckScope(const Options& options, std::function<void()> before_forward)
    : options_(options), before_forward_(std::move(before_forward)) {
  try {
    require_valid(options.accept);
  } catch (const HintError& error) {
    fail("gradcheck: accept: ", error.what());
  }
  const FunctionTraits traits = traits_from(options);
  if (traits.guards.memory) guarded_.emplace();
  if (traits.pins_random_stream) random_stream_.emplace();
}

bool CheckScope::must_stop() {
  try {
    if (!is_stopped_ && before_forward_) before_forward_();
    is_stopped_ = is_stopped_ || (options_.should_stop && options_.should_stop());
  } catch (...) {
    callback_error_ = std::current_exception();
    is_stopped_ = true;
  }
  return is_stopped_;
}

void CheckScope::run(OperatorResult& result, const std::function<void()>& work) {
  const Stopwatch running;
  const ForwardCount forwards;
  const std::function<bool()> should_stop = [this] { return must_stop(); };
  const Interruptible interruptible(should_stop);
  try {
    work();
  } catch (const std::exception& error) {
    if (callback_error_) std::rethrow_exception(callback_error_);
    if (!is_stopped_ && kind_of(error) != ErrorKind::out_of_memory) throw;
    result.summary.verdict = result.findings.empty() ? Verdict::undecided : Verdict::fail;
    result.summary.notes.push_back(note_on_abort(error));
  }
  result.summary.evaluations = forwards.value();
  result.seconds = running.seconds();
}

}  // namespace backplane::gradcheck
