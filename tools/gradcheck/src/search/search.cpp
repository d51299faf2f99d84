#include "search/search.hpp"

#include <algorithm>

#include "explain/diagnose.hpp"
#include "explain/illustrate.hpp"
#include "search/advice.hpp"
#include "search/guesses.hpp"
#include "search/infer.hpp"

namespace backplane::gradcheck {
namespace {

constexpr int most_attempts = 16;
constexpr std::size_t most_outputs = 1 << 19;

/// Each operator and case has a stream of its own, so that no result depends on what else was run.
uint64_t seed_for(uint64_t seed, std::string_view name, int64_t errand, int64_t attempt) {
  const auto mix = [&](uint64_t more) { seed = Generator(seed ^ more)(); };
  mix(0);
  for (const char c : name) mix(static_cast<unsigned char>(c));
  mix(static_cast<uint64_t>(errand));
  mix(static_cast<uint64_t>(attempt));
  return seed;
}

}  // namespace

std::string reason_to_skip(Operator op, const std::vector<Plan>& hinted) {
  if (!op.has_gradient()) return "It declares no gradient.";
  const bool all_skipped =
      !hinted.empty() && std::ranges::none_of(hinted, [](const Plan& plan) { return plan.skip.empty(); });
  return all_skipped ? hinted.front().skip : "";
}

Examination examine_call(const Call& call, Scope scope, bool against_float64, uint64_t seed, Tally& tally) {
  const std::optional<Problem> wide =
      against_float64 ? std::optional(problem_of(converted(call, float64))) : std::nullopt;
  scope.in_float64 = wide ? &*wide : nullptr;
  return examine(problem_of(call), scope, seed, tally);
}

Search::Search(Operator op, const std::vector<Plan>& hinted, uint64_t seed, Effort effort)
    : op_(op), seed_(seed), hinted_(hinted), skip_(reason_to_skip(op, hinted)) {
  if (!skip_.empty()) return;
  DTypes dtypes(op.info().dtypes);
  for (const bp_parameter* parameter : op.parameters()) {
    if (parameter->differentiable != 0 && parameter->dtypes != 0) dtypes.bits &= parameter->dtypes;
  }
  const DType widest = dtypes.contains(float64) ? float64 : float32;
  Plan blank;
  blank.args.resize(op.parameters().size());
  for (const Plan& plan : hinted.empty() ? std::vector{blank} : hinted) {
    if (!plan.skip.empty()) continue;
    const Inference inference = complete_plan(op, plan, widest);
    plans_.insert(plans_.end(), inference.plans.begin(), inference.plans.end());
    notes_.insert(notes_.end(), inference.notes.begin(), inference.notes.end());
  }
  Guesses guesses = guess_settings(op, hinted, plans_, widest);
  guessed_ = std::move(guesses.plans);
  notes_.insert(notes_.end(), guesses.notes.begin(), guesses.notes.end());
  Generator random(seed_for(seed, op.name(), -1, 0));
  errands_ = schedule(plans_, guessed_, dtypes, effort, random);
}

Sample Search::draw(const Progress& progress) const {
  Generator random(seed_for(seed_, op_.name(), progress.errand, progress.attempt));
  return draw_sample(op_, errands_.at(progress.errand).recipe, static_cast<int>(progress.attempt), random);
}

Examination Search::check(const Sample& sample, const Progress& progress, Tally& tally) const {
  const Errand& errand = errands_.at(progress.errand);
  return examine_call(sample.call,
                      {.guards = errand.guards, .second_order = errand.second_order, .most_outputs = most_outputs},
                      errand.against_float64, seed_for(~seed_, op_.name(), progress.errand, 0), tally);
}

void Search::require_every_input(Tally& tally) const {
  for (const Plan& plan : plans_) {
    for (std::size_t i = 0; i < plan.args.size(); ++i) {
      const bool floating =
          std::ranges::any_of(plan.args[i].tensors, [](const TensorHint& tensor) { return !tensor.dtype; });
      if (floating && op_.parameters()[i]->differentiable != 0) tally.of(op_.parameters()[i]->name);
    }
  }
}

void Search::require_every_part(const std::map<const Plan*, Yield>& plans, const std::map<DType, Yield>& dtypes,
                                OperatorReport& report) const {
  const auto leave_undecided = [&](std::string advice) {
    report.result.verdict = Verdict::undecided;
    report.result.notes.push_back(std::move(advice));
  };
  for (const Plan& plan : plans_) {
    const auto yield = plans.find(&plan);
    if (yield != plans.end() && yield->second.any) continue;
    return leave_undecided(advice_without_input(op_, yield != plans.end() ? yield->second.obstacle : "",
                                                report.cases > 0 ? " for one of its hints" : ""));
  }
  for (const auto& [dtype, yield] : dtypes) {
    if (!yield.any) leave_undecided(advice_without_dtype(dtype, yield.obstacle));
  }
}

OperatorReport Search::run(Progress& progress, const std::function<void(const OperatorReport&)>& provisional) {
  OperatorReport report;
  if (!skip_.empty()) {
    report.result.verdict = Verdict::skipped;
    report.result.notes = {skip_};
    return report;
  }
  report.result.notes = notes_;
  Tally tally;
  std::map<const Plan*, Yield> plan_yields;
  std::map<DType, Yield> dtype_yields;
  for (progress.errand = 0; progress.errand < std::ssize(errands_) && report.failed == 0; ++progress.errand) {
    const Recipe& recipe = errands_[progress.errand].recipe;
    // Large cases are costly, and one that is dropped is mostly dropped for its size.
    const int attempts = recipe.size >= 300 ? most_attempts / 4 : most_attempts;
    for (progress.attempt = 0; progress.attempt < attempts; ++progress.attempt) {
      std::optional<Sample> sample;
      Examination examination;
      try {
        sample = draw(progress);
      } catch (const Error& error) {
        examination.obstacle = error.what();
      }
      if (sample) examination = check(*sample, progress, tally);
      for (Yield* yield : {&plan_yields[recipe.plan], &dtype_yields[recipe.dtype]}) {
        yield->any = yield->any || examination.obstacle.empty();
        if (yield->obstacle.empty()) yield->obstacle = examination.obstacle;
      }
      if (!examination.obstacle.empty()) {
        ++report.dropped;
        continue;
      }
      progress.cases = ++report.cases;
      if (!examination.finding) break;

      report.failed = 1;
      Finding& finding = report.result.findings.emplace_back(std::move(*examination.finding));
      report.failing_calls = {sample->call};
      finding.details = {call_text(sample->call)};
      if (const auto note = note_on_guesses(sample->call, hinted_)) report.result.notes.push_back(*note);
      tally.conclude(report.result);
      provisional(report);
      const auto check_again = [&](const Sample& smaller) {
        Tally unused;
        return check(smaller, progress, unused).finding;
      };
      diagnose(*sample, finding, check_again, seed_);
      illustrate(finding, problem_of(sample->call), settings_text(sample->call),
                 seed_for(~seed_, op_.name(), progress.errand, 0));
      report.failing_calls = {sample->call};
      return report;
    }
  }

  if (report.cases > 0) require_every_input(tally);
  tally.conclude(report.result);
  require_every_part(plan_yields, dtype_yields, report);
  return report;
}

}  // namespace backplane::gradcheck
