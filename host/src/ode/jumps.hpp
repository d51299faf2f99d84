// Finds the jumps of a function that make the derivatives of the steps differ from those of the solution.
//
// Take y' = (y < 1 ? a : b). A larger `a` brings the switch forward, and so changes all that follows. But every step
// stays on its own side of the switch, so the derivative of the steps lacks that term, however short they are. A jump
// at a fixed time has no such term. A kink in the function is a jump in the slope of the first derivative, and so
// spoils the second in the same way.
#pragma once

#include "ode/integration.hpp"
#include "ode/sensitivities.hpp"

namespace backplane::host::ode {

/// A jump whose time depends on the state or on a parameter.
struct MovingJump {
  double time;
  /// The row whose slope jumps. Derivatives up to this order are right, and higher ones are not.
  int row;
};

class JumpFinder {
 public:
  /// It refers to all three.
  JumpFinder(const Problem& problem, const SlopeSource& source, const ParameterLine& line)
      : problem_(problem), source_(source), line_(line) {}

  void examine(const AcceptedStep& accepted);
  /// The first in the lowest row that has any.
  const std::optional<MovingJump>& found() const { return found_; }

 private:
  struct Sample {
    double t;
    Tensor rows;
    Tensor slope;
  };

  Sample sample(double t, const Tensor& rows) const;
  bool moves(const Sample& before, const std::function<double(const Tensor&)>& share_of_jump);

  const Problem& problem_;
  const SlopeSource& source_;
  const ParameterLine& line_;
  std::vector<double> largest_slopes_;
  std::optional<MovingJump> found_;
  Generator generator_{1};
};

}  // namespace backplane::host::ode
