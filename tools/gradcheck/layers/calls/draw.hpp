// Draws one call from a domain.
#pragma once

#include "calls/values.hpp"

namespace backplane::gradcheck {

/// From this size on, a case costs enough that its other dims are kept few, and it gets fewer attempts.
inline constexpr int64_t min_costly_size = 300;

/// A variant for which every setting is chosen at random.
inline constexpr std::size_t random_variant = SIZE_MAX;

enum class SizeMode {
  /// Small sizes that all differ, and no broadcasting.
  distinct,
  /// Sizes from 1 to 4, and some broadcasting.
  tiny,
  /// Sizes from 2 to 3, and much broadcasting.
  broadcast,
  /// The dim numbered `dim` has `size`, and the others are small.
  one_dim,
  /// Every dim has about `size`.
  all_dims
};

/// What kind of case to draw.
struct CaseSpec {
  const Domain* domain = nullptr;
  DType dtype = float64;
  SizeMode size_mode = SizeMode::distinct;
  std::size_t dim = 0;
  int64_t size = 0;
  ValueSpec values{};
  /// Variants 0, 1, 2... take the values of each setting in order, and variant 1 leaves out the optional tensors.
  /// Beyond those, the choice is random.
  std::size_t variant = 0;
  /// For a domain with an example: how far from it, relative to each value.
  double example_radius = 0;
  /// Among the inputs that can be broadcast, the only one that is, in every dim.
  std::optional<std::size_t> stretched_input{};
};

/// A call, with the choices that led to it, so that it can be drawn again at other sizes.
struct DrawnCase {
  CaseSpec spec;
  Binding binding;
  /// For each parameter, the index of its setting; for a `Tensor?`, 1 if it is left out.
  std::vector<std::size_t> choices;
  Call call;
};

/// The dims that `one_dim` numbers: the named ones, and two of each variadic name.
std::vector<std::string> dims_of(const Domain& domain);

/// Later attempts allow larger sizes, for operators that refuse small ones.
/// A call that cannot be built, or would be too large, is an Error.
DrawnCase draw_case(Operator op, const CaseSpec& spec, int attempt, Generator& random);
/// Fresh values for the same choices and other sizes.
DrawnCase redraw(DrawnCase drawn, Binding binding, Generator& random);

}  // namespace backplane::gradcheck
