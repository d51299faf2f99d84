#include "search/search.hpp"

#include <algorithm>

#include "explain/illustrate.hpp"
#include "point/guards.hpp"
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

/// With its backwards and its essential cases, this takes under 20 s for an operator of 5 ms.
constexpr int64_t quick_budget = 2000;

/// Each operator and case has a stream of its own, so that no result depends on what else was run.
uint64_t seed_for(uint64_t seed, std::string_view name, int64_t case_index, int64_t attempt) {
  const auto mix = [&](uint64_t more) { seed = Generator(seed ^ more)(); };
  mix(0);
  for (const char c : name) mix(static_cast<unsigned char>(c));
  mix(static_cast<uint64_t>(case_index));
  mix(static_cast<uint64_t>(attempt));
  return seed;
}

int64_t largest_size_of(DrawnCase drawn) {
  int64_t largest = 0;
  for (const TensorSlot& slot : tensors_of(drawn.call)) {
    for (const int64_t size : slot.tensor->shape()) largest = std::max(largest, size);
  }
  return largest;
}

/// The dtype in which domains are inferred.
DType widest_of(DTypes dtypes) {
  for (const DType dtype : {float64, float32, complex128, complex64}) {
    if (dtypes.contains(dtype)) return dtype;
  }
  return float32;
}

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

Search::Search(Operator op, const std::vector<Domain>& hinted, const SearchOptions& options)
    : op_(op), options_(options), hinted_(hinted), skip_(reason_to_skip(op, hinted)) {
  if (!skip_.empty()) return;
  const DTypes dtypes = checkable_dtypes(op);
  Domain blank;
  blank.args.resize(op.parameters().size());
  blank.traits = options.traits;
  for (const Domain& hint : hinted.empty() ? std::vector{blank} : hinted) {
    if (hint.skip.empty()) infer_domains(hint, DTypes(dtypes.bits & hint.dtypes.bits));
  }
  Guesses guesses = guess_settings(op, hinted, domains_, widest_of(dtypes));
  guessed_ = std::move(guesses.domains);
  add_notes(guesses.notes);
  Generator random(seed_for(options.seed, op.name(), -1, 0));
  cases_ = schedule(domains_, guessed_, dtypes, options.effort, random);
  note_unchecked_complex(dtypes);
}

void Search::note_unchecked_complex(DTypes dtypes) {
  const auto is_wanted = [&](const Domain& domain) {
    return !domain.example && (dtypes.bits & domain.dtypes.bits & complex_dtypes.bits) != 0;
  };
  const auto is_complex_case = [](const ScheduledCase& each) { return is_complex(each.spec.dtype); };
  if (std::ranges::none_of(domains_, is_wanted) || std::ranges::any_of(cases_, is_complex_case)) return;
  lacks_domain_ = true;
  add_notes(
      {"No complex input could be drawn, since the inputs need an order or a kind that only real ones have. Give "
       "a hint with a generator or with complex examples."});
}

void Search::add_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) {
    if (std::ranges::count(found_.summary.notes, note) == 0) found_.summary.notes.push_back(note);
  }
}

void Search::infer_domains(const Domain& hint, DTypes dtypes) {
  const DType widest = widest_of(dtypes);
  const Inference inference = complete_domain(op_, hint, widest);
  domains_.insert(domains_.end(), inference.domains.begin(), inference.domains.end());
  add_notes(hint.notes);
  add_notes(inference.notes);
  add_notes(notes_on(hint.traits.conventions));
  if (!inference.domains.empty()) return;
  lacks_domain_ = true;
  // If the same trials succeed in float32, the dtype is to blame and not the shapes.
  const bool takes_only_float32 =
      widest != float32 && dtypes.contains(float32) && !complete_domain(op_, hint, float32).domains.empty();
  add_notes({takes_only_float32 ? advice_without_dtype(widest, inference.first_skip_reason)
                                : advice_without_input(op_, hint, inference.first_skip_reason, !hinted_.empty())});
}

DrawnCase Search::draw(const Progress& progress) const {
  Generator random(seed_for(options_.seed, op_.name(), progress.case_index, progress.attempt));
  // A generator may draw on the default stream.
  const CaseSpec& spec = cases_.at(progress.case_index).spec;
  if (spec.domain->generator && spec.domain->traits.pins_random_stream) manual_seed(random());
  return draw_case(op_, spec, static_cast<int>(progress.attempt), random);
}

uint64_t Search::check_seed(const Progress& progress) const {
  return seed_for(~options_.seed, op_.name(), progress.case_index, 0);
}

