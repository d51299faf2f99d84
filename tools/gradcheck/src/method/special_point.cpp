#include "method/special_point.hpp"

#include <algorithm>

#include "method/confirm.hpp"
#include "method/hull.hpp"
#include "method/text.hpp"

namespace backplane::gradcheck {
namespace {

/// In order of badness.
enum class Regularity { smooth, kink, singular };

/// Partial derivatives can all exist where there is no gradient, as for the median of three equal values. So this
/// also tries three oblique directions, of which the third is the sum of the others.
class ObliqueTest {
 public:
  ObliqueTest(Probe& probe, Generator& random) : rtol_(probe.precision().rtol) {
    const Vector& x = probe.point();
    directions_ = {random_direction(probe, x, 0, x.size(), random), random_direction(probe, x, 0, x.size(), random),
                   Vector(x.size())};
    for (std::size_t j = 0; j < x.size(); ++j) {
      // Unequal weights keep the sum from cancelling.
      directions_[0][j] *= 0.7;
      directions_[1][j] *= between(random, 0.05, 0.3);
      directions_[2][j] = directions_[0][j] + directions_[1][j];
    }
    for (const Vector& direction : directions_) ladders_.emplace_back(probe, x, probe.value(), direction);
  }

  Regularity of(std::size_t output) {
    std::vector<Estimate> slopes;
    for (Ladder& ladder : ladders_) {
      if (!ladder.has_room()) return Regularity::singular;
      slopes.push_back(ladder.estimates(output, Noise::measured).front());
    }
    if (!std::ranges::all_of(slopes, &Estimate::is_firm)) return Regularity::singular;
    double tolerance = 0;
    for (const Estimate& slope : slopes) tolerance += safety * slope.error + rtol_ * std::abs(slope.value);
    const bool additive = std::abs(slopes[0].value + slopes[1].value - slopes[2].value) <= tolerance;
    return additive && std::ranges::none_of(slopes, &Estimate::kink) ? Regularity::smooth : Regularity::kink;
  }

  /// Whether a whole row of partial derivatives gives the slope along each of the directions.
  bool is_spanned_by(std::span<const Judgement> partials, std::size_t output) {
    for (std::size_t k = 0; k < ladders_.size(); ++k) {
      const Estimate slope = ladders_[k].estimates(output, Noise::measured).front();
      double sum = 0;
      double tolerance = safety * slope.error;
      for (std::size_t j = 0; j < partials.size(); ++j) {
        sum += partials[j].estimate.value * directions_[k][j];
        tolerance += partials[j].tolerance * std::abs(directions_[k][j]);
      }
      if (!(std::abs(sum - slope.value) <= tolerance)) return false;
    }
    return true;
  }

 private:
  double rtol_;
  std::array<Vector, 3> directions_;
  std::vector<Ladder> ladders_;
};

/// Asks whether a gradient lies in the convex hull of the backward's own gradients at smooth points close by.
class SubgradientTest {
 public:
  SubgradientTest(Probe& probe, std::size_t output, const Vector& gradient, double radius, Generator& random)
      : probe_(probe), output_(output), gradient_(gradient), radius_(radius), random_(random) {}

  /// The vector from the hull to the gradient; none if the gradient is inside, or there is no hull to be had.
  std::optional<Vector> run() {
    constexpr int rounds = 24;
    constexpr int samples_per_round = 12;
    const std::size_t size = gradient_.size();
    sample_both_ways(Vector(size, 1));
    for (int round = 0; round < rounds && !samples_.empty(); ++round) {
      Vector offset = find_offset();
      if (norm(offset) <= tolerance()) return std::nullopt;
      if (round == rounds - 1) return offset;
      // For a convex or concave function, the missing gradient lies along the offset itself.
      sample_both_ways(offset);
      if (round == 0) sample_axes_and_ties();
      for (int i = 0; i < samples_per_round; ++i) {
        Vector direction(size);
        for (double& each : direction) each = random_.normal() * std::pow(10.0, round % 2 * between(random_, -2, 0));
        sample(direction);
      }
    }
    return std::nullopt;
  }

