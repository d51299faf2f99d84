#include "point/reference.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// How far each output moves when the inputs move by a few ulps of their format. No forward can be more accurate.
Vector conditioning_of(Probe& probe, const Vector& exact, Generator& random) {
  constexpr int samples = 4;
  Vector change(exact.size());
  for (int sample = 0; sample < samples; ++sample) {
    const Vector moved = probe.evaluate_reference(perturbed(probe, probe.point(), 0, random)).value_or(exact);
    for (std::size_t i = 0; i < exact.size(); ++i) change[i] = std::max(change[i], std::abs(moved[i] - exact[i]));
  }
  return change;
}

}  // namespace

std::optional<Fault> compare_with_reference(Probe& probe, Generator& random) {
  const std::optional<Vector> exact = probe.evaluate_reference(probe.point());
  if (!exact || !std::isfinite(norm(*exact))) return std::nullopt;
  const Precision& precision = probe.precision();
  std::optional<Vector> conditioning;
  for (const Segment& output : probe.outputs()) {
    const double tolerance = precision.rtol * largest_of(output.of(*exact)) + precision.smallest;
    for (std::size_t i = output.offset; i < output.end(); ++i) {
      const double value = probe.value()[i];
      if (std::abs(value - (*exact)[i]) <= tolerance) continue;
      if (!conditioning) conditioning = conditioning_of(probe, *exact, random);
      if (std::abs(value - (*exact)[i]) <= tolerance + safety_factor * (*conditioning)[i]) continue;
      const int digits = digits_to_differ(value, (*exact)[i]);
      return make_fault(FaultKind::reference, reference_subject, "The forward gives ", output.element_name(i), " = ",
                        number_text(value, digits), ", but the reference gives ", number_text((*exact)[i], digits),
                        '.');
    }
  }
  return std::nullopt;
}

}  // namespace backplane::gradcheck