PointOptions Search::options_for(const Progress& progress) const {
  const ScheduledCase& scheduled = cases_.at(progress.case_index);
  return {.guards = scheduled.guards,
          .second_order = scheduled.second_order,
          .max_outputs = max_outputs,
          .known = &known_,
          .derivatives = {.is_extreme = scheduled.spec.values.distribution == Distribution::extreme}};
}

PointResult Search::check(const DrawnCase& drawn, const Progress& progress, Statistics& statistics) const {
  return check_call(drawn.call, options_for(progress), cases_.at(progress.case_index).against_float64,
                    check_seed(progress), statistics);
}

FailingCall Search::explain(DrawnCase drawn, Fault fault, const Progress& progress, const KnownFaults& earlier) const {
  // Only the checks that can show this fault again are run.
  PointOptions options = options_for(progress);
  options.known = &earlier;
  options.is_known_repeatable = true;
  options.guards = options.guards && !fault.entry;
  options.second_order = options.second_order && (fault.order == 2 || !fault.entry);
  const bool against_float64 = cases_.at(progress.case_index).against_float64 && !fault.entry;
  const auto faults_of = [&](const DrawnCase& smaller) {
    Statistics unused;
    return check_call(smaller.call, options, against_float64, check_seed(progress), unused).faults;
  };
  const auto shrunk = [&](bool trusts_suspects) {
    options.derivatives.trusts_suspects = trusts_suspects;
    options.derivatives.only_input =
        trusts_suspects && fault.order == 1 ? std::optional(fault.entry->input) : std::nullopt;
    std::pair result{drawn, fault};
    diagnose(result.first, result.second, faults_of, check_seed(progress));
    options.derivatives.trusts_suspects = false;
    return result;
  };
  if (!fault.is_warning) {
    // Shrinking skips the confirmation at first. Its result must then be confirmed, unless a whole survey agrees with
    // it.
    const bool is_trusting = fault.entry && !is_isolated(fault);
    auto result = shrunk(is_trusting);
    const auto is_same = [&](const Fault& each) {
      return !each.is_warning && each.kind == fault.kind && each.subject == fault.subject;
    };
    if (is_trusting && !result.second.has_pattern(PatternKind::factor) &&
        std::ranges::none_of(faults_of(result.first), is_same))
      result = shrunk(false);
    std::tie(drawn, fault) = std::move(result);
  }
  illustrate(fault, problem_of(drawn.call), settings_text(drawn.call), check_seed(progress));
  return {std::move(fault), std::move(drawn.call)};
}

void Search::add_fault(Fault fault, const DrawnCase& drawn, const Progress& progress,
                       const std::function<void(const SearchResult&)>& on_update) {
  // The explanation of an earlier fault of the same case may have shown that this one follows from it.
  if (known_.covers(fault)) return;
  const KnownFaults earlier = known_;
  known_.add(fault);
  std::vector<FailingCall>& list = fault.is_warning ? found_.warnings : found_.failures;
  fault.details = {call_text(drawn.call)};
  list.push_back({fault, drawn.call});
  if (!fault.is_warning) {
    if (const auto note = note_on_guesses(drawn.call, hinted_)) add_notes({*note});
    on_update(conclude());
  }
  list.back() = explain(drawn, std::move(fault), progress, earlier);
  known_.update_latest(list.back().fault);
  // A factor that follows a setting may be slight for one value and gross for another.
  const auto is_factor = [&](const FailingCall& each) {
    return each.fault.has_pattern(PatternKind::factor) && each.fault.subject == list.back().fault.subject;
  };
  if (std::ranges::count_if(list, is_factor) > 1) list.erase(std::ranges::find_if(list, is_factor));
  if (!list.back().fault.is_warning) on_update(conclude());
}

