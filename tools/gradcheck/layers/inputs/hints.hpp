#pragma once

#include <memory>

#include "calls/domain.hpp"

namespace backplane::gradcheck {

/// The [[check]] tables of some targets, which must have been loaded. Errors begin with "FILE:LINE:COLUMN: ".
class Hints {
 public:
  explicit Hints(const std::vector<std::string>& targets);
  ~Hints();

  /// Reads every hint, to refuse any that is wrong.
  void validate() const;
  /// Those of each table that names the operator, by its qualified name or by a bare name that finds it. What a table
  /// leaves out is not inferred here.
  std::vector<Domain> domains_for(Operator op) const;

 private:
  struct Manifests;
  std::unique_ptr<Manifests> manifests_;
};

}  // namespace backplane::gradcheck
