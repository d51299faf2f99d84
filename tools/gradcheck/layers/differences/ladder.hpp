// Derivatives by central differences on a ladder of steps, each with an estimate of its own error.
//
// The central difference D(h) = (f(x + h) - f(x - h)) / 2h has a truncation error that grows as h^2, and a rounding
// error that grows as 1/h. The best h depends on f, so none is assumed: a ladder tries steps from 0.3 max(|x|, 1) down
// to a few ulps, each 2.1 times smaller than the last. Each step is a rung. Richardson's formula combines a rung with
// the one above it to cancel the h^2 term: R = (2.1^2 D(h) - D(2.1 h)) / (2.1^2 - 1). For exp at 1, whose slope is
// 2.7182818284590:
//
//     h         D(h)              R
//     0.14      2.7275371241516   2.7182401125886   truncation: neighbouring rungs differ
//     0.032     2.7187572652208   2.7182817184410
//     0.00079   2.7182821134803   2.7182818284592   the plateau: they agree to 12 digits
//     0.00018   2.7182818431143   2.7182818284588
//     1.1e-7    2.7182818287663   2.7182818289101   rounding: they differ again
//     6.5e-11   2.7182813625627   2.7182814105276
//
// The error of a rung is the largest of its distance from its neighbours, its rounding epsilon |f| / h, and the gap
// between its one-sided slopes. The rung with the smallest error gives the estimate. A backward disagrees with it if
//
//     |backward - estimate|  >  safety_factor * error  +  rtol * |estimate|  +  the backward's own rounding
//
// There is no absolute tolerance, so a gradient that is tiny everywhere is still checked. Here the error is below
// 1e-9 and rtol is 1e-7, so the right side is about 3e-7: a backward of 2.7182819 passes, and 2.718283 does not.
// An x far below 1 gets a second run of rungs, on its own scale. Where f is noisy the error grows, and the tolerance
// with it. entry.hpp applies the inequality, and confirm.hpp has the further tests that a disagreement must fail before
// it is reported.
#pragma once

#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// A disagreement counts only beyond this many error estimates. An estimate comes from three samples, and can easily be
/// a few times too small.
inline constexpr double safety_factor = 8;

/// Two values within this many error estimates of each other are probably the same.
inline constexpr double close_agreement = 1;

/// A slope is reliable if it is known to within this fraction. Jumps and poles give 1 or more.
inline constexpr double max_reliable_error = 0.05;

/// A slope that is known only to within this fraction can still refute a backward, since the tolerance grows with the
/// error. Beyond it, there may be no derivative at all.
inline constexpr double max_usable_error = 0.3;

/// The step that suits a smooth function best depends on the scale on which it varies.
enum class Scale { coarse, fine };
inline constexpr std::array both_scales{Scale::coarse, Scale::fine};

/// A derivative by finite differences.
struct Estimate {
  double value = not_a_number;
  double error = infinity;
  double step = 0;
  /// The slopes on the two sides differ, and `value` is their mean.
  bool kink = false;
  /// safety_factor * error / |slope|: near 1 or more at a jump, at a pole and in heavy noise.
  double relative_error = infinity;

  /// Whether the derivative, or both one-sided derivatives, clearly exist.
  bool is_reliable() const { return relative_error <= max_reliable_error; }
};

/// Whether noise is taken to be the outputs' rounding alone, or is measured.
enum class Noise : bool { assumed, measured };

/// A step and what it changes each output by.
struct Rung {
  double step;
  /// f(x + step) - f(x) and f(x) - f(x - step); NaN where the forward refused.
  Vector ahead;
  Vector behind;

  /// The central difference.
  double slope(std::size_t output) const { return (ahead[output] + behind[output]) / (2 * step); }
  /// The right one-sided difference minus the left one.
  double slope_gap(std::size_t output) const { return (ahead[output] - behind[output]) / step; }
  bool is_flat(std::size_t output) const { return ahead[output] == 0 && behind[output] == 0; }
};

/// The function along one line through a point. Each rung is evaluated when it is first needed.
class Ladder {
 public:
  /// Along one coordinate. `x` and `value` must outlive it.
  Ladder(Probe& probe, const Vector& x, const Vector& value, std::size_t coordinate);
  /// Along `direction`, whose whole length is the largest step: see largest_step.
  Ladder(Probe& probe, const Vector& x, const Vector& value, Vector direction);

  /// False if the point is so close to the edge of its range that too few steps fit.
  bool has_room() const { return rungs_.size() >= min_rungs; }
  const Rung& top() { return rung(0); }
  /// The step that balances truncation against rounding for a smooth function: about cbrt(epsilon) times its scale,
  /// which is max(|x|, 1) if coarse and min(|x|, 1) if fine.
  const Rung& likely_rung(Scale scale) { return rung(likely_index(scale)); }
  /// The next smaller step, or the same one if it is the smallest.
  const Rung& below_likely_rung(Scale scale) { return rung(std::min(likely_index(scale) + 1, rungs_.size() - 1)); }
  /// All of them, from the largest step down.
  std::vector<const Rung*> all_rungs();

  /// One estimate for each plateau, which is a run of steps that agree. The first is from the smallest steps; those
  /// from larger steps are included only if they are reliable.
  std::vector<Estimate> estimates(std::size_t output, Noise noise);
  /// From three rungs alone, if those agree to many digits. It cannot see what happens at other steps.
  std::optional<Estimate> provisional_estimate(std::size_t output);
  /// The steepest of all outputs, by one small step. It is infinite if that step overflows.
  double steepest_slope();

 private:
  /// Five rungs give four extrapolations: enough to compare each with two neighbours.
  static constexpr std::size_t min_rungs = 5;

  std::size_t likely_index(Scale scale) const { return likely_[static_cast<std::size_t>(scale)]; }
  void prepare_reference();
  /// For the short formats: `coarse`, unless the same fit over smaller steps contradicts it.
  Estimate refined(const Estimate& coarse, std::size_t output);
  const Precision& precision_of(std::size_t coordinate) const;
  /// That of the values of which differences are taken.
  const Precision& precision() const;
  const Vector& base_value() const { return reference_value_ ? *reference_value_ : value_; }
  void choose_steps(double top, double bottom, std::array<double, 2> likely);
  void choose_even_steps(double top, double bottom);
  const Rung& rung(std::size_t index);

  Probe& probe_;
  const Vector& x_;
  const Vector& value_;
  /// Set if the problem has a reference that is finite here. The steps are then taken in that.
  std::optional<Vector> reference_value_;
  std::optional<std::size_t> coordinate_;
  Vector direction_;
  Vector steps_;
  /// At steps below this, any roughness is taken for noise.
  double fine_step_ = 0;
  double largest_input_ = 0;
  std::array<std::size_t, 2> likely_{};
  std::vector<std::optional<Rung>> rungs_;
  /// For `refined`: the least step that fits, and the ladder of smaller steps once it is needed.
  double bottom_ = 0;
  std::shared_ptr<Ladder> finer_;
};

/// The largest step for a coordinate: 0.3 max(|x|, 1), or most of the way to the edge of its range.
double largest_step(const Probe& probe, std::size_t coordinate, double value);

/// Random signs and lengths in the given coordinates, each up to its largest step. On the fine scale, no step is more
/// than a fraction of the coordinate's own value.
Vector random_direction(const Probe& probe, const Vector& x, std::size_t begin, std::size_t end, Generator& random,
                        Scale scale = Scale::coarse);

}  // namespace backplane::gradcheck
