#include "explain/patterns.hpp"

#include <algorithm>

#include "point/check_point.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// A slope is clearly not 0 if it is this many tolerances away from it.
constexpr double min_nonzero_in_tolerances = 10;
/// A pattern is tested with values that carry errors of their own, such as a measured factor.
constexpr double match_tolerances = 2;
/// One entry fits any factor, and two may by chance.
constexpr int64_t min_entries_for_factor = 3;
/// A backward is called close if no error exceeds this fraction of the largest slope.
constexpr double max_approximation_error = 0.05;

/// One input's columns of a pair of Jacobians.
struct Block {
  const JacobianPair* pair;
  const Segment* input;

  std::size_t rows() const { return pair->jacobians.outputs.size(); }
  std::size_t columns() const { return input->count; }
  const Comparison& at(std::size_t i, std::size_t j) const { return pair->jacobians.at(i, input->offset + j); }

  template <class Test>
  bool all(Test test) const {
    for (std::size_t i = 0; i < rows(); ++i) {
      for (std::size_t j = 0; j < columns(); ++j) {
        if (!test(i, j)) return false;
      }
    }
    return true;
  }
};

using Blocks = std::vector<Block>;

bool is_wrong(const Comparison& entry) { return entry.outcome == Outcome::suspect; }
bool is_known(const Comparison& entry) { return entry.outcome != Outcome::unjudged && entry.outcome != Outcome::kink; }
bool is_nonzero(const Comparison& entry) {
  return is_known(entry) && std::abs(entry.estimate.value) > min_nonzero_in_tolerances * entry.tolerance;
}

/// Whether a value of the backward is `factor` times the true value of `truth`, or that is not known.
bool matches(double backward, const Comparison& truth, double factor = 1) {
  return !is_known(truth) || std::abs(backward - factor * truth.estimate.value) <=
                                 match_tolerances * std::max(std::abs(factor), 1.0) * truth.tolerance;
}

template <class Test>
bool everywhere(const Blocks& blocks, Test test) {
  return std::ranges::all_of(blocks, [&](const Block& block) {
    return block.all([&](std::size_t i, std::size_t j) { return test(block, i, j); });
  });
}

template <class Test>
int64_t count_entries(const Blocks& blocks, Test test) {
  int64_t count = 0;
  everywhere(blocks, [&](const Block& block, std::size_t i, std::size_t j) {
    count += test(block.at(i, j)) ? 1 : 0;
    return true;
  });
  return count;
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
  return std::abs(factor + 1) <= match_tolerances * relative_tolerance(*most_accurate) ? -1 : factor;
}

std::string factor_text(double factor) { return number_text(factor, std::min(digits_to_differ(factor, 1), 8)); }

std::optional<Pattern> factor_pattern(const Blocks& all, const Blocks& wrong, const std::string& name) {
  if (const std::optional<double> factor = common_factor(all)) {
    if (*factor == 0)
      return Pattern{PatternKind::missing,
                     message("The gradient of ", name, " is missing: the backward gives 0 throughout.")};
    if (*factor == -1) return Pattern{PatternKind::sign, message("The gradient of ", name, " has the wrong sign.")};
    return Pattern{PatternKind::factor, message("The gradient of ", name, " is off by a constant factor: it is ",
                                                factor_text(*factor), " times the true one.")};
  }
  // A factor such as n / (n - 1) is constant only among cases of the same shapes.
  std::map<std::string, Blocks> by_shape;
  for (const Block& block : wrong) {
    std::string shapes;
    for (const Segment& each : block.pair->inputs) shapes += message(each.shape);
    by_shape[shapes].push_back(block);
  }
  std::vector<std::string> examples;
  for (const auto& [shapes, blocks] : by_shape) {
    if (count_entries(blocks, is_nonzero) < min_entries_for_factor) continue;
    const std::optional<double> factor = common_factor(blocks);
    if (!factor || *factor == 0) return std::nullopt;
    examples.push_back(message(number_text(*factor, 4), " for ", blocks[0].input->shape));
  }
  if (examples.size() < 2) return std::nullopt;
  return Pattern{PatternKind::factor_by_shape,
                 message("The gradient of ", name, " is off by a factor that depends on the shape: ", examples.front(),
                         ", ", examples.back(), '.')};
}

