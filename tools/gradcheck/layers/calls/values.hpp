// Drawing the elements of floating tensors.
#pragma once

#include "calls/domain.hpp"

namespace backplane::gradcheck {

enum class Distribution {
  /// Normal around `centre`.
  spread,
  /// Magnitudes from many decades in one tensor.
  mixed,
  /// Close to the ends of the range.
  edges,
  /// Many decades closer to 0, or to an end of the range, than any of the above. `scale` is from 0 to 1: the fraction
  /// of the way down to the least distance that is tried.
  extreme,
  // The rest make special points.
  zeros,
  some_zeros,
  units,
  small_integers,
  all_equal,
  ties,
  /// Equal differences, between neighbours and between inputs.
  equal_gaps,
  /// Each short row is an axis or its opposite, where code for geometry has branches. `scale` counts through them.
  axes,
  /// Some values lie on a closed end of the range: if both are closed, on the low one where `scale` is 0.
  ends,
  /// Every input is drawn from the same few values, and from those of the float arguments.
  shared
};

constexpr bool is_special(Distribution distribution) { return distribution >= Distribution::zeros; }

/// The longest row that is taken for a point or a quaternion.
inline constexpr int64_t max_axes = 4;

struct ValueSpec {
  Distribution distribution = Distribution::spread;
  double scale = 1;
  double centre = 0;
};

/// Draws the tensors of one call, so that some distributions can repeat values across them.
class ValueSource {
 public:
  /// `special_values` are values that the operator may special-case, such as its float arguments.
  ValueSource(ValueSpec spec, Vector special_values, Generator& random)
      : spec_(spec), special_values_(std::move(special_values)), random_(random) {}

  Tensor draw(Dims shape, DType dtype, const Constraint& constraint);

 private:
  Tensor draw_complex(Dims shape, DType dtype, const Constraint& constraint);
  double ordinary(Range range, double scale);
  Vector generic_values(std::size_t count, Range range, DType dtype);
  void make_equal_gaps(Vector& values, Range range);
  void make_axes(Vector& values, Dims shape, Range range);
  void move_to_ends(Vector& values, const Constraint& constraint);
  void make_special(Vector& values, Range range);

  ValueSpec spec_;
  Vector special_values_;
  Generator& random_;
  /// The values of the first tensor that was drawn.
  Vector earlier_;
  bool has_made_axes_ = false;
};

/// Raises the values of one tensor above those of another, and keeps them in their range.
Tensor raised_above(const Tensor& drawn, const Tensor& lower, Range range, Generator& random);

inline bool contains(Range range, double value) { return value > range.low && value < range.high; }

}  // namespace backplane::gradcheck
