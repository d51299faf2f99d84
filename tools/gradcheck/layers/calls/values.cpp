#include "calls/values.hpp"

#include <algorithm>

#include "calls/matrices.hpp"
#include "calls/steps.hpp"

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
  // Even draws would all fall into the top decades of a range such as [1e100, 1e200].
  constexpr double max_ratio_for_even_draws = 1e4;
  const auto [near, far] = std::minmax({std::abs(range.low), std::abs(range.high)});
  if (size >= 0.1 && (range.low > 0 || range.high < 0) && far > max_ratio_for_even_draws * near)
    return std::copysign(std::exp(between(random, std::log(near), std::log(far))), range.low);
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

/// Backwards guard against division by zero with an epsilon, from 1e-8 down to about 1e-38. The least distance keeps
/// the square of a float32, and the sixth power of a float64, from underflowing.
double extreme_value(double depth, Range range, DType dtype, Generator& random) {
  constexpr double first_exponent = -8;
  const double exponent = std::lerp(first_exponent, dtype == float32 ? -17 : -48, depth) - random.uniform();
  const double distance = std::pow(10.0, exponent) * std::min(range.high - range.low, 1.0);
  if (contains(range, 0)) return random_sign(random) * distance;
  // Beside any other end the distance would be rounded away, and is then the least that leaves room for steps.
  const bool is_low = std::isfinite(range.low) && (std::isinf(range.high) || random.below(2) == 0);
  const double end = is_low ? range.low : range.high;
  const double least = between(random, 2e3, 2e4) * Precision::of(dtype).epsilon * std::abs(end);
  return end + (is_low ? 1 : -1) * std::max(distance, least);
}

/// Sorts each row, and moves it half of the way to even spacing, so that no gap is too narrow for a step.
void make_increasing(Vector& values, Dims shape) {
  require(!shape.empty(), "a tensor of rank 0 cannot be increasing");
  const auto width = static_cast<std::size_t>(shape.back());
  for (std::size_t first = 0; first < values.size() && width > 1; first += width) {
    const std::span<double> row = std::span(values).subspan(first, width);
    std::ranges::sort(row);
    const Range span{row.front(), row.back()};
    for (std::size_t i = 0; i < width; ++i)
      row[i] = (row[i] + std::lerp(span.low, span.high, static_cast<double>(i) / static_cast<double>(width - 1))) / 2;
  }
}

}  // namespace

double ValueSource::ordinary(Range range, double scale) {
  const double width = range.high - range.low;
  // A narrow range is itself the scale that the operator is meant for.
  if (width <= 4 * scale) return between(random_, range.low, range.high);
  return mapped_into(1.5 * scale * random_.normal(), range, random_);
}

Vector ValueSource::generic_values(std::size_t count, Range range, DType dtype) {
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
    } else if (spec.distribution == Distribution::extreme) {
      value = extreme_value(spec.scale, range, dtype, random_);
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
  const bool copies_first = !earlier_.empty() && random_.below(3) != 0;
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

void ValueSource::make_equal_gaps(Vector& values, Range range) {
  // Multiples of a power of two, so that the differences are exact.
  const double unit = std::exp2(std::floor(std::log2(std::min(range.high - range.low, 8.0)))) / 32;
  const double gap = unit * static_cast<double>(2 + random_.below(4));
  const bool is_progression = random_.below(4) != 0;
  const double step = random_sign(random_) * gap;
  for (std::size_t i = 0; i < values.size(); ++i) {
    double special = std::round(values[i] / unit) * unit;
    if (!earlier_.empty()) {
      // The few that are left out have smaller gaps, so that the tied ones are the largest.
      special = earlier_[i % earlier_.size()] + random_sign(random_) * (random_.below(4) != 0 ? gap : unit);
    } else if (is_progression && i > 0) {
      special = values[i - 1] + (i <= 2 || random_.below(3) != 0 ? step : -step);
    }
    if (contains(range, special)) values[i] = special;
  }
}

void ValueSource::make_axes(Vector& values, Dims shape, Range range) {
  if (shape.empty() || shape.back() < 2 || shape.back() > max_axes) return;
  if (std::exchange(has_made_axes_, true) && random_.below(3) == 0) return;
  const auto width = static_cast<std::size_t>(shape.back());
  const auto index = static_cast<std::size_t>(spec_.scale);
  const double sign = index % 2 == 0 ? 1 : -1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double special = i % width == index / 2 % width ? sign : 0;
    if (contains(range, special)) values[i] = special;
  }
}

