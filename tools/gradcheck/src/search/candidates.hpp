// The shapes that a forward was seen to take, less those that say nothing new.
#pragma once

#include "search/plan.hpp"

namespace backplane::gradcheck {

/// One for each tensor whose shape is inferred; none for a `Tensor?` that was left out.
using CallShapes = std::vector<std::optional<Shape>>;

struct Candidate {
  Plan plan;
  /// In words.
  std::string assumptions;
  /// The inferred ones, of plain names and numbers unless they take any rank.
  std::vector<std::string> shapes;
  std::vector<CallShapes> taken;
  /// False if the forward takes only some sizes for the names.
  bool any_size;
};

class Candidates {
 public:
  /// The most general come first.
  void add(Candidate candidate);
  bool is_full() const;
  /// A few, and rather those that take any size.
  std::vector<Candidate> chosen() const;

 private:
  std::vector<Candidate> kept_;
};

}  // namespace backplane::gradcheck
