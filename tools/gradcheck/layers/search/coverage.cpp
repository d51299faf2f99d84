#include "search/coverage.hpp"

#include <algorithm>

#include "search/advice.hpp"

namespace backplane::gradcheck {
namespace {

/// Past the width of any SIMD vector, and so of the loops that are unrolled by hand.
constexpr int64_t min_large_size = 17;
/// Each scheduled case is drawn many times, so a domain that fits its operator loses few. With fewer than this left,
/// whole kinds of case are missing.
constexpr double min_fraction_checked = 0.25;

std::string shapes_and_settings(Call call) {
  std::string text = settings_text(call);
  for (const TensorSlot& slot : tensors_of(call)) text += message(slot.name, slot.tensor->shape());
  return text;
}

bool is_ordinary(const ValueSpec& values) {
  return values.distribution == Distribution::spread && values.scale == 1 && values.centre == 0;
}

std::string dim_text(const std::string& dim) {
  return dim.starts_with('*') ? "a dim of " + dim.substr(0, dim.find('.')) : dim;
}

}  // namespace

void Coverage::add_attempt(const CaseSpec& spec, const DrawnCase* drawn, const std::optional<SkipReason>& skip_reason) {
  using enum SkipReason::Kind;
  DomainTally& tally = by_domain_[spec.domain];
  if (!tally.first_skip) tally.first_skip = skip_reason;
  if (!by_dtype_[spec.dtype].first_skip) by_dtype_[spec.dtype].first_skip = skip_reason;
  is_random_ |= skip_reason && skip_reason->kind == not_repeatable;
  if (drawn == nullptr) return;
  if (is_ordinary(spec.values) &&
      (!skip_reason || skip_reason->kind == refused || skip_reason->kind == output_not_finite))
    (skip_reason ? tally.refused : tally.taken).insert(shapes_and_settings(drawn->call));
  for (const auto& [dim, size] : skip_reason ? Binding().sizes : drawn->binding.sizes)
    tally.largest[dim] = std::max(tally.largest[dim], size);
}

void Coverage::add_case(const CaseSpec& spec, bool was_checked) {
  DomainTally& own = by_domain_[spec.domain];
  for (Tally* tally : std::array<Tally*, 2>{&own, &by_dtype_[spec.dtype]}) {
    ++tally->scheduled;
    tally->checked += was_checked ? 1 : 0;
  }
}

bool Coverage::DomainTally::refuses_by_value() const {
  return std::ranges::any_of(refused, [&](const std::string& each) { return taken.contains(each); });
}

std::optional<std::string> Coverage::gap_in(const Domain& domain, const DomainTally& tally) {
  const std::vector<std::string> dims = dims_of(domain);
  std::vector<std::string> small_dims;
  for (const std::string& dim : dims) {
    const int64_t largest = tally.largest.contains(dim) ? tally.largest.at(dim) : 0;
    if (largest < std::min(min_large_size, domain.max_size))
      small_dims.push_back(message(dim_text(dim), " beyond ", largest));
  }
  const bool by_value = tally.refuses_by_value();
  // One dim may be bounded by another, as a window is by its image. That is no gap while the other grows.
  const bool lacks_size =
      !small_dims.empty() && (by_value || (small_dims.size() == dims.size() && !domain.takes_few_sizes));
  const bool lacks_cases =
      static_cast<double>(tally.checked) < min_fraction_checked * static_cast<double>(tally.scheduled) &&
      (by_value || !domain.takes_few_sizes);
  if (!lacks_size && !lacks_cases) return std::nullopt;
  return advice_on_thin_coverage(
      lacks_size ? message("No case could be checked with ", small_dims.front())
                 : message("Only ", tally.checked, " of ", tally.scheduled, " cases could be checked"),
      tally.first_skip, by_value || !lacks_size);
}

std::vector<std::string> Coverage::gaps(Operator op, const std::vector<Domain>& domains, bool has_hints) const {
  if (is_random_) return {advice_on_randomness(static_cast<bool>(domains.at(0).traits.set_seed))};
  const bool any_checked = std::ranges::any_of(by_dtype_, [](const auto& each) { return each.second.checked > 0; });
  std::vector<std::string> gaps;
  for (const Domain& domain : domains) {
    const DomainTally tally = by_domain_.contains(&domain) ? by_domain_.at(&domain) : DomainTally{};
    if (tally.checked == 0)
      return {
          advice_without_input(op, domain, tally.first_skip, has_hints, any_checked ? " for one of its hints" : "")};
    const std::optional<std::string> gap = gap_in(domain, tally);
    if (gap && std::ranges::count(gaps, *gap) == 0) gaps.push_back(*gap);
  }
  for (const auto& [dtype, tally] : by_dtype_) {
    if (tally.checked == 0) gaps.push_back(advice_without_dtype(dtype, tally.first_skip));
  }
  return gaps;
}

}  // namespace backplane::gradcheck
