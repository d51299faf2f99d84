#include "differences/special_point.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "differences/hull.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// The gradients nearby are taken a small distance away, so their hull is known only to this fraction of the largest.
constexpr double hull_tolerance = 0.02;
/// Samples are this many finite-difference steps from the kink: beyond rounding, but before curvature matters.
constexpr double sampling_radius_in_steps = 4;
/// A gradient outside the hull is tested again at a radius this many times smaller.
constexpr double radius_reduction = 16;
/// At a plain kink, neither its distance from the hull nor the gradients nearby depend on the radius. If the distance
/// shrinks or the gradients grow beyond these ratios, the point is a cusp or strongly curved, and is not judged.
constexpr double min_distance_kept = 0.8;
constexpr double max_gradient_growth = 1.25;
/// An error at one point cannot be confirmed nearby, so it must be plain: beyond this many tolerances, plus this
/// fraction of the slope.
constexpr double min_isolated_error_in_tolerances = 10;
constexpr double min_isolated_relative_error = 1e-3;
/// With this many equal values, as in their median, every partial derivative can be 0 where there is no gradient.
constexpr std::ptrdiff_t min_ties_to_hide_kink = 3;

/// From the most regular to the least. Singular is a jump, a pole or heavy noise.
enum class Regularity { smooth, kink, singular };

/// Tests whether an output is differentiable. All partial derivatives can exist where there is no gradient, as for the
/// median of three equal values. So this takes the slopes along directions u, v and u + v, which must add up.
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
    if (!std::ranges::all_of(slopes, &Estimate::is_reliable)) return Regularity::singular;
    double tolerance = 0;
    for (const Estimate& slope : slopes) tolerance += safety_factor * slope.error + rtol_ * std::abs(slope.value);
    const bool additive = std::abs(slopes[0].value + slopes[1].value - slopes[2].value) <= tolerance;
    return additive && std::ranges::none_of(slopes, &Estimate::kink) ? Regularity::smooth : Regularity::kink;
  }

  /// Whether a whole row of partial derivatives gives the slope along each of the directions.
  bool is_spanned_by(std::span<const Comparison> partials, std::size_t output) {
    for (std::size_t k = 0; k < ladders_.size(); ++k) {
      const Estimate slope = ladders_[k].estimates(output, Noise::measured).front();
      double sum = 0;
      double tolerance = safety_factor * slope.error;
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
    return hull_tolerance * largest_ +
           safety_factor * backward_rounding(probe_.precision(), 0, probe_.value()[output_]);
  }

  /// When many coordinates vary, samples would miss corners of the hull and give a false positive. Then the bounding
  /// box of the samples stands in for the hull.
  Vector find_offset() const {
    constexpr int max_varying = 8;
    Vector outside_box(gradient_.size());
    int varying = 0;
    for (std::size_t j = 0; j < gradient_.size(); ++j) {
      const auto [low, high] = span_of(j);
      outside_box[j] = gradient_[j] - std::clamp(gradient_[j], low, high);
      varying += high - low > tolerance() ? 1 : 0;
    }
    return varying > max_varying ? outside_box : offset_from_hull(samples_, gradient_, tolerance());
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
      // Every coordinate moves a little, so that the sample is not on another kink.
      constexpr double jitter = 0.02;
      const double offset = direction[j] / length + jitter * between(random_, -1, 1);
      const double unit =
          std::min(std::max(std::abs(x[j]), std::min(probe_.typical_size(j), 1.0)), probe_.room(j, x[j]));
      x[j] = rounded(x[j] + radius_ * unit * offset, probe_.input_at(j).dtype);
    }
    const auto ties = [](Vector values) {
      std::ranges::sort(values);
      return std::ranges::adjacent_find(values) != values.end();
    };
    // A sample with equal values may be on a kink. In a larger input some are equal by chance, and must be allowed.
    constexpr std::size_t max_size_without_ties = 16;
    const std::optional<Tape> tape = ties(x) && x.size() <= max_size_without_ties ? std::nullopt : probe_.record(x);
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

/// For a tie: what the derivatives that are furthest from the hull add up to, and what they should.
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
  const double radius = std::cbrt(probe.precision().epsilon) * sampling_radius_in_steps;
  SubgradientTest wide(probe, output, gradient, radius, random);
  const std::optional<Vector> wide_offset = wide.run();
  if (!wide_offset) return;
  SubgradientTest narrow(probe, output, gradient, radius / radius_reduction, random);
  std::optional<Vector> offset = narrow.run();
  if (!offset || norm(*offset) < min_distance_kept * norm(*wide_offset) ||
      narrow.largest_gradient() > max_gradient_growth * wide.largest_gradient())
    return;

  const auto j = static_cast<std::size_t>(
      std::ranges::max_element(*offset, {}, [](double each) { return std::abs(each); }) - offset->begin());
  const auto [low, high] = narrow.span_of(j);
  const bool outside = gradient[j] < low || gradient[j] > high;
  // Shows a slope that is 0 but for the sampling radius as 0.
  const auto tidy = [&](double slope) {
    return number_text(std::abs(slope) < 1e-3 * narrow.largest_gradient() ? 0 : slope, 3);
  };
  report_mismatch(
      probe, FaultKind::subgradient, output, j, jacobians.at(row, j),
      outside
          ? message("but at this kink it must lie between the slopes around, ", tidy(low), " and ", tidy(high), '.')
          : "but at this kink the gradient is no mixture of the gradients around." + tied_sum_text(gradient, *offset));
}