  double largest_gradient() const { return largest_; }
  /// The least and the greatest of one coordinate nearby.
  std::pair<double, double> span_of(std::size_t coordinate) const {
    const auto [low, high] = std::ranges::minmax(samples_, {}, [&](const Vector& each) { return each[coordinate]; });
    return {low[coordinate], high[coordinate]};
  }

 private:
  double tolerance() const {
    return 0.02 * largest_ + safety * backward_rounding(probe_.precision(), 0, probe_.value()[output_]);
  }

  /// With many coordinates in play, samples would miss corners of the hull. The box around it has no such corners.
  Vector find_offset() const {
    constexpr int most_in_play = 8;
    Vector outside_box(gradient_.size());
    int in_play = 0;
    for (std::size_t j = 0; j < gradient_.size(); ++j) {
      const auto [low, high] = span_of(j);
      outside_box[j] = gradient_[j] - std::clamp(gradient_[j], low, high);
      in_play += high - low > tolerance() ? 1 : 0;
    }
    return in_play > most_in_play ? outside_box : offset_from_hull(samples_, gradient_, tolerance());
  }

  void sample_axes_and_ties() {
    const Vector& x = probe_.point();
    for (std::size_t j = 0; j < x.size(); ++j) {
      Vector direction(x.size());
      direction[j] = 1;
      sample_both_ways(direction);
      if (std::ranges::count(x, x[j]) == 1 || std::ranges::find(x, x[j]) != x.begin() + static_cast<std::ptrdiff_t>(j))
        continue;
      std::ranges::transform(x, direction.begin(), [&](double each) { return each == x[j] ? 1 : 0; });
      sample_both_ways(direction);
    }
  }

  void sample_both_ways(Vector direction) {
    sample(direction);
    for (double& each : direction) each = -each;
    sample(direction);
  }

  void sample(const Vector& direction) {
    Vector x = probe_.point();
    const double length = largest_of(direction);
    for (std::size_t j = 0; j < x.size(); ++j) {
      // A little of every coordinate, so that the sample is not on another kink.
      const double share = direction[j] / length + 0.02 * between(random_, -1, 1);
      const double unit =
          std::min(std::max(std::abs(x[j]), std::min(probe_.typical_size(j), 1.0)), probe_.room(j, x[j]));
      x[j] = rounded(x[j] + radius_ * unit * share, probe_.input_at(j).dtype);
    }
    const auto ties = [](Vector values) {
      std::ranges::sort(values);
      return std::ranges::adjacent_find(values) != values.end();
    };
    const std::optional<Tape> tape = ties(x) && x.size() <= 16 ? std::nullopt : probe_.record(x);
    if (!tape) return;
    Vector row = tape->row(output_);
    if (!std::isfinite(norm(row))) return;
    largest_ = std::max(largest_, norm(row));
    samples_.push_back(std::move(row));
  }

