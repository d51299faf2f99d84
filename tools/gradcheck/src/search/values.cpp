#include "search/values.hpp"

#include <algorithm>

#include "search/matrices.hpp"

namespace backplane::gradcheck {
namespace {

double pick(Generator& random, const Vector& values) {
  return values[random.below(static_cast<int64_t>(values.size()))];
}

/// Brings a value into a range so that it keeps its character: a small one lands near an end.
double folded(double value, Range range, Generator& random) {
  if (contains(range, value)) return value;
  if (contains(range, -value)) return -value;
  const double size = std::abs(value);
  if (std::isinf(range.high)) return range.low + size;
  if (std::isinf(range.low)) return range.high - size;
  const double share = size < 0.1 ? size : random.uniform();
  return std::lerp(range.low, range.high, random.below(2) == 0 ? share : 1 - share);
}

/// Rounds, and keeps far enough from the ends for a ladder to fit.
double settled(double value, Range range, DType dtype) {
  const double epsilon = Precision::of(dtype).epsilon;
  const auto margin = [&](double end) { return std::min(1e3 * epsilon * std::abs(end), (range.high - range.low) / 4); };
  if (std::isfinite(range.low)) value = std::max(value, range.low + margin(range.low));
  if (std::isfinite(range.high)) value = std::min(value, range.high - margin(range.high));
  return rounded(value, dtype);
}

}  // namespace

double ValueSource::ordinary(Range range, double scale) {
  const double width = range.high - range.low;
  // A narrow range is itself the scale that the operator is meant for.
  if (width <= 4 * scale) return between(random_, range.low, range.high);
  return folded(1.5 * scale * random_.normal(), range, random_);
}

Vector ValueSource::generic_values(std::size_t count, Range range) {
  // Later inputs are sometimes of another size than the first.
  const bool follows = earlier_.empty() || random_.below(3) != 0;
  const ValueRecipe recipe = follows && !is_special(recipe_.style) ? recipe_ : ValueRecipe{};
  const double width = range.high - range.low;
  Vector values(count);
  for (double& value : values) {
    if (recipe.style == Style::mixed) {
      value = folded(random_sign(random_) * std::pow(10.0, between(random_, -6, 3)), range, random_);
    } else if (recipe.style == Style::edges && (std::isfinite(range.low) || std::isfinite(range.high))) {
      const double distance = (std::isfinite(width) ? width : 1) * std::pow(10.0, between(random_, -7, -1));
      const bool low = std::isinf(range.high) || (std::isfinite(range.low) && random_.below(2) == 0);
      value = low ? range.low + distance : range.high - distance;
    } else if (recipe.centre != 0 || recipe.scale < 1) {
      value = folded(recipe.centre + 1.5 * recipe.scale * random_.normal(), range, random_);
    } else {
      value = ordinary(range, recipe.scale);
    }
  }
  return values;
}

void ValueSource::make_special(Vector& values, Range range) {
  if (values.empty()) return;
  const Vector drawn = values;
  const auto surely = static_cast<std::size_t>(random_.below(static_cast<int64_t>(values.size())));
  const bool copies_first = !earlier_.empty() && random_.below(2) == 0;
  // Beside an input that is all zeros, an ordinary one shows more than another of zeros.
  const bool stays_ordinary = !earlier_.empty() && recipe_.style != Style::shared && random_.below(3) == 0;
  const double common = copies_first ? earlier_[0] : drawn[0];
  const double extreme = random_.below(2) == 0 ? std::ranges::max(drawn) : std::ranges::min(drawn);
  for (std::size_t i = 0; i < values.size() && !stays_ordinary; ++i) {
    const bool chosen = i == surely || random_.below(3) == 0;
    double special = values[i];
    switch (recipe_.style) {
      case Style::zeros:
        special = 0;
        break;
      case Style::some_zeros:
        special = chosen ? 0 : special;
        break;
      case Style::units:
        special = chosen || random_.below(2) == 0 ? (contains(range, -1) ? random_sign(random_) : 1) : special;
        break;
      case Style::small_integers:
        special = static_cast<double>(random_.below(5) - 2) * recipe_.scale;
        break;
      case Style::all_equal:
        special = common;
        break;
      case Style::ties:
        special = chosen ? extreme : random_.below(2) == 0 ? pick(random_, drawn) : special;
        break;
      default:
        if (!earlier_.empty() && (copies_first || chosen)) special = earlier_[i % earlier_.size()];
        if (earlier_.empty() && !landmarks_.empty() && chosen)
          special = random_sign(random_) * pick(random_, landmarks_);
    }
    if (contains(range, special)) values[i] = special;
  }
}

Tensor ValueSource::draw(Dims shape, DType dtype, Range range, Structure structure) {
  if (structure != Structure::none) {
    const bool is_scaled = recipe_.style == Style::spread && recipe_.centre == 0 && std::isinf(range.high - range.low);
    return tensor(structured_values(shape, structure, is_scaled ? std::clamp(recipe_.scale, 1e-3, 1e3) : 1, random_),
                  shape, dtype);
  }
  Vector values = generic_values(static_cast<std::size_t>(shape.product()), range);
  if (is_special(recipe_.style)) make_special(values, range);
  for (double& value : values) value = settled(value, range, dtype);
  if (earlier_.empty()) earlier_ = values;
  return tensor(values, shape, dtype);
}

}  // namespace backplane::gradcheck
