// Each kind of function that the library takes, as an operator and an example of its arguments.
#pragma once

#include "calls/domain.hpp"

namespace backplane::gradcheck {

/// It borrows the caller's callbacks.
struct Subject {
  Operator op;
  /// Keeps `op` alive if it was made here.
  std::optional<OwnedOperator> owned{};
  /// Empty if there is none.
  Example example{};
  /// By parameter: the floating inputs whose gradients are not to be checked.
  std::set<std::size_t> constants{};
  /// For a hint that names none.
  DTypes dtypes = floating_dtypes;
  bool mixes_dtypes = false;
};

Subject subject_from(Operator op, const Example& example);
Subject subject_from(const TensorFunction& function, const std::vector<Tensor>& example, const Options& options);
Subject subject_from(const JacobianFunction& function, const std::vector<Vector>& example, const Options& options);
/// `names` are those of the arrays, or empty for x0, x1 and so on.
Subject subject_from(const VjpFunction& function, const std::vector<Vector>& example, const Options& options,
                     std::vector<std::string> names = {});
/// For `as_vjp`. An input has only one range, so with a range for each element, each is an input of its own.
Subject subject_from_pair(const VjpFunction& function, std::span<const double> example, const Options& options);

void require_valid_for_inputs(const Options& options, std::size_t inputs);

}  // namespace backplane::gradcheck
