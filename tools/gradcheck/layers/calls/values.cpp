#include "calls/values.hpp"

#include <algorithm>

#include "calls/matrices.hpp"

namespace backplane::gradcheck {
namespace {

double pick(Generator& random, const Vector& values) {
  return values[random.below(static_cast<int64_t>(values.size()))];
}

/// Maps a value into a range so that its magnitude still matters: a small one lands near an end.
double mapped_into(double value, Range range, Generator& random) {
  if (contains(range, value)) return value;
  if (contains(range, -value)) return -value;
  const double size = std::abs(value);
  if (std::isinf(range.high)) return range.low + size;
  if (std::isinf(range.low)) return range.high - size;
  const double fraction = size < 0.1 ? size : random.uniform();
  return std::lerp(range.low, range.high, random.below(2) == 0 ? fraction : 1 - fraction);
}

/// Rounds to the dtype, and keeps far enough from the ends of the range for a ladder of steps to fit.
double rounded_inside(double value, Range range, DType dtype) {
  const double epsilon = Precision::of(dtype).epsilon;
  constexpr double margin_ulps = 1e3;
  const auto margin = [&](double end) {
    return std::min(margin_ulps * epsilon * std::abs(end), (range.high - range.low) / 4);
  };
  if (std::isfinite(range.low)) value = std::max(value, range.low + margin(range.low));
  if (std::isfinite(range.high)) value = std::min(value, range.high - margin(range.high));
  return rounded(value, dtype);
}

}  // namespace

double ValueSource::ordinary(Range range, double scale) {
  const double width = range.high - range.low;
  // A narrow range is itself the scale that the operator is meant for.
  if (width <= 4 * scale) return between(random_, range.low, range.high);
  return mapped_into(1.5 * scale * random_.normal(), range, random_);
}

Vector ValueSource::generic_values(std::size_t count, Range range) {
  // Later inputs are sometimes of another size than the first.
  const bool follows = earlier_.empty() || random_.below(3) != 0;
  const ValueSpec spec = follows && !is_special(spec_.distribution) ? spec_ : ValueSpec{};
  const double width = range.high - range.low;
  Vector values(count);
  for (double& value : values) {
    if (spec.distribution == Distribution::mixed) {
      value = mapped_into(random_sign(random_) * std::pow(10.0, between(random_, -6, 3)), range, random_);
    } else if (spec.distribution == Distribution::edges && (std::isfinite(range.low) || std::isfinite(range.high))) {
      const double distance = (std::isfinite(width) ? width : 1) * std::pow(10.0, between(random_, -7, -1));
      const bool low = std::isinf(range.high) || (std::isfinite(range.low) && random_.below(2) == 0);
      value = low ? range.low + distance : range.high - distance;
    } else if (spec.centre != 0 || spec.scale < 1) {
      value = mapped_into(spec.centre + 1.5 * spec.scale * random_.normal(), range, random_);
    } else {
      value = ordinary(range, spec.scale);
    }
  }
  return values;
}

void ValueSource::make_special(Vector& values, Range range) {
  if (values.empty()) return;
  const Vector drawn = values;
  const auto always_chosen = static_cast<std::size_t>(random_.below(static_cast<int64_t>(values.size())));
  const bool copies_first = !earlier_.empty() && random_.below(2) == 0;
  // A later input sometimes stays ordinary: a product of zeros with zeros would hide a wrong gradient.
  const bool stays_ordinary = !earlier_.empty() && spec_.distribution != Distribution::shared && random_.below(3) == 0;
  const double common = copies_first ? earlier_[0] : drawn[0];
  const double extreme = random_.below(2) == 0 ? std::ranges::max(drawn) : std::ranges::min(drawn);
  for (std::size_t i = 0; i < values.size() && !stays_ordinary; ++i) {
    const bool chosen = i == always_chosen || random_.below(3) == 0;
    double special = values[i];
    switch (spec_.distribution) {
      case Distribution::zeros:
        special = 0;
        break;
      case Distribution::some_zeros:
        special = chosen ? 0 : special;
        break;
      case Distribution::units:
        special = chosen || random_.below(2) == 0 ? (contains(range, -1) ? random_sign(random_) : 1) : special;
        break;
      case Distribution::small_integers:
        special = static_cast<double>(random_.below(5) - 2) * spec_.scale;
        break;
      case Distribution::all_equal:
        special = common;
        break;
      case Distribution::ties:
        special = chosen ? extreme : random_.below(2) == 0 ? pick(random_, drawn) : special;
        break;
      default:
        if (!earlier_.empty() && (copies_first || chosen)) special = earlier_[i % earlier_.size()];
        if (earlier_.empty() && !special_values_.empty() && chosen)
          special = random_sign(random_) * pick(random_, special_values_);
    }
    if (contains(range, special)) values[i] = special;
  }
}

Tensor ValueSource::draw(Dims shape, DType dtype, Range range, Structure structure) {
  if (structure != Structure::none) {
    const bool is_scaled =
        spec_.distribution == Distribution::spread && spec_.centre == 0 && std::isinf(range.high - range.low);
    return tensor(structured_values(shape, structure, is_scaled ? std::clamp(spec_.scale, 1e-3, 1e3) : 1, random_),
                  shape, dtype);
  }
  Vector values = generic_values(static_cast<std::size_t>(shape.product()), range);
  if (is_special(spec_.distribution)) make_special(values, range);
  for (double& value : values) value = rounded_inside(value, range, dtype);
  if (earlier_.empty()) earlier_ = values;
  return tensor(values, shape, dtype);
}

}  // namespace backplane::gradcheck
