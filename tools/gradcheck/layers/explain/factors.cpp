// Patterns in which the backward is the true Jacobian times something.
#include <cfloat>
#include <map>
#include <set>

#include "explain/blocks.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// One entry fits any factor, and two may by chance.
constexpr int64_t min_entries_for_factor = 3;

/// Drops the digits of a factor that are below its error, unless that leaves 1.
double shortest_within(double factor, double relative_error) {
  for (int decimals = 0; decimals < DBL_DIG; ++decimals) {
    const double unit = std::pow(10.0, -decimals);
    const double shorter = std::round(factor / unit) * unit;
    if (shorter != 1 && std::abs(shorter - factor) <= std::abs(factor) * relative_error) return shorter;
  }
  return factor;
}

/// The constant ratio of the backward to the numeric Jacobian, if there is one and enough entries show it.
std::optional<double> common_factor(const Blocks& blocks) {
  const Comparison* most_accurate = nullptr;
  const auto relative_tolerance = [](const Comparison& entry) {
    return entry.tolerance / std::abs(entry.estimate.value);
  };
  const int64_t nonzero_entries = count_entries(blocks, [&](const Comparison& entry) {
    if (is_nonzero(entry) &&
        (most_accurate == nullptr || relative_tolerance(entry) < relative_tolerance(*most_accurate)))
      most_accurate = &entry;
    return is_nonzero(entry);
  });
  if (nonzero_entries < min_entries_for_factor) return std::nullopt;
  const double factor = most_accurate->backward / most_accurate->estimate.value;
  const bool holds = everywhere(blocks, [&](const Block& block, std::size_t i, std::size_t j) {
    const Comparison& entry = block.at(i, j);
    return matches(entry.backward, entry, factor);
  });
  if (!holds || !is_wrong(*most_accurate)) return std::nullopt;
  if (std::abs(factor + 1) <= match_tolerances * relative_tolerance(*most_accurate)) return -1;
  return shortest_within(factor,
                         match_tolerances * std::abs(most_accurate->estimate.error / most_accurate->estimate.value));
}

std::string factor_text(double factor) { return number_text(factor, std::min(digits_to_differ(factor, 1), 8)); }

std::string shapes_text(const JacobianPair& pair) {
  std::string text;
  for (const Segment& each : pair.inputs) text += message(text.empty() ? "" : " and ", each.name, " is ", each.shape);
  return text;
}

/// A number that the shapes of a case give, such as the size of a batch.
struct Count {
  std::string text;
  /// 0 if the case has no such dim.
  std::function<double(const JacobianPair&)> of;
};

std::vector<Count> counts_in(const JacobianPair& model) {
  std::vector<Count> counts;
  for (const auto segments : {&JacobianPair::inputs, &JacobianPair::outputs}) {
    for (const Segment& segment : model.*segments) {
      const auto shape_in = [segments, name = segment.name](const JacobianPair& pair) {
        const auto found = std::ranges::find(pair.*segments, name, &Segment::name);
        return found != (pair.*segments).end() ? found->shape : Shape{0};
      };
      for (const int64_t dim : {0, -1, 1, -2}) {
        counts.push_back({message("the size of dim ", dim, " of ", segment.name), [=](const JacobianPair& pair) {
                            const Shape shape = shape_in(pair);
                            const int64_t at = dim < 0 ? dim + shape.rank() : dim;
                            return at >= 0 && at < shape.rank() ? static_cast<double>(shape[at]) : 1;
                          }});
      }
      counts.push_back({"the number of elements of " + segment.name,
                        [=](const JacobianPair& pair) { return static_cast<double>(Dims(shape_in(pair)).product()); }});
    }
  }
  return counts;
}