void ValueSource::move_to_ends(Vector& values, const Constraint& constraint) {
  if (values.empty() || !(constraint.closed[0] || constraint.closed[1])) return;
  const bool is_low = constraint.closed[0] && (!constraint.closed[1] || spec_.scale == 0);
  values[random_.below(std::ssize(values))] = is_low ? constraint.range.low : constraint.range.high;
}

Tensor ValueSource::draw(Dims shape, DType dtype, const Constraint& constraint) {
  if (is_complex(dtype)) return draw_complex(shape, dtype, constraint);
  const Range range = constraint.range;
  if (constraint.structure != Structure::none && constraint.structure != Structure::increasing) {
    const bool is_scaled =
        spec_.distribution == Distribution::spread && spec_.centre == 0 && std::isinf(range.high - range.low);
    const double scale = is_scaled ? std::clamp(spec_.scale, 1e-3, 1e3) : 1;
    return tensor(structured_values(shape, constraint.structure, scale, random_), shape, dtype);
  }
  Vector values = generic_values(static_cast<std::size_t>(shape.product()), range, dtype);
  if (constraint.structure == Structure::increasing) {
    make_increasing(values, shape);
  } else if (spec_.distribution == Distribution::equal_gaps) {
    make_equal_gaps(values, range);
  } else if (spec_.distribution == Distribution::axes) {
    make_axes(values, shape, range);
  } else if (is_special(spec_.distribution) && spec_.distribution != Distribution::ends) {
    make_special(values, range);
  }
  for (double& value : values) value = rounded_inside(value, range, dtype);
  if (spec_.distribution == Distribution::ends && constraint.has_free_elements()) move_to_ends(values, constraint);
  if (earlier_.empty()) earlier_ = values;
  return tensor(values, shape, dtype);
}

Tensor ValueSource::draw_complex(Dims shape, DType dtype, const Constraint& constraint) {
  if (constraint.structure == Structure::none)
    return tensor_of_reals(draw({shape.product(), 2}, real_dtype(dtype), constraint).to_vector(), shape, dtype);
  // Giving each row and each column a phase keeps the singular values.
  const Vector real = draw(shape, float64, constraint).to_vector();
  const int64_t columns = shape.back();
  Vector column_phases(static_cast<std::size_t>(columns));
  for (double& phase : column_phases) phase = between(random_, -3, 3);
  double row_phase = 0;
  const auto element = [&](int64_t i) {
    if (i % columns == 0) row_phase = between(random_, -3, 3);
    return real[i] * std::polar(1.0, row_phase + column_phases[i % columns]);
  };
  return detail::generate(shape, element).to(dtype);
}

Tensor raised_above(const Tensor& drawn, const Tensor& lower, Range range, Generator& random) {
  const Vector lows = lower.to_vector();
  Vector floors(static_cast<std::size_t>(drawn.numel()), range.low);
  for_each_broadcast_pair(lower.shape(), drawn.shape(),
                          [&](std::size_t i, std::size_t j) { floors[j] = std::max(floors[j], lows[i]); });
  Vector values = drawn.to_vector();
  for (std::size_t j = 0; j < values.size(); ++j) {
    if (values[j] > floors[j]) continue;
    // The gap is as large as the values, so that it follows the scale of the case.
    const double gap = std::min(std::max(floors[j] - values[j], std::abs(floors[j]) / 8), range.high - floors[j]);
    values[j] = floors[j] + between(random, 0.2, 0.9) * (gap > 0 ? gap : 1);
    if (!is_floating(drawn.dtype())) values[j] = std::floor(values[j]) + 1;
  }
  return tensor(values, drawn.shape(), drawn.dtype());
}

}  // namespace backplane::gradcheck
