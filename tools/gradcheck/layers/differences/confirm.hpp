// Guards against false positives: the tests that a suspect entry must also fail before it is reported.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

/// Marks the values that operators often special-case: 0, ±1, other short binary fractions, and any value that occurs
/// twice.
std::vector<bool> exact_coordinates(const Vector& x);

/// Moves each coordinate that is not `kept` at random, by up to `fraction` of its distance to the nearest of 0 and ±1,
/// but at least by a few ulps. So a point in a narrow region around one of those values stays in it.
Vector perturbed(const Probe& probe, const Vector& x, double fraction, Generator& random,
                 const std::vector<bool>& kept = {});

/// How much each element of the gradient changes when the inputs and the upstream gradient change by a few ulps. That
/// is the conditioning of the problem: no backward can be expected to be more accurate.
Vector gradient_noise(Probe& probe, const Vector& x, const Vector& upstream, Generator& random,
                      const std::vector<bool>& kept = {});

/// Beside a removable singularity, as that of sin(x)/x, a right backward divides a difference of outputs by the
/// distance to it. That rounding error varies too slowly to be measured as noise.
bool may_be_cancellation(const Probe& probe, double x, std::size_t output, const Comparison& comparison);

/// Whether a suspect entry is off by more than the backward's own noise explains.
bool exceeds_noise(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate,
                   const Comparison& comparison, Generator& random, const std::vector<bool>& kept = {});

/// Whether an error is confined to the probe's point, and is not negligible beside the slopes around it.
bool stands_out_from_neighbours(Probe& probe, std::size_t output, std::size_t coordinate, const Comparison& comparison,
                                Generator& random);

enum class Confirmation {
  dismissed,
  /// Close by the backward has no right digit either, but only because it loses them to rounding.
  imprecise,
  /// It is wrong in the same way at fresh points nearby.
  wrong
};

Confirmation confirm_nearby(Probe& probe, std::size_t output, std::size_t coordinate, const Comparison& comparison,
                            Generator& random);

/// The Fault for an entry. `text`, if given, replaces the part of the message that shows the numeric slope.
Fault mismatch_at(const Probe& probe, FaultKind kind, std::size_t output, std::size_t coordinate,
                  const Comparison& comparison, const std::string& text = "");

/// What the faults in the derivatives by one input are called.
inline std::string subject_of(const Segment& input) { return "gradient of " + input.name; }

}  // namespace backplane::gradcheck