  Probe& probe_;
  std::size_t output_;
  const Vector& gradient_;
  double radius_;
  Generator& random_;
  std::vector<Vector> samples_;
  double largest_ = 0;
};

std::string tied_sum_text(const Vector& gradient, const Vector& offset) {
  double total = 0;
  double excess = 0;
  int involved = 0;
  for (std::size_t j = 0; j < offset.size(); ++j) {
    if (std::abs(offset[j]) < 0.5 * largest_of(offset)) continue;
    total += gradient[j];
    excess += offset[j];
    ++involved;
  }
  if (involved < 2) return "";
  return message(" The ", involved, " derivatives that meet here add up to ", number_text(total, 3),
                 ", and the nearest valid ones to ", number_text(std::round((total - excess) * 1e3) / 1e3, 2), '.');
}

void require_subgradient(Probe& probe, const Jacobians& jacobians, std::size_t row, Generator& random) {
  const std::size_t output = jacobians.outputs[row];
  const Vector& gradient = jacobians.rows[row];
  const double radius = std::cbrt(probe.precision().epsilon) * 4;
  SubgradientTest wide(probe, output, gradient, radius, random);
  const std::optional<Vector> wide_offset = wide.run();
  if (!wide_offset) return;
  // If the gap closes or the gradients grow as the radius shrinks, this is no plain kink.
  SubgradientTest narrow(probe, output, gradient, radius / 16, random);
  std::optional<Vector> offset = narrow.run();
  if (!offset || norm(*offset) < 0.8 * norm(*wide_offset) || narrow.largest_gradient() > 1.25 * wide.largest_gradient())
    return;

  const auto j = static_cast<std::size_t>(
      std::ranges::max_element(*offset, {}, [](double each) { return std::abs(each); }) - offset->begin());
  const auto [low, high] = narrow.span_of(j);
  const bool outside = gradient[j] < low || gradient[j] > high;
  const auto tidy = [&](double slope) {
    return number_text(std::abs(slope) < 1e-3 * narrow.largest_gradient() ? 0 : slope, 3);
  };
  accuse(
      probe, "subgradient", output, j, jacobians.at(row, j),
      outside
          ? message("but at this kink it must lie between the slopes around, ", tidy(low), " and ", tidy(high), '.')
          : "but at this kink the gradient is no mixture of the gradients around." + tied_sum_text(gradient, *offset));
}

Regularity along_axes(const Jacobians& jacobians, std::size_t row) {
  Regularity worst = Regularity::smooth;
  for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
    const Judgement& entry = jacobians.at(row, column);
    if (entry.outcome == Outcome::unjudged || !entry.estimate.is_firm()) return Regularity::singular;
    if (entry.outcome == Outcome::kink) worst = Regularity::kink;
  }
  return worst;
}

}  // namespace

int64_t judge_special_point(Probe& probe, const Jacobians& jacobians, bool judge_kinks, Generator& random) {
  const std::vector<bool> exact = exact_coordinates(probe.point());
  const bool whole_rows = jacobians.coordinates.size() == probe.point().size();
  ObliqueTest oblique(probe, random);
  std::vector<Regularity> regularity;
  for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
    const std::size_t output = jacobians.outputs[row];
    Regularity& found = regularity.emplace_back(std::max(along_axes(jacobians, row), oblique.of(output)));
    if (found != Regularity::smooth) continue;
    if (whole_rows ? !oblique.is_spanned_by({&jacobians.at(row, 0), jacobians.coordinates.size()}, output)
                   : jacobians.at(row, 0).estimate.value == 0 &&
                         std::ranges::count(probe.point(), probe.point()[jacobians.coordinates[0]]) > 2) {
      found = Regularity::kink;
    }
  }
  const int64_t kinks = std::ranges::count(regularity, Regularity::kink);
  // An infinite slope anywhere makes NaN of the zeros in the upstream gradient.
  bool must_be_finite = true;
  for (std::size_t output = 0; output < probe.value().size() && must_be_finite; ++output) {
    const Regularity found = regularity.size() == probe.value().size() ? regularity[output] : oblique.of(output);
    must_be_finite = found == Regularity::smooth || (found == Regularity::kink && judge_kinks);
  }

  for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
    if (regularity[row] == Regularity::singular || (!judge_kinks && !must_be_finite)) continue;
    const std::size_t output = jacobians.outputs[row];
    for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
      const std::size_t j = jacobians.coordinates[column];
      const Judgement& entry = jacobians.at(row, column);
      if (!std::isfinite(entry.backward)) {
        if (must_be_finite)
          accuse(probe, "not_finite", output, j, entry,
                 entry.estimate.kink ? "but at a kink it must be a finite mixture of the slopes around." : "");
      } else if (regularity[row] == Regularity::smooth && entry.outcome == Outcome::suspect &&
                 std::abs(entry.discrepancy()) > 10 * entry.tolerance + 1e-3 * entry.magnitude() &&
                 exceeds_noise(probe, probe.point(), output, j, entry, random, exact)) {
        accuse(probe, "mismatch", output, j, entry);
      }
    }
    const bool comparable = whole_rows && std::isfinite(norm(jacobians.rows[row]));
    if (regularity[row] == Regularity::kink && judge_kinks && comparable)
      require_subgradient(probe, jacobians, row, random);
  }
  return kinks;
}

}  // namespace backplane::gradcheck