std::optional<Pattern> swapped_pattern(const Blocks& wrong, const std::string& name) {
  for (const Segment& candidate : wrong[0].pair->inputs) {
    if (candidate.name == name) continue;
    const bool holds = everywhere(wrong, [&](const Block& block, std::size_t i, std::size_t j) {
      const Block other{block.pair, block.pair->input(candidate.name)};
      return other.input != nullptr && other.columns() == block.columns() &&
             matches(block.at(i, j).backward, other.at(i, j)) && matches(other.at(i, j).backward, block.at(i, j));
    });
    if (holds)
      return Pattern{PatternKind::swapped,
                     message("The gradients of ", name, " and ", candidate.name, " are swapped.")};
  }
  return std::nullopt;
}

std::optional<Pattern> diagonal_pattern(const Blocks& wrong) {
  const bool holds = everywhere(wrong, [](const Block& block, std::size_t i, std::size_t j) {
    return block.rows() == block.columns() && (i == j ? !is_wrong(block.at(i, j)) : block.at(i, j).backward == 0);
  });
  if (!holds || count_entries(wrong, [](const Comparison& entry) { return entry.outcome == Outcome::resolved; }) < 2)
    return std::nullopt;
  return Pattern{PatternKind::diagonal,
                 "Only the Jacobian's diagonal is right: the terms between different elements are missing."};
}

std::optional<Pattern> transposed_gradient_pattern(const Blocks& wrong, const std::string& name) {
  const bool gradient = everywhere(wrong, [](const Block& block, std::size_t i, std::size_t j) {
    const Shape& shape = block.input->shape;
    if (shape.rank() < 2) return false;
    const auto width = static_cast<std::size_t>(shape.back());
    const auto height = static_cast<std::size_t>(shape[shape.rank() - 2]);
    const std::size_t within = j % (width * height);
    return matches(block.at(i, j - within + within % width * height + within / width).backward, block.at(i, j));
  });
  if (gradient) return Pattern{PatternKind::transposed, message("The gradient of ", name, " is transposed.")};
  return std::nullopt;
}

std::optional<Pattern> transposed_jacobian_pattern(const Blocks& wrong) {
  const bool jacobian = everywhere(wrong, [](const Block& block, std::size_t i, std::size_t j) {
    return block.rows() == block.columns() && matches(block.at(j, i).backward, block.at(i, j));
  });
  if (jacobian)
    return Pattern{
        PatternKind::transposed,
        "The Jacobian is transposed: the backward applies the forward's own map where its transpose is due."};
  return std::nullopt;
}

std::optional<Pattern> first_upstream_pattern(const Blocks& wrong) {
  const bool holds = everywhere(wrong, [](const Block& block, std::size_t i, std::size_t j) {
    if (i > 0) return block.at(i, j).backward == 0;
    double sum = 0;
    double tolerance = 0;
    for (std::size_t row = 0; row < block.rows(); ++row) {
      sum += block.at(row, j).estimate.value;
      tolerance += block.at(row, j).tolerance;
    }
    return block.rows() > 1 && std::abs(block.at(0, j).backward - sum) <= match_tolerances * tolerance;
  });
  if (!holds) return std::nullopt;
  return Pattern{PatternKind::first_upstream,
                 "Only the first element of the upstream gradient is read, and it is used for every output."};
}

/// Whether a row or a column has the right values in some order.
bool is_shuffled(std::vector<const Comparison*> line) {
  Vector backward;
  for (const Comparison* entry : line) {
    if (!is_known(*entry) || !std::isfinite(entry->backward)) return true;
    backward.push_back(entry->backward);
  }
  std::ranges::sort(backward);
  std::ranges::sort(line, {}, [](const Comparison* entry) { return entry->estimate.value; });
  return std::ranges::equal(backward, line,
                            [](double value, const Comparison* truth) { return matches(value, *truth); });
}

std::optional<Pattern> misplaced_pattern(const Blocks& wrong, const std::string& name) {
  const auto shuffled_along = [&](bool columns) {
    return everywhere(wrong, [&](const Block& block, std::size_t i, std::size_t j) {
      if ((columns ? i : j) > 0) return true;
      std::vector<const Comparison*> line;
      line.resize(columns ? block.rows() : block.columns());
      for (std::size_t k = 0; k < line.size(); ++k) line[k] = columns ? &block.at(k, j) : &block.at(i, k);
      return is_shuffled(line);
    });
  };
  if (shuffled_along(true)) {
    return Pattern{PatternKind::misplaced,
                   message("The slopes are right, but elements of ", name,
                           " take the upstream gradient of the wrong outputs: an index or an axis is mixed up.")};
  }
  if (std::optional<Pattern> transposed = transposed_gradient_pattern(wrong, name)) return transposed;
  if (!shuffled_along(false)) return std::nullopt;
  return Pattern{PatternKind::misplaced, message("The values are right, but they go to the wrong elements of ", name,
                                                 ": an index or an axis is mixed up.")};
}

