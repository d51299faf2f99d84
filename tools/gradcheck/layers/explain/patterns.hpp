// Hypotheses about how a wrong Jacobian relates to the right one. One is named only if it holds for all the evidence.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

/// The backward's whole Jacobian and the numeric one, at one point.
struct JacobianPair {
  std::vector<Segment> inputs;
  std::vector<Segment> outputs;
  Vector point;
  Jacobians jacobians;

  /// None if the point cannot be checked, is too large, or trips a guard.
  static std::optional<JacobianPair> of(const Problem& problem);

  /// Null if the input was left out.
  const Segment* input(const std::string& name) const;
  bool is_wrong_in(const std::string& name) const;
  /// The largest error by an input that it has, over the largest true slope.
  double relative_error_in(const std::string& name) const;
};

/// "gradient of x" or "second derivative by x".
std::string derivative_name(const std::string& input, int order);

/// How the gradient of `input` is wrong. Pairs that agree count too: a factor that is sometimes 1 is not constant.
/// `shown` is the fault that is to be explained, and has an entry.
std::optional<Pattern> jacobian_pattern(const std::vector<JacobianPair>& pairs, const std::string& input,
                                        const Fault& shown);

/// The same, if it is one that affects every entry alike, such as a constant factor.
std::optional<Pattern> uniform_pattern(const std::vector<JacobianPair>& pairs, const std::string& input,
                                       const Fault& shown);

}  // namespace backplane::gradcheck
