#include "point/forward_mode.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "differences/locate.hpp"
#include "probe/constraints.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// No nearby points confirm a fault here, since it may be confined to this one. So it must be this many tolerances.
constexpr double min_error_in_tolerances = 10;

/// `values` outside [begin, end) replaced by 0.
Vector only_between(const Vector& values, std::size_t begin, std::size_t end) {
  Vector part(values.size());
  for (std::size_t i = begin; i < end; ++i) part[i] = values[i];
  return part;
}

/// The index in [begin, end) that is left by following the half with the greater `gap`, in which NaN is the greatest.
std::size_t follow_gap(std::size_t begin, std::size_t end, const std::function<double(std::size_t, std::size_t)>& gap) {
  while (end - begin > 1) {
    const std::size_t middle = begin + (end - begin) / 2;
    const double first = gap(begin, middle);
    (std::isnan(first) || first > gap(middle, end) ? end : begin) = middle;
  }
  return begin;
}

class ForwardModeCheck {
 public:
  ForwardModeCheck(Probe& probe, const Segment& input, ZeroTangents zero_tangents, Generator& random)
      : probe_(probe), input_(input), zero_tangents_(zero_tangents), random_(random), tape_(record_at_point(probe)) {}

  void run() {
    const Vector upstream = random_upstream(probe_, random_);
    const Vector gradient = tape_.gradient(upstream);
    Vector direction(gradient.size());
    for (std::size_t j = input_.offset; j < input_.end(); ++j)
      direction[j] = probe_.round(j, random_sign(random_) * between(random_, 0.5, 1.5));
    const std::optional<Vector> slopes = std::isfinite(norm(gradient)) ? slopes_along(direction) : std::nullopt;
    if (!slopes || std::abs(dot(upstream, *slopes) - dot(gradient, direction)) <=
                       probe_.precision().rtol * norm(input_.of(gradient)))
      return;

    const std::size_t output = follow_gap(0, upstream.size(), [&](std::size_t begin, std::size_t end) {
      const Vector part = only_between(upstream, begin, end);
      return std::abs(dot(part, only_between(*slopes, begin, end)) - dot(tape_.gradient(part), direction));
    });
    const Vector row = tape_.row(output);
    const auto slope_along = [&](const Vector& part) { return slopes_along(part).value_or(*slopes)[output]; };
    const std::size_t coordinate = follow_gap(input_.offset, input_.end(), [&](std::size_t begin, std::size_t end) {
      const Vector part = only_between(direction, begin, end);
      return std::abs(slope_along(part) - dot(row, part));
    });
    Vector unit(direction.size());
    unit[coordinate] = 1;
    judge(output, coordinate, slope_along(unit), largest_of(row));
  }

 private:
  /// Dependent elements move with the free ones, as they do in a step.
  std::optional<Vector> slopes_along(Vector direction) {
    const Input& input = probe_.problem().inputs[input_.position];
    const std::span<const double> base = input_.of(probe_.point());
    const std::span<double> part = std::span(direction).subspan(input_.offset, input_.count);
    const bool is_simplex = input.simplex_size > 0;
    if (is_simplex) std::ranges::transform(part, base, part.begin(), std::plus<>());
    impose_constraints(input, base, part);
    if (is_simplex) std::ranges::transform(part, base, part.begin(), std::minus<>());
    return probe_.push_forward(probe_.point(), direction, zero_tangents_);
  }

  void judge(std::size_t output, std::size_t coordinate, double slope, double largest_slope) {
    const Vector& x = probe_.point();
    const Precision& precision = probe_.precision();
    const Comparison backward = compare_entry_at(probe_, x, output, coordinate);
    if (backward.outcome != Outcome::resolved && backward.outcome != Outcome::zero) return;
    if (!std::isfinite(slope) && largest_slope > std::sqrt(precision.largest)) return;
    Comparison forward = backward;
    forward.backward = slope;
    forward.tolerance = min_error_in_tolerances * backward.tolerance + precision.rtol * largest_slope +
                        backward_rounding(precision, largest_slope, std::max(std::abs(probe_.value()[output]), 1.0));
    if (may_be_cancellation(probe_, x[coordinate], output, forward) ||
        !exceeds_noise(probe_, x, output, coordinate, forward, random_, exact_coordinates(x)))
      return;

    const int digits = digits_to_differ(slope, backward.backward);
    Fault fault = make_fault(std::isfinite(slope) ? FaultKind::mismatch : FaultKind::not_finite,
                             "forward-mode derivative by " + input_.name, "The derivative of ",
                             probe_.output_at(output).element_name(output), " by ", input_.element_name(coordinate),
                             " is ", number_text(slope, digits), " in forward mode, but ",
                             number_text(backward.backward, digits), " in the backward and by differences.");
    fault.is_forward_mode = true;
    fault.condition.needed = {input_.position};
    throw_fault(std::move(fault));
  }

  Probe& probe_;
  const Segment& input_;
  ZeroTangents zero_tangents_;
  Generator& random_;
  Tape tape_;
};

}  // namespace

void check_forward_mode(Probe& probe, const KnownFaults& known, Generator& random) {
  for (const Segment& input : probe.inputs()) {
    if (input.count == 0 || probe.value().empty() || known.has_wrong_formula(input)) continue;
    ForwardModeCheck(probe, input, ZeroTangents::filled, random).run();
    // A rule has one path for several tangents, and another for each alone.
    if (probe.problem().jvp_takes_undefined && probe.inputs().size() > 1)
      ForwardModeCheck(probe, input, ZeroTangents::undefined, random).run();
  }
}

}  // namespace backplane::gradcheck