bool Search::run_case(Progress& progress, const std::function<void(const SearchResult&)>& on_update) {
  const CaseSpec& spec = cases_[progress.case_index].spec;
  const int attempts = spec.size >= min_costly_size ? max_attempts_if_costly : max_attempts;
  bool was_checked = false;
  bool goes_on = true;
  for (progress.attempt = 0; progress.attempt < attempts && !was_checked && goes_on; ++progress.attempt) {
    std::optional<DrawnCase> drawn;
    PointResult point;
    try {
      drawn = draw(progress);
    } catch (const Error& error) {
      if (aborts_check(error)) throw;
      point.skip_reason = SkipReason{SkipReason::Kind::not_drawn, error.what()};
    }
    if (drawn) point = check(*drawn, progress, statistics_);
    coverage_.add_attempt(spec, drawn ? &*drawn : nullptr, point.skip_reason);
    was_checked = !point.skip_reason;
    ++(was_checked ? found_.counts.cases : found_.counts.dropped);
    if (was_checked) found_.counts.largest_size = std::max(found_.counts.largest_size, largest_size_of(*drawn));
    found_.counts.failed += point.has_failed() ? 1 : 0;
    progress.counts = found_.counts;
    goes_on = std::ranges::none_of(point.faults, ends_checking) &&
              (was_checked || point.skip_reason->kind != SkipReason::Kind::not_repeatable);
    for (Fault& fault : point.faults) add_fault(std::move(fault), *drawn, progress, on_update);
  }
  coverage_.add_case(spec, was_checked);
  return goes_on;
}

SearchResult Search::conclude() const {
  SearchResult result = found_;
  // A warning, or a wrong second derivative, may have been seen before the fault that it follows from.
  KnownFaults failures;
  for (const FailingCall& each : result.failures) {
    if (each.fault.order != 2) failures.add(each.fault);
  }
  const auto is_covered = [&](const FailingCall& each) { return failures.covers(each.fault); };
  std::erase_if(result.warnings, is_covered);
  std::erase_if(result.failures, [&](const FailingCall& each) { return each.fault.order == 2 && is_covered(each); });
  // The dtypes disagree if only one has a wrong formula, and the finding of that formula says more.
  const auto is_wrong_formula = [](const FailingCall& each) {
    return each.fault.kind == FaultKind::mismatch && each.fault.order == 1 && !is_isolated(each.fault);
  };
  if (std::ranges::any_of(result.failures, is_wrong_formula))
    std::erase_if(result.failures, [](const FailingCall& each) { return each.fault.subject == float32_subject; });
  for (std::vector<FailingCall>* list : {&result.failures, &result.warnings})
    std::ranges::stable_sort(*list, is_graver, &FailingCall::fault);

  Statistics statistics = statistics_;
  for (const Domain& domain : domains_) {
    for (std::size_t i = 0; i < domain.args.size() && result.counts.cases > 0 && !domain.example; ++i) {
      const auto is_varied = [](const TensorHint& tensor) { return !tensor.dtype && !tensor.constraint().is_constant; };
      if (std::ranges::any_of(domain.args[i].tensors, is_varied) && op_.parameters()[i]->differentiable != 0)
        statistics.of(op_.parameters()[i]->name);
    }
  }
  statistics.conclude(result.summary, !result.failures.empty(), Points::many);
  result.summary.evaluations = forwards_.value();
  return result;
}

SearchResult Search::run(Progress& progress, const std::function<void(const SearchResult&)>& on_update) {
  if (!skip_.empty())
    return {.summary = {Verdict::skipped, {skip_}, std::nullopt}, .counts = {}, .failures = {}, .warnings = {}};
  const int64_t budget = options_.budget > 0                ? options_.budget
                         : options_.effort == Effort::quick ? quick_budget
                                                            : INT64_MAX;
  int64_t left_out = 0;
  bool lacks_essential = false;
  for (progress.case_index = 0; progress.case_index < std::ssize(cases_); ++progress.case_index) {
    const bool is_essential = cases_[progress.case_index].is_essential;
    if (forwards_.value() >= budget && (options_.budget > 0 || !is_essential)) {
      ++left_out;
      lacks_essential |= is_essential;
      continue;
    }
    progress.fraction_done =
        std::max(static_cast<double>(progress.case_index) / static_cast<double>(cases_.size()),
                 std::min(static_cast<double>(forwards_.value()) / static_cast<double>(budget), 1.0));
    if (!run_case(progress, on_update)) break;
  }
  progress.fraction_done = 1;

  if (left_out > 0)
    add_notes(
        {message("The budget of ", budget, " evaluations left out ", left_out, " of ", cases_.size(), " cases.")});
  SearchResult result = conclude();
  if (!result.failures.empty()) return result;
  const std::vector<std::string> gaps =
      lacks_essential ? std::vector<std::string>{"Some of those are needed for a verdict: raise the budget."}
                      : coverage_.gaps(op_, domains_, !hinted_.empty());
  if (!gaps.empty() || lacks_domain_) result.summary.verdict = Verdict::undecided;
  result.summary.notes.insert(result.summary.notes.end(), gaps.begin(), gaps.end());
  return result;
}

}  // namespace backplane::gradcheck
