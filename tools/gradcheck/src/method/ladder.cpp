#include "method/ladder.hpp"

#include <algorithm>

#include "method/extrapolation.hpp"

namespace backplane::gradcheck {
namespace {

// Not 2, so that the steps do not resonate with binary rounding or with a period.
constexpr double ratio = 2.1;
constexpr std::size_t most_rungs = 72;

double smallest_step(const Probe& probe, std::size_t coordinate, double value) {
  const double size = value != 0 ? std::abs(value) : 1e-3 * std::min(probe.typical_size(coordinate), 1.0);
  return 8 * Precision::of(probe.input_at(coordinate).dtype).epsilon * size;
}

}  // namespace

double largest_step(const Probe& probe, std::size_t coordinate, double value) {
  return std::min(0.3 * std::max(std::abs(value), 1.0), 0.9 * probe.room(coordinate, value));
}

Vector random_direction(const Probe& probe, const Vector& x, std::size_t begin, std::size_t end, Generator& random) {
  // A coordinate at the edge of its range would cut the ladder short for all.
  constexpr double least_span = 1e3;
  Vector direction(x.size());
  for (std::size_t j = begin; j < end; ++j) {
    const double length = random_sign(random) * between(random, 0.5, 1) * largest_step(probe, j, x[j]);
    if (std::abs(length) > least_span * smallest_step(probe, j, x[j])) direction[j] = length;
  }
  return direction;
}

Ladder::Ladder(Probe& probe, const Vector& x, const Vector& value, std::size_t coordinate)
    : probe_(probe), x_(x), value_(value), coordinate_(coordinate) {
  const double epsilon = probe.precision().epsilon;
  const double size = x[coordinate] != 0 ? std::abs(x[coordinate]) : probe.typical_size(coordinate);
  const double top = largest_step(probe, coordinate, x[coordinate]);
  fine_step_ = std::sqrt(epsilon) * size;
  plan(top, smallest_step(probe, coordinate, x[coordinate]),
       {std::cbrt(epsilon) * 3 * top, std::cbrt(epsilon) * std::min(size, 1.0)});
}

Ladder::Ladder(Probe& probe, const Vector& x, const Vector& value, Vector direction)
    : probe_(probe), x_(x), value_(value), direction_(std::move(direction)) {
  double bottom = 0;
  for (std::size_t j = 0; j < x.size(); ++j) {
    if (direction_[j] != 0) bottom = std::max(bottom, smallest_step(probe, j, x[j]) / std::abs(direction_[j]));
  }
  const double epsilon = probe.precision().epsilon;
  fine_step_ = bottom / (8 * std::sqrt(epsilon));
  plan(bottom > 0 ? 1 : 0, bottom, {std::cbrt(epsilon) * 3, std::cbrt(epsilon) / 10});
}

void Ladder::plan(double top, double bottom, std::array<double, 2> likely) {
  if (!(top > bottom)) return;
  top_ = top;
  const auto rung_for = [&](double step) {
    return static_cast<std::size_t>(std::clamp(std::log(top / step) / std::log(ratio), 0.0, most_rungs - 1.0));
  };
  rungs_.resize(rung_for(bottom) + 1);
  for (std::size_t i = 0; i < likely.size(); ++i) likely_[i] = std::min(rung_for(likely[i]), rungs_.size() - 1);
}

const Rung& Ladder::rung(std::size_t index) {
  if (rungs_[index]) return *rungs_[index];
  double step = top_ / std::pow(ratio, static_cast<double>(index));
  Vector ahead = x_;
  Vector behind = x_;
  // Stepping away from 0 first gives a step that can be taken exactly on both sides.
  const auto move = [&](std::size_t j, double distance) {
    const DType dtype = probe_.input_at(j).dtype;
    const double size = std::abs(x_[j]);
    const double taken = std::copysign(rounded(size + std::abs(distance), dtype) - size, distance);
    ahead[j] = rounded(x_[j] + taken, dtype);
    behind[j] = rounded(x_[j] - taken, dtype);
  };
  if (coordinate_) {
    move(*coordinate_, step);
    step = (ahead[*coordinate_] - behind[*coordinate_]) / 2;
  }
  for (std::size_t j = 0; j < direction_.size(); ++j) {
    if (direction_[j] != 0) move(j, step * direction_[j]);
  }

  const auto change = [&](const Vector& at, double sign) {
    std::optional<Vector> values = probe_.evaluate(at);
    if (!values) return Vector(value_.size(), not_a_number);
    for (std::size_t i = 0; i < value_.size(); ++i) (*values)[i] = sign * ((*values)[i] - value_[i]);
    return std::move(*values);
  };
  return rungs_[index].emplace(Rung{step, change(ahead, 1), change(behind, -1)});
}

std::vector<const Rung*> Ladder::climb() {
  std::vector<const Rung*> all;
  all.reserve(rungs_.size());
  for (std::size_t i = 0; i < rungs_.size(); ++i) all.push_back(&rung(i));
  return all;
}

std::vector<Estimate> Ladder::estimates(std::size_t output, Noise noise) {
  // Only the unbroken run of finite values next to the point belongs to the same piece of the function.
  std::vector<Sample> samples;
  samples.reserve(rungs_.size());
  for (std::size_t i = 0; i < rungs_.size(); ++i) {
    const Rung& each = rung(i);
    samples.push_back({each.step, each.ahead[output], each.behind[output]});
    if (!std::isfinite(each.slope(output)) || !std::isfinite(each.bend(output))) samples.clear();
  }
  if (samples.size() < least_rungs) return {Estimate{}};
  if (largest_input_ == 0) largest_input_ = std::max(largest_of(x_), 1.0);
  return extrapolate(samples, {value_[output], probe_.precision(), fine_step_, largest_input_, noise});
}

}  // namespace backplane::gradcheck
