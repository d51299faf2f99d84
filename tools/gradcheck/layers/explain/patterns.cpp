#include "explain/patterns.hpp"

#include "explain/blocks.hpp"
#include "point/check_point.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// A backward is called close if no error exceeds this fraction of the largest slope.
constexpr double max_approximation_error = 0.05;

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
    if (!is_known(*entry)) return true;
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

std::optional<Pattern> dropped_pattern(const Blocks& wrong, const std::string& name, int order) {
  const auto wrong_entries_are = [&](auto test) {
    return count_entries(wrong, [&](const Comparison& entry) { return is_wrong(entry) && !test(entry); }) == 0;
  };
  if (order == 1 && wrong_entries_are([](const Comparison& entry) { return entry.estimate.value == 0; })) {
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
  if (overwritten && order == 1)
    return Pattern{PatternKind::overwritten,
                   message("Where an element of ", name,
                           " feeds several outputs, only the last term is kept: the gradient is "
                           "overwritten where it should be added to.")};
  return Pattern{PatternKind::terms_missing,
                 message("Some terms of the ", derivative_name(name, order), " are left out, and the rest are right.")};
}

std::optional<Pattern> approximate_pattern(const Blocks& wrong, const Fault& shown) {
  double largest = 0;
  double error = 0;
  count_entries(wrong, [&](const Comparison& entry) {
    if (is_known(entry)) largest = std::max(largest, std::abs(entry.estimate.value));
    if (is_wrong(entry))
      error = std::isfinite(entry.backward) ? std::max(error, std::abs(entry.discrepancy())) : infinity;
    return false;
  });
  // The case that the report shows must bear the claim out too.
  const double shown_error = std::abs(shown.entry->backward / shown.entry->numeric - 1);
  const double worst = error / largest;
  if (!(worst <= max_approximation_error) || !shown.is_slight) return std::nullopt;
  return Pattern{PatternKind::approximate, message("The backward is close: it is off by ", number_text(shown_error, 1),
                                                   " of the slope here, and by up to ", number_text(worst, 1),
                                                   " of the largest slope in all the cases tried.")};
}

}  // namespace

std::optional<JacobianPair> JacobianPair::of(const Problem& problem) {
  try {
    Probe probe(problem);
    if (probe.skip_reason() || !is_small(probe)) return std::nullopt;
    return JacobianPair{probe.inputs(), probe.outputs(), probe.point(),
                        compare_jacobians(probe, indices(0, probe.value().size()), indices(0, probe.point().size()),
                                          Depth::provisional)};
  } catch (const Fault&) {
    return std::nullopt;
  } catch (const NotRepeatable&) {
    return std::nullopt;
  } catch (const FirstOrderOnly&) {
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

double JacobianPair::relative_error_in(const std::string& name) const {
  double largest = 0;
  double error = 0;
  count_entries({{this, input(name)}}, [&](const Comparison& entry) {
    if (is_known(entry)) largest = std::max(largest, std::abs(entry.estimate.value));
    if (is_wrong(entry)) error = std::max(error, std::abs(entry.discrepancy()));
    return false;
  });
  return error / largest;
}

std::string derivative_name(const std::string& input, int order) {
  return (order == 1 ? "gradient of " : "second derivative by ") + input;
}

std::optional<Pattern> uniform_pattern(const std::vector<JacobianPair>& pairs, const std::string& input,
                                       const Fault& shown) {
  const std::optional<Pattern> pattern = jacobian_pattern(pairs, input, shown);
  if (!pattern) return std::nullopt;
  const auto is_right_and_not_zero = [](const Comparison& entry) {
    return entry.outcome == Outcome::resolved && is_nonzero(entry);
  };
  const bool is_partly_right = std::ranges::any_of(pairs, [&](const JacobianPair& pair) {
    return pair.input(input) != nullptr && count_entries({{&pair, pair.input(input)}}, is_right_and_not_zero) > 0;
  });
  using enum PatternKind;
  const bool is_uniform = pattern->kind == factor || pattern->kind == missing || pattern->kind == swapped ||
                          (pattern->kind == sign && !is_partly_right);
  return is_uniform ? pattern : std::nullopt;
}

std::optional<Pattern> jacobian_pattern(const std::vector<JacobianPair>& pairs, const std::string& input,
                                        const Fault& shown) {
  Blocks all;
  Blocks wrong;
  for (const JacobianPair& pair : pairs) {
    if (pair.input(input) != nullptr) all.push_back({&pair, pair.input(input)});
    if (pair.is_wrong_in(input)) wrong.push_back(all.back());
  }
  const auto is_not_finite = [](const Comparison& entry) { return !std::isfinite(entry.backward); };
  if (wrong.empty() || shown.kind == FaultKind::not_finite ||
      count_entries(wrong, [&](const Comparison& entry) { return is_wrong(entry) && is_not_finite(entry); }) > 0)
    return std::nullopt;
  // An error of a few tolerances would fit any rearrangement, since those are tested to a few tolerances too.
  const bool is_rearrangeable =
      shown.order == 1 && count_entries(wrong, [](const Comparison& entry) {
                            return is_wrong(entry) && entry.is_gross() &&
                                   std::abs(entry.discrepancy()) > min_nonzero_in_tolerances * entry.tolerance;
                          }) > 0;
  const std::string what = derivative_name(input, shown.order);
  // From the most particular to the most general.
  std::optional<Pattern> pattern = is_rearrangeable ? swapped_pattern(wrong, input) : std::nullopt;
  if (!pattern) pattern = factor_pattern(all, wrong, what);
  if (!pattern && is_rearrangeable) pattern = first_upstream_pattern(wrong);
  if (!pattern && is_rearrangeable) pattern = diagonal_pattern(wrong);
  if (!pattern && is_rearrangeable) pattern = transposed_jacobian_pattern(wrong);
  if (!pattern) pattern = partial_sign_pattern(all, wrong, what);
  if (!pattern && is_rearrangeable) pattern = misplaced_pattern(wrong, input);
  if (!pattern) pattern = dropped_pattern(wrong, input, shown.order);
  if (!pattern) pattern = approximate_pattern(wrong, shown);
  return pattern;
}

}  // namespace backplane::gradcheck