Regularity along_axes(const Jacobians& jacobians, std::size_t row) {
  Regularity worst = Regularity::smooth;
  for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
    const Comparison& entry = jacobians.at(row, column);
    if (entry.outcome == Outcome::unjudged || !entry.estimate.is_reliable()) return Regularity::singular;
    if (entry.outcome == Outcome::kink) worst = Regularity::kink;
  }
  return worst;
}

}  // namespace

int64_t check_special_point(Probe& probe, const Jacobians& jacobians, bool check_kinks, Generator& random) {
  const std::vector<bool> exact = exact_coordinates(probe.point());
  const bool whole_rows = jacobians.coordinates.size() == probe.point().size();
  ObliqueTest oblique(probe, random);
  std::vector<Regularity> regularity;
  for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
    const std::size_t output = jacobians.outputs[row];
    Regularity& found = regularity.emplace_back(std::max(along_axes(jacobians, row), oblique.of(output)));
    if (found != Regularity::smooth) continue;
    if (whole_rows
            ? !oblique.is_spanned_by({&jacobians.at(row, 0), jacobians.coordinates.size()}, output)
            : jacobians.at(row, 0).estimate.value == 0 &&
                  std::ranges::count(probe.point(), probe.point()[jacobians.coordinates[0]]) >= min_ties_to_hide_kink) {
      found = Regularity::kink;
    }
  }
  const int64_t kinks = std::ranges::count(regularity, Regularity::kink);
  // If any output has an infinite slope, a right backward multiplies it by a 0 of the upstream gradient and gets NaN.
  bool must_be_finite = true;
  for (std::size_t output = 0; output < probe.value().size() && must_be_finite; ++output) {
    const Regularity found = regularity.size() == probe.value().size() ? regularity[output] : oblique.of(output);
    must_be_finite = found == Regularity::smooth || (found == Regularity::kink && check_kinks);
  }

  for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
    if (regularity[row] == Regularity::singular || (!check_kinks && !must_be_finite)) continue;
    const std::size_t output = jacobians.outputs[row];
    for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
      const std::size_t j = jacobians.coordinates[column];
      const Comparison& entry = jacobians.at(row, column);
      if (!std::isfinite(entry.backward)) {
        if (must_be_finite)
          report_mismatch(probe, FaultKind::not_finite, output, j, entry,
                          entry.estimate.kink ? "but at a kink it must be a finite mixture of the slopes around." : "");
      } else if (regularity[row] == Regularity::smooth && entry.outcome == Outcome::suspect &&
                 std::abs(entry.discrepancy()) > min_isolated_error_in_tolerances * entry.tolerance +
                                                     min_isolated_relative_error * entry.magnitude() &&
                 exceeds_noise(probe, probe.point(), output, j, entry, random, exact)) {
        report_mismatch(probe, FaultKind::mismatch, output, j, entry);
      }
    }
    const bool comparable = whole_rows && std::isfinite(norm(jacobians.rows[row]));
    if (regularity[row] == Regularity::kink && check_kinks && comparable)
      require_subgradient(probe, jacobians, row, random);
  }
  return kinks;
}

}  // namespace backplane::gradcheck
