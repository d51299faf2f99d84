#include "method/confirm.hpp"

#include <algorithm>

#include "method/text.hpp"

namespace backplane::gradcheck {
namespace {

bool is_gross(const Judgement& judgement) {
  return !(std::abs(judgement.discrepancy()) <= 0.1 * judgement.magnitude());
}

/// A wrong formula is off by about the same amount, or the same share, close by. Rounding errors are not.
bool is_same_error(const Judgement& first, const Judgement& again) {
  const auto alike = [](double a, double b) { return a / b > 0.5 && a / b < 2; };
  return alike(first.discrepancy(), again.discrepancy()) ||
         alike(first.discrepancy() / first.estimate.value, again.discrepancy() / again.estimate.value);
}

/// Beside a removable singularity, as that of sin(x)/x, a right backward divides a difference of outputs by the
/// distance to it. That rounding error varies too slowly to be measured as noise.
bool may_be_cancellation(const Probe& probe, double x, std::size_t output, const Judgement& judgement) {
  const double distance = std::min(std::abs(x), std::abs(std::abs(x) - 1));
  return std::abs(judgement.discrepancy()) * distance <= backward_rounding(probe.precision(), 0, probe.value()[output]);
}

}  // namespace

std::vector<bool> exact_coordinates(const Vector& x) {
  constexpr int short_bits = 8;
  Vector sorted = x;
  std::ranges::sort(sorted);
  std::vector<bool> exact;
  for (const double value : x) {
    int exponent = 0;
    const double digits = std::ldexp(std::frexp(value, &exponent), short_bits);
    exact.push_back(digits == std::trunc(digits) || std::ranges::equal_range(sorted, value).size() > 1);
  }
  return exact;
}

Vector jiggled(const Probe& probe, const Vector& x, double share, Generator& random, const std::vector<bool>& kept) {
  Vector moved = x;
  for (std::size_t j = 0; j < x.size(); ++j) {
    if (!kept.empty() && kept[j]) continue;
    const DType dtype = probe.input_at(j).dtype;
    const double size = x[j] != 0 ? std::abs(x[j]) : std::min(probe.typical_size(j), 1.0);
    const double from_one = std::abs(std::abs(x[j]) - 1);
    const double reach =
        std::max(share * (from_one > 0 ? std::min(size, from_one) : size), 16 * Precision::of(dtype).epsilon * size);
    const double distance = between(random, 0.25, 1) * std::min(reach, probe.room(j, x[j]) / 4);
    moved[j] = rounded(x[j] + random_sign(random) * distance, dtype);
  }
  return moved;
}

Vector gradient_noise(Probe& probe, const Vector& x, const Vector& upstream, Generator& random,
                      const std::vector<bool>& kept) {
  constexpr int samples = 5;
  Vector lowest(x.size(), infinity);
  Vector highest(x.size(), -infinity);
  for (int sample = 0; sample < samples; ++sample) {
    const std::optional<Tape> tape = probe.record(jiggled(probe, x, 0, random, kept));
    if (!tape) continue;
    const double factor = rounded(between(random, 0.6, 0.9), float32);
    Vector scaled = upstream;
    for (double& each : scaled) each *= factor;
    const Vector gradient = tape->gradient(scaled);
    for (std::size_t j = 0; j < x.size(); ++j) {
      lowest[j] = std::min(lowest[j], gradient[j] / factor);
      highest[j] = std::max(highest[j], gradient[j] / factor);
    }
  }
  Vector noise(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) noise[j] = highest[j] > lowest[j] ? highest[j] - lowest[j] : 0;
  return noise;
}

bool exceeds_noise(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate,
                   const Judgement& judgement, Generator& random, const std::vector<bool>& kept) {
  if (!std::isfinite(judgement.backward)) return true;
  Vector one_hot(probe.value().size());
  one_hot[output] = 1;
  const double noise = gradient_noise(probe, x, one_hot, random, kept)[coordinate];
  return std::abs(judgement.discrepancy()) > judgement.tolerance + safety / 2 * noise;
}

bool is_wrong_nearby(Probe& probe, std::size_t output, std::size_t coordinate, const Judgement& judgement,
                     Generator& random) {
  constexpr int trials = 4;
  constexpr int needed = 3;
  const double epsilon = probe.precision().epsilon;
  // The second radius is for a gross error in a region too narrow for the first. In float32 it would be a few hundred
  // ulp, too little to leave the side of a jump.
  for (const double share : {std::max(1e-3, std::sqrt(epsilon) * 10), std::pow(epsilon, 2.0 / 3)}) {
    int confirmed = 0;
    for (int trial = 0; trial < trials && trial - confirmed <= trials - needed; ++trial) {
      const Vector x = jiggled(probe, probe.point(), share, random);
      const Judgement again = judge_entry_at(probe, x, output, coordinate);
      const bool alike = (is_gross(again) || is_same_error(judgement, again)) &&
                         !may_be_cancellation(probe, x[coordinate], output, again);
      if (again.outcome == Outcome::suspect && alike && exceeds_noise(probe, x, output, coordinate, again, random))
        ++confirmed;
      if (confirmed == needed) return true;
    }
    if (!is_gross(judgement) || epsilon > Precision::of(float64).epsilon) break;
  }
  return false;
}

void accuse(const Probe& probe, const char* kind, std::size_t output, std::size_t coordinate,
            const Judgement& judgement, const std::string& text) {
  const Segment& in = probe.input_at(coordinate);
  const Segment& out = probe.output_at(output);
  const Estimate& estimate = judgement.estimate;
  const int digits = digits_to_differ(judgement.backward, estimate.value);
  Fault fault;
  Finding& finding = fault.finding;
  finding.kind = std::isfinite(judgement.backward) ? kind : "not_finite";
  finding.subject = "gradient of " + in.name;
  finding.message = message("The derivative of ", out.element_name(output), " by ", in.element_name(coordinate), " is ",
                            number_text(judgement.backward, digits), " in the backward, ");
  finding.message += !text.empty()
                         ? text
                         : message("but ", number_text(estimate.value, digits), " ± ", number_text(estimate.error, 1),
                                   " by differences with step ", number_text(estimate.step, 2), '.');
  finding.entry = Entry{in.position,        static_cast<int64_t>(coordinate - in.offset),
                        out.position,       static_cast<int64_t>(output - out.offset),
                        judgement.backward, estimate.value,
                        estimate.error,     estimate.step};
  throw std::move(fault);  // NOLINT(*-throw-by-value-catch-by-reference)
}

}  // namespace backplane::gradcheck
