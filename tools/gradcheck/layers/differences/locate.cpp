#include "differences/locate.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

/// Beyond this many elements, the calls dominate the run's time, and half of the directions are left out.
constexpr std::size_t max_elements_for_all_directions = 20000;
/// A half that is off by this many tolerances surely holds a fault, so the other half need not be tried.
constexpr double decisive_disagreement = 10;
/// A sum of errors with random signs rarely exceeds twice their Euclidean norm.
constexpr double random_sum_factor = 2;

bool is_costly(const Probe& probe) {
  return std::max(probe.point().size(), probe.value().size()) > max_elements_for_all_directions;
}

template <class Measure>
std::size_t largest_in(std::size_t begin, std::size_t end, Measure measure) {
  std::size_t best = begin;
  for (std::size_t i = begin; i < end; ++i) {
    if (std::abs(measure(i)) > std::abs(measure(best)) || std::isnan(measure(best))) best = i;
  }
  return best;
}

/// Narrows [begin, end) to one index, by following the half that is more wrong. `wrong` gives the disagreement over a
/// range, in units of its tolerance. None if the whole range agrees.
template <class Wrong>
std::optional<std::size_t> bisect(std::size_t begin, std::size_t end, Wrong wrong) {
  if (!(wrong(begin, end) > 1)) return std::nullopt;
  while (end - begin > 1) {
    const std::size_t middle = begin + (end - begin) / 2;
    const double first = wrong(begin, middle);
    const bool take_first = first > decisive_disagreement || first > wrong(middle, end);
    (take_first ? end : begin) = middle;
  }
  return begin;
}

class DirectionalScreen {
 public:
  DirectionalScreen(Probe& probe, Generator& random)
      : probe_(probe),
        upstream_(random_upstream(probe, random)),
        gradient_(record_at_point(probe).gradient(upstream_)) {}

  const Vector& gradient() const { return gradient_; }

  std::optional<Position> along(const Vector& direction, const Segment& input) {
    Ladder ladder(probe_, probe_.point(), probe_.value(), direction);
    unjudged_ = ladder.has_room() ? 0 : std::ssize(upstream_);
    if (!ladder.has_room() || agrees_quickly(ladder, direction)) return std::nullopt;
    const std::optional<std::size_t> output = find_output(ladder, direction);
    if (!output) return std::nullopt;
    const std::optional<std::size_t> coordinate = find_coordinate(*output, direction, input);
    if (!coordinate) return std::nullopt;
    return Position{*output, *coordinate};
  }

  /// Of the latest direction.
  int64_t unjudged_outputs() const { return unjudged_; }

  std::optional<Position> not_finite_entry(const Segment& input) {
    for (std::size_t j = input.offset; j < input.end(); ++j) {
      if (!std::isfinite(gradient_[j])) return strongest_entry(j);
    }
    return std::nullopt;
  }

  /// The output that a coordinate moves most.
  Position strongest_entry(std::size_t coordinate) {
    Ladder ladder(probe_, probe_.point(), probe_.value(), coordinate);
    if (!ladder.has_room()) return {0, coordinate};
    const Rung& rung = ladder.likely_rung(Scale::coarse);
    return {largest_in(0, upstream_.size(), [&](std::size_t i) { return rung.slope(i); }), coordinate};
  }

 private:
  bool agrees_quickly(Ladder& ladder, const Vector& direction) const {
    const double backward = dot(gradient_, direction);
    const auto agrees = [&](const Rung& wide, const Rung& narrow) {
      // Richardson's weight for two rungs; one rung alone needs none.
      const double weight = &wide == &narrow ? 0 : 1 / (std::pow(wide.step / narrow.step, 2) - 1);
      Vector terms(upstream_.size());
      double numeric = 0;
      for (std::size_t i = 0; i < terms.size(); ++i) {
        terms[i] = upstream_[i] * (narrow.slope(i) + weight * (narrow.slope(i) - wide.slope(i)));
        numeric += terms[i];
      }
      return std::abs(numeric - backward) <= probe_.precision().rtol * norm(terms);
    };
    return std::ranges::any_of(both_scales, [&](Scale scale) {
      const Rung& rung = ladder.likely_rung(scale);
      return agrees(rung, rung) || agrees(rung, ladder.below_likely_rung(scale));
    });
  }

  double tolerance_of(const Estimate& estimate) const {
    return safety_factor * estimate.error + probe_.precision().rtol * std::abs(estimate.value);
  }

  /// The rounding of a gradient's product with a direction.
  double rounding_of(const Vector& gradient, const Vector& direction) const {
    Vector terms(direction.size());
    std::ranges::transform(gradient, direction, terms.begin(), std::multiplies<>());
    return backward_rounding(probe_.precision(), norm(terms), 0);
  }

