// The shape patterns that a forward accepted during inference, without the redundant ones.
#pragma once

#include "calls/domain.hpp"

namespace backplane::gradcheck {

/// One for each tensor whose shape is inferred; none for a `Tensor?` that was left out.
using CallShapes = std::vector<std::optional<Shape>>;

struct Candidate {
  Domain domain;
  /// What was assumed, for a note.
  std::string assumptions;
  /// The inferred shapes. They hold only names and numbers, unless they take any rank.
  std::vector<std::string> shapes;
  std::vector<CallShapes> taken;
  /// False if the forward takes only some sizes for the names.
  bool any_size;
};

class Candidates {
 public:
  /// Add the most general first.
  void add(Candidate candidate);
  bool is_full() const;
  /// A few of them, preferring those that take any size.
  std::vector<Candidate> chosen() const;

 private:
  std::vector<Candidate> kept_;
};

}  // namespace backplane::gradcheck
