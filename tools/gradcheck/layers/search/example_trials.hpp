// Calls of a forward that differ from its example in a few ways only.
#pragma once

#include "calls/draw.hpp"

namespace backplane::gradcheck {

class ExampleTrials {
 public:
  struct ExampleTensor {
    std::size_t parameter;
    std::size_t item;
    std::string name;
    Tensor value;
  };

  /// None if the forward refuses.
  using Outputs = std::optional<std::vector<Tensor>>;

  ExampleTrials(const Domain& domain, Call example);

  /// Whether the domain has one hint for each of the example's tensors, and none of them is for a sparse matrix.
  bool fits_domain() const { return fits_domain_; }
  /// All members below number the tensors as this does.
  const std::vector<ExampleTensor>& tensors() const { return tensors_; }
  TensorHint& hint_in(Domain& domain, std::size_t tensor) const;

  /// A domain whose only call is the example.
  const Domain& example_domain() const { return example_domain_; }
  /// Whether one of the example's tensors has the range and the structure of `hint`.
  bool example_keeps(std::size_t tensor, const TensorHint& hint) const;

  /// Ordinary values of this scale, from a domain with exact shapes. None if they cannot be drawn.
  std::optional<std::vector<Tensor>> draw(const Domain& domain, double scale, Generator& random) const;
  /// With the example's other arguments.
  Outputs run_with(const std::vector<Tensor>& tensors) const;

 private:
  Call example_;
  std::vector<ExampleTensor> tensors_;
  Domain example_domain_;
  DType dtype_ = float64;
  bool fits_domain_ = true;
};

/// Whether the forward took the call, and no output is NaN. An infinity may be an overflow, and can be allowed.
bool is_finite(const ExampleTrials::Outputs& outputs, bool allows_infinity = false);
bool are_equal(const ExampleTrials::Outputs& a, const ExampleTrials::Outputs& b);

}  // namespace backplane::gradcheck
