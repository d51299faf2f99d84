// Arbitrary calls. Arguments drawn from nothing would nearly all fail the first check, so each call starts as one of
// the reference cases, which every operator has, and is then edited any number of times.
#pragma once

#include <backplane/operator.hpp>
#include <variant>

#include "fuzz/tensor_spec.hpp"

namespace backplane::fuzz {

struct LeftToDefault {};

/// std::monostate is None.
using ArgumentSpec = std::variant<LeftToDefault, std::monostate, TensorSpec, std::vector<TensorSpec>, bool, int64_t,
                                  double, std::string, std::vector<int64_t>, std::vector<double>>;

struct CallSpec {
  Operator op;
  std::vector<ArgumentSpec> args;
  /// Whether its numbers are still ordinary ones, on which two ways of computing agree.
  bool is_tame = true;

  /// The first byte numbers the operator. It uses up the choices.
  static CallSpec chosen(Choices& choices);
  static std::size_t operator_count();

  std::vector<TensorSpec*> tensors();
  /// `inputs` has a tensor for each of tensors(). The values borrow from them and from this.
  std::vector<bp_value> values(std::span<const Tensor> inputs) const;
  std::string text() const;
};

}  // namespace backplane::fuzz