  /// Bisects over the outputs. Each is weighted by how accurately its slope is known, so that a noisy one does not hide
  /// the others.
  std::optional<std::size_t> find_output(Ladder& ladder, const Vector& direction) {
    const std::size_t count = upstream_.size();
    Vector slopes(count);
    Vector tolerances(count, infinity);
    for (std::size_t i = 0; i < count; ++i) {
      const Estimate estimate = ladder.estimates(i, Noise::measured).front();
      if (estimate.kink || !(estimate.relative_error <= max_usable_error)) continue;
      slopes[i] = estimate.value;
      tolerances[i] = tolerance_of(estimate);
    }
    unjudged_ = std::ranges::count(tolerances, infinity);
    Vector sorted = tolerances;
    std::ranges::nth_element(sorted, sorted.begin() + static_cast<std::ptrdiff_t>(count / 2));
    const double usual = std::min(sorted[count / 2], largest_of(tolerances));
    const Tape tape = record_at_point(probe_);
    return bisect(0, count, [&](std::size_t begin, std::size_t end) {
      Vector weights(count);
      Vector errors(count);
      for (std::size_t i = begin; i < end; ++i) {
        if (tolerances[i] == infinity) continue;
        weights[i] = rounded(upstream_[i] * std::min(usual / tolerances[i], 1.0), float32);
        errors[i] = weights[i] * tolerances[i];
      }
      if (largest_of(weights) == 0) return 0.0;
      const Vector gradient = tape.gradient(weights);
      return std::abs(dot(gradient, direction) - dot(weights, slopes)) /
             (random_sum_factor * norm(errors) + rounding_of(gradient, direction));
    });
  }

  std::optional<std::size_t> find_coordinate(std::size_t output, const Vector& direction, const Segment& input) {
    const Vector row = record_at_point(probe_).row(output);
    return bisect(input.offset, input.end(), [&](std::size_t begin, std::size_t end) {
      Vector part(direction.size());
      for (std::size_t j = begin; j < end; ++j) part[j] = direction[j];
      Ladder ladder(probe_, probe_.point(), probe_.value(), part);
      if (!ladder.has_room()) return 0.0;
      const double backward = dot(row, part);
      if (std::abs(ladder.likely_rung(Scale::coarse).slope(output) - backward) <=
          probe_.precision().rtol * std::abs(backward))
        return 0.0;
      const Estimate estimate = ladder.estimates(output, Noise::measured).front();
      const double disagreement =
          std::abs(backward - estimate.value) / (tolerance_of(estimate) + rounding_of(row, part));
      return std::isnan(disagreement) ? 0 : disagreement;
    });
  }

  Probe& probe_;
  Vector upstream_;
  Vector gradient_;
  int64_t unjudged_ = 0;
};

}  // namespace

Vector random_upstream(const Probe& probe, Generator& random) {
  Vector upstream(probe.value().size());
  for (double& each : upstream) each = rounded(random_sign(random) * between(random, 0.5, 1.5), float32);
  return upstream;
}

std::optional<Position> find_not_finite(Probe& probe, const Segment& input, Generator& random) {
  return DirectionalScreen(probe, random).not_finite_entry(input);
}

Screening screen_input(Probe& probe, const Segment& input, Generator& random) {
  DirectionalScreen screen(probe, random);
  if (const std::optional<Position> found = screen.not_finite_entry(input)) return {{*found}};
  const Vector& gradient = screen.gradient();
  const Vector& x = probe.point();
  Screening result;
  const auto along = [&](std::size_t begin, std::size_t end, Scale scale) {
    if (result.positions.size() == 2) return;
    if (const auto found = screen.along(random_direction(probe, x, begin, end, random, scale), input))
      result.positions.push_back(*found);
  };

  along(input.offset, input.end(), Scale::coarse);
  result.unjudged_outputs = screen.unjudged_outputs();
  // Errors may cancel along one direction by chance, so there is a second. With very many terms that is unlikely.
  // It follows each value's own scale if the first has crossed a pole, or if one slope outweighs all the others.
  const auto is_tiny = [](double value) {
    return value != 0 && std::abs(value) * max_ratio_in_one_unit * max_ratio_in_one_unit < 1;
  };
  const bool needs_own_scale = result.unjudged_outputs > 0 || std::ranges::any_of(input.of(x), is_tiny);
  if (needs_own_scale || !is_costly(probe)) {
    along(input.offset, input.end(), needs_own_scale ? Scale::fine : Scale::coarse);
    result.unjudged_outputs = std::min(result.unjudged_outputs, screen.unjudged_outputs());
  }
  // Single coordinates show a small error that the sum over all would hide. Loops go wrong most often at their end.
  const std::size_t largest = largest_in(input.offset, input.end(), [&](std::size_t j) { return gradient[j]; });
  along(input.end() - 1, input.end(), Scale::coarse);
  if (!is_costly(probe)) along(largest, largest + 1, Scale::coarse);
  result.positions.push_back(screen.strongest_entry(largest));
  return result;
}

}  // namespace backplane::gradcheck
