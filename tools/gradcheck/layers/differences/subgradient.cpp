#include "differences/subgradient.hpp"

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
      sample_towards_gradient();
      sample_around_best(offset);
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

  /// The gradient may be that of one branch of a minimum or a maximum. That branch is taken where the coordinates that
  /// it does not use have moved further than its own.
  void sample_towards_gradient() {
    const double weight = between(random_, 0.1, 0.5) / std::max(largest_of(gradient_), probe_.precision().smallest);
    const double side = random_sign(random_);
    for (const double sign : {1.0, -1.0}) {
      Vector direction = gradient_;
      for (double& each : direction) each = each != 0 ? sign * weight * each : side * between(random_, 0.7, 1);
      sample(direction);
    }
  }

  /// Climbs towards the corner that is missing, from the sample that reaches furthest its way.
  void sample_around_best(const Vector& offset) {
    constexpr int tries = 4;
    for (int i = 0; i < tries; ++i) {
      const auto best = std::ranges::max_element(samples_, {}, [&](const Vector& each) { return dot(each, offset); });
      Vector direction = directions_[static_cast<std::size_t>(best - samples_.begin())];
      for (double& each : direction) each *= std::exp(0.5 * random_.normal());
      sample(direction);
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
      x[j] = probe_.round(j, x[j] + radius_ * unit * offset);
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
    directions_.push_back(direction);
  }

  Probe& probe_;
  std::size_t output_;
  const Vector& gradient_;
  double radius_;
  Generator& random_;
  std::vector<Vector> samples_;
  std::vector<Vector> directions_;
  double largest_ = 0;
};

/// For a tie: how much the derivatives that are furthest from the hull weigh together, and how much they should.
std::string tied_sum_text(const Vector& gradient, const Vector& offset) {
  double total = 0;
  double nearest = 0;
  int involved = 0;
  for (std::size_t j = 0; j < offset.size(); ++j) {
    if (std::abs(offset[j]) < 0.5 * largest_of(offset)) continue;
    total += std::abs(gradient[j]);
    nearest += std::abs(gradient[j] - offset[j]);
    ++involved;
  }
  const std::string total_text = number_text(total, 2);
  const std::string nearest_text = number_text(nearest < 1e-3 * total ? 0 : nearest, 2);
  if (involved < 2 || total_text == nearest_text) return "";
  return message(" The magnitudes of the ", involved, " derivatives that meet here add up to ", total_text,
                 ", and those of the nearest valid ones to ", nearest_text, '.');
}

}  // namespace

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
  throw_fault(mismatch_at(
      probe, FaultKind::subgradient, output, j, jacobians.at(row, j),
      outside
          ? message("but at this kink it must lie between the slopes around, ", tidy(low), " and ", tidy(high), '.')
          : "but at this kink the gradient is no mixture of the gradients around." + tied_sum_text(gradient, *offset)));
}

}  // namespace backplane::gradcheck
