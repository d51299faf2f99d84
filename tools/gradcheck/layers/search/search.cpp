#include "search/search.hpp"

#include <algorithm>

#include "explain/illustrate.hpp"
#include "search/advice.hpp"
#include "search/diagnose.hpp"
#include "search/guesses.hpp"
#include "search/infer.hpp"

namespace backplane::gradcheck {
namespace {

/// A case that the forward refuses is drawn again. A large one is mostly refused for its size, so it gives up sooner.
constexpr int max_attempts = 16;
constexpr int max_attempts_if_costly = 4;
/// A ladder keeps two changes of every output for every rung, which at this size is some 400 MB.
constexpr std::size_t max_outputs = 1 << 19;

/// Each operator and case has a stream of its own, so that no result depends on what else was run.
uint64_t seed_for(uint64_t seed, std::string_view name, int64_t case_index, int64_t attempt) {
  const auto mix = [&](uint64_t more) { seed = Generator(seed ^ more)(); };
  mix(0);
  for (const char c : name) mix(static_cast<unsigned char>(c));
  mix(static_cast<uint64_t>(case_index));
  mix(static_cast<uint64_t>(attempt));
  return seed;
}

/// The dtypes that the operator and all its differentiable parameters take.
DTypes common_dtypes(Operator op) {
  DTypes dtypes(op.info().dtypes);
  for (const bp_parameter* parameter : op.parameters()) {
    if (parameter->differentiable != 0 && parameter->dtypes != 0) dtypes.bits &= parameter->dtypes;
  }
  return dtypes;
}

DType widest_of(DTypes dtypes) { return dtypes.contains(float64) ? float64 : float32; }

}  // namespace

std::string reason_to_skip(Operator op, const std::vector<Domain>& hinted) {
  if (!op.has_gradient()) return "It declares no gradient.";
  const bool all_skipped =
      !hinted.empty() && std::ranges::none_of(hinted, [](const Domain& domain) { return domain.skip.empty(); });
  return all_skipped ? hinted.front().skip : "";
}

PointResult check_call(const Call& call, PointOptions options, bool against_float64, uint64_t seed,
                       Statistics& statistics) {
  const std::optional<Problem> wide =
      against_float64 ? std::optional(problem_of(converted(call, float64))) : std::nullopt;
  options.in_float64 = wide ? &*wide : nullptr;
  return check_point(problem_of(call), options, seed, statistics);
}

void Search::Coverage::add(const std::optional<SkipReason>& skip_reason) {
  any_checked = any_checked || !skip_reason;
  if (!first_skip) first_skip = skip_reason;
}

Search::Search(Operator op, const std::vector<Domain>& hinted, uint64_t seed, Effort effort)
    : op_(op), seed_(seed), hinted_(hinted), skip_(reason_to_skip(op, hinted)) {
  if (!skip_.empty()) return;
  const DTypes dtypes = common_dtypes(op);
  Domain blank;
  blank.args.resize(op.parameters().size());
  for (const Domain& hint : hinted.empty() ? std::vector{blank} : hinted) {
    if (hint.skip.empty()) infer_domains(hint, dtypes);
  }
  Guesses guesses = guess_settings(op, hinted, domains_, widest_of(dtypes));
  guessed_ = std::move(guesses.domains);
  notes_.insert(notes_.end(), guesses.notes.begin(), guesses.notes.end());
  Generator random(seed_for(seed, op.name(), -1, 0));
  cases_ = schedule(domains_, guessed_, dtypes, effort, random);
}

void Search::infer_domains(const Domain& hint, DTypes dtypes) {
  const DType widest = widest_of(dtypes);
  const Inference inference = complete_domain(op_, hint, widest);
  domains_.insert(domains_.end(), inference.domains.begin(), inference.domains.end());
  notes_.insert(notes_.end(), inference.notes.begin(), inference.notes.end());
  if (!inference.domains.empty()) return;
  // If the same trials succeed in float32, the dtype is to blame and not the shapes.
  const bool takes_only_float32 =
      widest != float32 && dtypes.contains(float32) && !complete_domain(op_, hint, float32).domains.empty();
  notes_.push_back(takes_only_float32 ? advice_without_dtype(widest, inference.first_skip_reason)
                                      : advice_without_input(op_, hint, inference.first_skip_reason));
}

DrawnCase Search::draw(const Progress& progress) const {
  Generator random(seed_for(seed_, op_.name(), progress.case_index, progress.attempt));
  return draw_case(op_, cases_.at(progress.case_index).spec, static_cast<int>(progress.attempt), random);
}

uint64_t Search::check_seed(const Progress& progress) const {
  return seed_for(~seed_, op_.name(), progress.case_index, 0);
}

PointResult Search::check(const DrawnCase& drawn, const Progress& progress, Statistics& statistics) const {
  const ScheduledCase& scheduled = cases_.at(progress.case_index);
  return check_call(drawn.call,
                    {.guards = scheduled.guards, .second_order = scheduled.second_order, .max_outputs = max_outputs},
                    scheduled.against_float64, check_seed(progress), statistics);
}

std::pair<std::optional<DrawnCase>, PointResult> Search::draw_and_check(const Progress& progress,
                                                                        Statistics& statistics) const {
  std::optional<DrawnCase> drawn;
  try {
    drawn = draw(progress);
  } catch (const Error& error) {
    if (aborts_check(error)) throw;
    return {std::nullopt, PointResult{SkipReason{SkipReason::Kind::not_drawn, error.what()}, std::nullopt}};
  }
  PointResult point = check(*drawn, progress, statistics);
  return {std::move(drawn), std::move(point)};
}

FailingCall Search::explain(DrawnCase drawn, Fault fault, const Progress& progress) const {
  const auto check_again = [&](const DrawnCase& smaller) {
    Statistics unused;
    return check(smaller, progress, unused).finding;
  };
  diagnose(drawn, fault, check_again, seed_);
  illustrate(fault, problem_of(drawn.call), settings_text(drawn.call), check_seed(progress));
  return {std::move(fault), std::move(drawn.call)};
}

void Search::require_every_input(Statistics& statistics) const {
  for (const Domain& domain : domains_) {
    for (std::size_t i = 0; i < domain.args.size(); ++i) {
      const bool floating =
          std::ranges::any_of(domain.args[i].tensors, [](const TensorHint& tensor) { return !tensor.dtype; });
      if (floating && op_.parameters()[i]->differentiable != 0) statistics.of(op_.parameters()[i]->name);
    }
  }
}

void Search::require_coverage(const std::map<const Domain*, Coverage>& by_domain,
                              const std::map<DType, Coverage>& by_dtype, SearchResult& result) const {
  const auto leave_undecided = [&](std::string advice) {
    result.summary.verdict = Verdict::undecided;
    result.summary.notes.push_back(std::move(advice));
  };
  for (const Domain& domain : domains_) {
    const Coverage coverage = by_domain.contains(&domain) ? by_domain.at(&domain) : Coverage{};
    if (coverage.any_checked) continue;
    return leave_undecided(
        advice_without_input(op_, domain, coverage.first_skip, result.counts.cases > 0 ? " for one of its hints" : ""));
  }
  for (const auto& [dtype, coverage] : by_dtype) {
    if (!coverage.any_checked) leave_undecided(advice_without_dtype(dtype, coverage.first_skip));
  }
}

SearchResult Search::run(Progress& progress, const std::function<void(const SearchResult&)>& on_fault) {
  SearchResult result;
  if (!skip_.empty()) {
    result.summary.verdict = Verdict::skipped;
    result.summary.notes = {skip_};
    return result;
  }
  result.summary.notes = notes_;
  Statistics statistics;
  std::map<const Domain*, Coverage> by_domain;
  std::map<DType, Coverage> by_dtype;
  for (progress.case_index = 0; progress.case_index < std::ssize(cases_); ++progress.case_index) {
    const CaseSpec& spec = cases_[progress.case_index].spec;
    const int attempts = spec.size >= min_costly_size ? max_attempts_if_costly : max_attempts;
    for (progress.attempt = 0; progress.attempt < attempts; ++progress.attempt) {
      auto [drawn, point] = draw_and_check(progress, statistics);
      by_domain[spec.domain].add(point.skip_reason);
      by_dtype[spec.dtype].add(point.skip_reason);
      if (point.skip_reason) {
        ++result.counts.dropped;
        continue;
      }
      progress.cases_checked = ++result.counts.cases;
      if (!point.finding) break;

      ++result.counts.failed;
      point.finding->details = {call_text(drawn->call)};
      result.failures.push_back({*point.finding, drawn->call});
      if (const auto note = note_on_guesses(drawn->call, hinted_)) result.summary.notes.push_back(*note);
      statistics.conclude(result.summary, /*has_failed=*/true);
      on_fault(result);
      result.failures.back() = explain(std::move(*drawn), std::move(*point.finding), progress);
      return result;
    }
  }

  if (result.counts.cases > 0) require_every_input(statistics);
  statistics.conclude(result.summary, /*has_failed=*/false);
  require_coverage(by_domain, by_dtype, result);
  return result;
}

}  // namespace backplane::gradcheck
