// Drawing the elements of floating tensors.
#pragma once

#include "search/plan.hpp"

namespace backplane::gradcheck {

enum class Style {
  /// Normal around `centre`.
  spread,
  /// Sizes over many decades, side by side.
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

constexpr bool is_special(Style style) { return style >= Style::zeros; }

struct ValueRecipe {
  Style style = Style::spread;
  double scale = 1;
  double centre = 0;
};

/// Draws the tensors of one call, so that some styles can relate them.
class ValueSource {
 public:
  /// `landmarks` are values that the operator may treat apart, such as its float arguments.
  ValueSource(ValueRecipe recipe, Vector landmarks, Generator& random)
      : recipe_(recipe), landmarks_(std::move(landmarks)), random_(random) {}

  Tensor draw(Dims shape, DType dtype, Range range, Structure structure);

 private:
  double ordinary(Range range, double scale);
  Vector generic_values(std::size_t count, Range range);
  void make_special(Vector& values, Range range);

  ValueRecipe recipe_;
  Vector landmarks_;
  Generator& random_;
  /// Of the first tensor.
  Vector earlier_;
};

inline bool contains(Range range, double value) { return value > range.low && value < range.high; }

}  // namespace backplane::gradcheck
