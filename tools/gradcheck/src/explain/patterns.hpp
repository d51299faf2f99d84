// Hypotheses about how a wrong Jacobian relates to the right one. One is named only if it holds for all the evidence.
#pragma once

#include "method/entry.hpp"

namespace backplane::gradcheck {

struct Pattern {
  std::string name;
  std::string explanation;
};

/// Both whole Jacobians at one point.
struct Specimen {
  std::vector<Segment> inputs;
  std::vector<Segment> outputs;
  Vector point;
  Jacobians jacobians;

  /// None if the point cannot be checked, is too large, or trips a guard.
  static std::optional<Specimen> of(const Problem& problem);

  /// Null if the input was left out.
  const Segment* input(const std::string& name) const;
  bool is_wrong_in(const std::string& name) const;
};

/// What is wrong with the gradient of `input`. Right specimens count too: a factor that is sometimes 1 is no constant.
std::optional<Pattern> jacobian_pattern(const std::vector<Specimen>& specimens, const std::string& input);

}  // namespace backplane::gradcheck
