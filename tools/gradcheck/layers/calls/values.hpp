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
  // The rest make special points.
  zeros,
  some_zeros,
  units,
  small_integers,
  all_equal,
  ties,
  /// Every input is drawn from the same few values, and from those of the float arguments.
  shared
};

constexpr bool is_special(Distribution distribution) { return distribution >= Distribution::zeros; }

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

  Tensor draw(Dims shape, DType dtype, Range range, Structure structure);

 private:
  double ordinary(Range range, double scale);
  Vector generic_values(std::size_t count, Range range);
  void make_special(Vector& values, Range range);

  ValueSpec spec_;
  Vector special_values_;
  Generator& random_;
  /// The values of the first tensor that was drawn.
  Vector earlier_;
};

inline bool contains(Range range, double value) { return value > range.low && value < range.high; }

}  // namespace backplane::gradcheck