std::optional<Pattern> dropped_pattern(const Blocks& wrong, const std::string& name) {
  const auto wrong_entries_are = [&](auto test) {
    return count_entries(wrong, [&](const Comparison& entry) { return is_wrong(entry) && !test(entry); }) == 0;
  };
  if (wrong_entries_are(
          [](const Comparison& entry) { return std::isfinite(entry.backward) && entry.estimate.value == 0; })) {
    return Pattern{PatternKind::spurious,
                   message("Gradient flows to elements of ", name, " that the output does not depend on there.")};
  }
  if (!wrong_entries_are([](const Comparison& entry) { return entry.backward == 0; })) return std::nullopt;
  // In every column that lacks a term, the one term left is the last.
  const bool overwritten = everywhere(wrong, [](const Block& block, std::size_t i, std::size_t j) {
    if (!is_wrong(block.at(i, j))) return true;
    std::vector<std::size_t> kept;
    for (std::size_t row = 0; row < block.rows(); ++row) {
      if (block.at(row, j).backward != 0) kept.push_back(row);
    }
    return kept.size() == 1 && kept[0] > i;
  });
  if (overwritten)
    return Pattern{PatternKind::overwritten,
                   message("Where an element of ", name,
                           " feeds several outputs, only the last term is kept: the gradient is "
                           "overwritten where it should be added to.")};
  return Pattern{PatternKind::terms_missing,
                 message("Some terms of the gradient of ", name, " are left out, and the rest are right.")};
}

std::optional<Pattern> approximate_pattern(const Blocks& wrong) {
  double largest = 0;
  double error = 0;
  count_entries(wrong, [&](const Comparison& entry) {
    if (is_known(entry)) largest = std::max(largest, std::abs(entry.estimate.value));
    if (is_wrong(entry))
      error = std::isfinite(entry.backward) ? std::max(error, std::abs(entry.discrepancy())) : infinity;
    return false;
  });
  const double worst = error / largest;
  if (!(worst <= max_approximation_error)) return std::nullopt;
  return Pattern{
      PatternKind::approximate,
      message("The backward is close, but off by up to ", number_text(worst, 1),
              " of the largest slope: it differentiates a slightly different formula, or drops a small term.")};
}

}  // namespace

std::optional<JacobianPair> JacobianPair::of(const Problem& problem) {
  try {
    Probe probe(problem);
    if (probe.skip_reason() || !is_small(probe)) return std::nullopt;
    return JacobianPair{probe.inputs(), probe.outputs(), probe.point(),
                        compare_jacobians(probe, indices(0, probe.value().size()), indices(0, probe.point().size()))};
  } catch (const Fault&) {
    return std::nullopt;
  }
}

const Segment* JacobianPair::input(const std::string& name) const {
  const auto found = std::ranges::find(inputs, name, &Segment::name);
  return found != inputs.end() ? &*found : nullptr;
}

bool JacobianPair::is_wrong_in(const std::string& name) const {
  return input(name) != nullptr && count_entries({{this, input(name)}}, is_wrong) > 0;
}

std::optional<Pattern> jacobian_pattern(const std::vector<JacobianPair>& pairs, const std::string& input) {
  Blocks all;
  Blocks wrong;
  for (const JacobianPair& pair : pairs) {
    if (pair.input(input) != nullptr) all.push_back({&pair, pair.input(input)});
    if (pair.is_wrong_in(input)) wrong.push_back(all.back());
  }
  if (wrong.empty()) return std::nullopt;
  // From the most particular to the most general.
  std::optional<Pattern> pattern = swapped_pattern(wrong, input);
  if (!pattern) pattern = factor_pattern(all, wrong, input);
  if (!pattern) pattern = first_upstream_pattern(wrong);
  if (!pattern) pattern = diagonal_pattern(wrong);
  if (!pattern) pattern = transposed_jacobian_pattern(wrong);
  if (!pattern) pattern = misplaced_pattern(wrong, input);
  if (!pattern) pattern = dropped_pattern(wrong, input);
  if (!pattern) pattern = approximate_pattern(wrong);
  return pattern;
}

}  // namespace backplane::gradcheck
