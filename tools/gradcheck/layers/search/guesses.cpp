#include "search/guesses.hpp"

#include <algorithm>
#include <charconv>

#include "calls/draw.hpp"
#include "probe/probe.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::size_t max_guesses = 2;

/// Drops the last digits, so that 0.7 * 0.9 is shown as 0.63.
double tidied(double value) {
  const std::string text = number_text(value, 14);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

// A forward may not validate its arguments, so a guess stays close to the default and keeps its sign: a tolerance stays
// small, a probability stays below 1, and a count or a stride never becomes 0.

Vector reals_near(double usual) {
  if (usual == 0) return {0.3};
  if (!std::isfinite(usual)) return {std::copysign(2.0, usual)};
  const double size = std::abs(usual);
  // A power of a negative number needs a whole exponent.
  const double larger = size < 1 ? std::min(1.3 * size, (1 + size) / 2) : size + 1;
  return {tidied(0.7 * usual), tidied(std::copysign(larger, usual))};
}

bool names_a_dim(const bp_parameter& parameter) {
  constexpr std::array<std::string_view, 4> names{"dim", "dims", "axis", "axes"};
  return std::ranges::count(names, std::string_view(parameter.name)) > 0;
}

/// Smaller ones come first, since they stay within any bound that the default does.
std::vector<int64_t> integers_near(const bp_parameter& parameter, int64_t usual) {
  constexpr int64_t largest_doubled = 1024;
  std::vector<int64_t> near;
  if (names_a_dim(parameter) && usual <= 1) {
    near = {0, 1};
  } else if (usual <= 1) {
    near = {1, 2};
  } else {
    near = {usual - 1, usual - 2, usual / 2};
    if (usual <= largest_doubled) near.insert(near.end(), {usual + 1, 2 * usual});
    std::erase(near, 0);
  }
  std::erase(near, usual);
  return near;
}

/// Two lists: one with only the first item changed, which shows items that are mixed up, and one with all changed.
template <class T, class Near>
std::vector<Value> lists_near(const T* items, std::size_t count, Near near) {
  std::vector<Value> lists;
  std::vector<T> list(items, items + count);
  for (std::size_t i = 0; i < count; ++i) {
    list[i] = near(list[i]).front();
    if (i == 0 || i + 1 == count) lists.emplace_back(list);
  }
  return lists;
}

std::vector<Value> values_near_default(const bp_parameter& parameter) {
  const bp_value& usual = parameter.default_value;
  const bool given = usual.kind == parameter.kind;
  const auto integers = [&](int64_t each) { return integers_near(parameter, each); };
  const auto values = [](const auto& numbers) { return std::vector<Value>(numbers.begin(), numbers.end()); };
  switch (parameter.kind) {
    case BP_KIND_FLOAT:
      return values(given ? reals_near(usual.as.real) : Vector{0.5, 2});
    case BP_KIND_INT:
      return values(integers(given ? usual.as.integer : -1));
    case BP_KIND_FLOAT_LIST:
      return given ? lists_near(usual.as.reals, usual.count, reals_near) : std::vector<Value>{};
    case BP_KIND_INT_LIST:
      if (given && usual.count > 0) return lists_near(usual.as.integers, usual.count, integers);
      if (names_a_dim(parameter)) return {std::vector<int64_t>{0}, std::vector<int64_t>{1}};
      return {};
    default:
      return {};
  }
}

/// Whether the argument would otherwise never leave its default. Inference tries a bool both ways.
bool stays_at_default(Operator op, std::size_t position, const std::vector<Domain>& hinted) {
  const bp_parameter& parameter = *op.parameters()[position];
  const auto is_in_example = [&](const Domain& domain) { return domain.example && domain.example->args[position]; };
  return !detail::is_tensor_kind(parameter.kind) && parameter.kind != BP_KIND_BOOL &&
         std::ranges::none_of(hinted, is_in_example) && parameter.default_value.kind != BP_KIND_DEFAULT &&
         std::ranges::all_of(hinted, [&](const Domain& domain) {
           return !domain.skip.empty() || domain.args[position].settings.empty();
         });
}

/// Whether the forward is finite for some draw, and never random, as a dropout becomes once its rate is not 0.
bool can_be_checked(Operator op, const Domain& domain, DType dtype) {
  constexpr int draws = 12;
  constexpr int enough_accepted = 3;
  Generator random(1);
  int accepted = 0;
  for (int draw = 0; draw < draws && accepted < enough_accepted; ++draw) {
    try {
      const CaseSpec spec{.domain = &domain, .dtype = dtype, .variant = static_cast<std::size_t>(draw)};
      const Problem problem = problem_of(draw_case(op, spec, accepted > 0 ? 0 : draw, random).call);
      Probe probe(problem);
      if (probe.skip_reason()) continue;
      ++accepted;
      probe.require_repeatable();
    } catch (const Error& error) {
      // This draw cannot be built, so the next is tried.
      if (aborts_check(error)) throw;
    } catch (const NotRepeatable&) {
      return false;
    } catch (const Fault&) {
      // The search will meet this fault again, and report it.
      return true;
    }
  }
  return accepted > 0;
}

std::vector<Setting> accepted_guesses(Operator op, Domain domain, std::size_t position, DType dtype) {
  std::vector<Setting> accepted;
  std::set<std::string> seen;
  for (const Value& value : values_near_default(*op.parameters()[position])) {
    if (accepted.size() == max_guesses) break;
    domain.args[position].settings = {{value}};
    if (seen.insert(setting_text(value)).second && can_be_checked(op, domain, dtype)) accepted.push_back({value});
  }
  return accepted;
}

}  // namespace

