#include "differences/special_point.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "differences/subgradient.hpp"

namespace backplane::gradcheck {
namespace {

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

Regularity along_axes(const Jacobians& jacobians, std::size_t row) {
  Regularity worst = Regularity::smooth;
  for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
    const Comparison& entry = jacobians.at(row, column);
    if (entry.outcome == Outcome::unjudged || !entry.estimate.is_reliable()) return Regularity::singular;
    if (entry.outcome == Outcome::kink) worst = Regularity::kink;
  }
  return worst;
}

/// A factorisation may choose other signs at one point than all around it. Its zeros then look smooth, with the slopes
/// of the signs around, while the backward rightly follows those of the point. Some other output jumps there.
bool any_output_jumps(Probe& probe, std::size_t coordinate) {
  // Over half the step, a continuous output changes by half as much.
  constexpr double min_fraction_kept = 0.9;
  Ladder ladder(probe, probe.point(), probe.value(), coordinate);
  const Rung& wide = ladder.likely_rung(Scale::fine);
  const Rung& narrow = ladder.below_likely_rung(Scale::fine);
  // The even steps of the short formats are too alike for this.
  if (2 * narrow.step > wide.step) return false;
  for (const Segment& output : probe.outputs()) {
    const double noise = std::sqrt(probe.precision().rtol) * largest_of(output.of(probe.value()));
    for (std::size_t i = output.offset; i < output.end(); ++i) {
      const auto change = [&](const Rung& rung) { return std::abs(rung.ahead[i]) + std::abs(rung.behind[i]); };
      if (change(narrow) > std::max(noise, min_fraction_kept * change(wide))) return true;
    }
  }
  return false;
}

}  // namespace

int64_t check_special_point(Probe& probe, const Jacobians& jacobians, bool check_kinks,
                            const std::function<bool(const Segment&)>& is_wrong_around, Generator& random) {
  const Conventions& conventions = probe.problem().traits.conventions;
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
    must_be_finite =
        found == Regularity::smooth || (found == Regularity::kink && check_kinks && conventions.nan_at_kink.empty());
  }

  for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
    if (regularity[row] == Regularity::singular || (!check_kinks && !must_be_finite)) continue;
    const std::size_t output = jacobians.outputs[row];
    for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
      const std::size_t j = jacobians.coordinates[column];
      const Comparison& entry = jacobians.at(row, column);
      if (is_wrong_around(probe.input_at(j))) continue;
      if (!std::isfinite(entry.backward)) {
        const char* text = entry.estimate.kink ? "but at a kink it must be a finite mixture of the slopes around." : "";
        if (must_be_finite) throw_fault(mismatch_at(probe, FaultKind::not_finite, output, j, entry, text));
      } else if (regularity[row] == Regularity::smooth && entry.outcome == Outcome::suspect &&
                 std::abs(entry.discrepancy()) > min_isolated_error_in_tolerances * entry.tolerance +
                                                     min_isolated_relative_error * entry.magnitude() &&
                 !any_output_jumps(probe, j) && exceeds_noise(probe, probe.point(), output, j, entry, random, exact) &&
                 stands_out_from_neighbours(probe, output, j, entry, random)) {
        throw_fault(mismatch_at(probe, FaultKind::mismatch, output, j, entry));
      }
    }
    const bool comparable = whole_rows && std::isfinite(norm(jacobians.rows[row]));
    if (regularity[row] == Regularity::kink && check_kinks && comparable && conventions.any_value_at_kink.empty())
      require_subgradient(probe, jacobians, row, random);
  }
  return kinks;
}

}  // namespace backplane::gradcheck
