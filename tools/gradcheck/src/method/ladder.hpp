// Derivatives by central differences on a ladder of steps, each with its own error.
#pragma once

#include "method/probe.hpp"

namespace backplane::gradcheck {

/// A disagreement counts only beyond this many errors, which are themselves estimates.
inline constexpr double safety = 8;

/// Within this many errors, two values are most likely the same.
inline constexpr double close_agreement = 1;

struct Estimate {
  double value = not_a_number;
  double error = infinity;
  double step = 0;
  /// The slopes on the two sides differ, and `value` is their mean.
  bool kink = false;
  /// The share of the slope that is in doubt: near 1 or more at a jump, at a pole and in heavy noise.
  double doubt = infinity;

  /// The derivative, or both one-sided ones, surely exist.
  bool is_firm() const { return doubt <= 0.05; }
};

/// Whether noise is taken to be the outputs' rounding alone, or is measured.
enum class Noise : bool { assumed, measured };

/// A step and what it changes each output by.
struct Rung {
  double step;
  /// f(x + step) - f(x) and f(x) - f(x - step); NaN where the forward refused.
  Vector ahead;
  Vector behind;

  double slope(std::size_t output) const { return (ahead[output] + behind[output]) / (2 * step); }
  double bend(std::size_t output) const { return (ahead[output] - behind[output]) / step; }
  bool is_flat(std::size_t output) const { return ahead[output] == 0 && behind[output] == 0; }
};

/// The function along one line through a point. Rungs are evaluated on first need.
class Ladder {
 public:
  /// Along one coordinate. `x` and `value` must outlive it.
  Ladder(Probe& probe, const Vector& x, const Vector& value, std::size_t coordinate);
  /// Along `direction`, whose whole length is the largest step: see largest_step.
  Ladder(Probe& probe, const Vector& x, const Vector& value, Vector direction);

  /// False at the very edge of the range.
  bool has_room() const { return rungs_.size() >= least_rungs; }
  const Rung& top() { return rung(0); }
  /// The steps that suit a smooth function best: one if it varies on the scale of max(|x|, 1), one for min(|x|, 1).
  const Rung& likely_rung(int which) { return rung(likely_[which]); }
  /// The rung below that one, or that one again if it is the last.
  const Rung& below_likely_rung(int which) { return rung(std::min(likely_[which] + 1, rungs_.size() - 1)); }
  /// All of them, from the largest step down.
  std::vector<const Rung*> climb();

  /// The estimate from the smallest steps that agree, and then any other settled ones from larger steps.
  std::vector<Estimate> estimates(std::size_t output, Noise noise);

 private:
  static constexpr std::size_t least_rungs = 5;

  void plan(double top, double bottom, std::array<double, 2> likely);
  const Rung& rung(std::size_t index);

  Probe& probe_;
  const Vector& x_;
  const Vector& value_;
  std::optional<std::size_t> coordinate_;
  Vector direction_;
  double top_ = 0;
  /// A step below which nothing but noise can make a function rough.
  double fine_step_ = 0;
  double largest_input_ = 0;
  std::array<std::size_t, 2> likely_{};
  std::vector<std::optional<Rung>> rungs_;
};

/// The largest step for a coordinate: 0.3 max(|x|, 1), or most of the way to the edge of its range.
double largest_step(const Probe& probe, std::size_t coordinate, double value);

/// Random signs and lengths in the given coordinates, each up to its largest step.
Vector random_direction(const Probe& probe, const Vector& x, std::size_t begin, std::size_t end, Generator& random);

}  // namespace backplane::gradcheck