Guesses guess_settings(Operator op, const std::vector<Domain>& hinted, const std::vector<Domain>& domains,
                       DType dtype) {
  Guesses guesses;
  std::vector<std::vector<std::string>> tried(op.parameters().size());
  for (const Domain& domain : domains) {
    if (domain.example) continue;
    Domain together = domain;
    int varied = 0;
    for (std::size_t i = 0; i < tried.size(); ++i) {
      if (!stays_at_default(op, i, hinted)) continue;
      const std::vector<Setting> settings = accepted_guesses(op, domain, i, dtype);
      if (settings.empty()) continue;
      together.args[i].settings = guesses.domains.emplace_back(domain).args[i].settings = settings;
      ++varied;
      for (const Setting& setting : settings) {
        const std::string text = setting_text(setting.value);
        if (std::ranges::count(tried[i], text) == 0) tried[i].push_back(text);
      }
    }
    // One argument may matter only once another has left its default.
    if (varied > 1 && can_be_checked(op, together, dtype)) guesses.domains.push_back(together);
  }

  std::string others;
  std::string unvaried;
  const bool has_free_domain = std::ranges::any_of(domains, [](const Domain& each) { return !each.example; });
  for (std::size_t i = 0; i < tried.size() && has_free_domain; ++i) {
    const char* name = op.parameters()[i]->name;
    for (std::size_t k = 0; k < tried[i].size(); ++k)
      others += (k > 0 ? " and " : message(others.empty() ? "" : ", ", name, " = ")) + tried[i][k];
    if (tried[i].empty() && stays_at_default(op, i, hinted)) unvaried += message(unvaried.empty() ? "" : ", ", name);
  }
  if (!others.empty()) guesses.notes.push_back(message("Also tried ", others, '.'));
  if (!unvaried.empty())
    guesses.notes.push_back(message("Only the default was tried for ", unvaried, ": list other values in a hint."));
  return guesses;
}

std::optional<std::string> note_on_guesses(const Call& call, const std::vector<Domain>& hinted) {
  std::string values;
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    if (call.args[i] && stays_at_default(call.op, i, hinted))
      values += message(values.empty() ? "" : ", ", call.op.parameters()[i]->name, " = ", setting_text(*call.args[i]));
  }
  if (values.empty()) return std::nullopt;
  return message(
      "No hint gives ", values,
      ". If that is outside the operator's domain, have the forward refuse it, or list the values in a hint.");
}

}  // namespace backplane::gradcheck