/// Such as "1/n, where n is the size of dim 0 of x".
std::optional<std::string> factor_formula(const Blocks& all) {
  using Formula = std::pair<const char*, double (*)(double)>;
  static constexpr std::array<Formula, 4> formulas{{{"1/n", [](double n) { return 1 / n; }},
                                                    {"n", [](double n) { return n; }},
                                                    {"n/(n - 1)", [](double n) { return n / (n - 1); }},
                                                    {"(n - 1)/n", [](double n) { return (n - 1) / n; }}}};
  for (const Count& count : counts_in(*all.front().pair)) {
    for (const Formula& formula : formulas) {
      std::set<double> seen;
      const bool holds = std::ranges::all_of(all, [&](const Block& block) {
        const double factor = formula.second(count.of(*block.pair));
        if (!std::isfinite(factor)) return true;
        if (count_entries({block}, is_nonzero) > 0) seen.insert(factor);
        return block.all(
            [&](std::size_t i, std::size_t j) { return matches(block.at(i, j).backward, block.at(i, j), factor); });
      });
      if (holds && seen.size() > 1) return message(formula.first, " times the true one, where n is ", count.text);
    }
  }
  return std::nullopt;
}

std::optional<Pattern> factor_by_shape_pattern(const Blocks& all, const Blocks& wrong, const std::string& what) {
  if (const std::optional<std::string> formula = factor_formula(all))
    return Pattern{PatternKind::factor_by_shape, message("The ", what, " is ", *formula, '.')};
  std::map<std::string, Blocks> by_shape;
  for (const Block& block : wrong) by_shape[shapes_text(*block.pair)].push_back(block);
  std::map<std::string, std::string> examples;
  for (const auto& [shapes, blocks] : by_shape) {
    if (count_entries(blocks, is_nonzero) < min_entries_for_factor) continue;
    const std::optional<double> factor = common_factor(blocks);
    if (!factor || *factor == 0) return std::nullopt;
    examples.try_emplace(number_text(*factor, 4), shapes);
  }
  if (examples.size() < 2) return std::nullopt;
  return Pattern{
      PatternKind::factor_by_shape,
      message("The ", what, " is off by a factor that depends on the shapes: ", examples.begin()->first, " when ",
              examples.begin()->second, "; ", examples.rbegin()->first, " when ", examples.rbegin()->second, '.')};
}

}  // namespace

std::optional<Pattern> factor_pattern(const Blocks& all, const Blocks& wrong, const std::string& what) {
  const std::optional<double> factor = common_factor(all);
  if (!factor) return factor_by_shape_pattern(all, wrong, what);
  if (*factor == 0)
    return Pattern{PatternKind::missing, message("The ", what, " is missing: it comes out as 0 throughout.")};
  if (*factor == -1) return Pattern{PatternKind::sign, message("The ", what, " has the wrong sign.")};
  return Pattern{
      PatternKind::factor,
      message("The ", what, " is off by a constant factor: it is ", factor_text(*factor), " times the true one."),
      factor};
}

std::optional<Pattern> partial_sign_pattern(const Blocks& all, const Blocks& wrong, const std::string& what) {
  const auto is_not_negated = [](const Comparison& entry) {
    return is_wrong(entry) && !matches(entry.backward, entry, -1);
  };
  const auto is_clearly_wrong = [](const Comparison& entry) { return is_wrong(entry) && is_nonzero(entry); };
  if (count_entries(wrong, is_not_negated) > 0 || count_entries(wrong, is_clearly_wrong) == 0) return std::nullopt;
  // If the same entry of the same shapes is sometimes right, the sign follows the values and not the position.
  const bool follows_values = std::ranges::any_of(wrong, [&](const Block& block) {
    return std::ranges::any_of(all, [&](const Block& other) {
      return shapes_text(*other.pair) == shapes_text(*block.pair) && other.rows() == block.rows() &&
             !block.all([&](std::size_t i, std::size_t j) {
               return !is_wrong(block.at(i, j)) || other.at(i, j).outcome != Outcome::resolved;
             });
    });
  });
  if (follows_values)
    return Pattern{PatternKind::region_sign,
                   message("The ", what, " has the wrong sign for some values, and is right for the others.")};
  return Pattern{PatternKind::sign,
                 message("The ", what, " has the right magnitude, but the wrong sign wherever it is wrong.")};
}

}  // namespace backplane::gradcheck
