// From a plan and a recipe to one call.
#pragma once

#include "search/values.hpp"

namespace backplane::gradcheck {

enum class Sizing {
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

struct Recipe {
  const Plan* plan = nullptr;
  DType dtype = float64;
  Sizing sizing = Sizing::distinct;
  std::size_t dim = 0;
  int64_t size = 0;
  ValueRecipe values{};
  /// Consecutive turns go through every value of every setting, and leave out each optional tensor.
  std::size_t turn = 0;
};

struct Sample {
  Recipe recipe;
  Binding binding;
  /// For each parameter, the index of its setting; for a `Tensor?`, 1 if it is left out.
  std::vector<std::size_t> choices;
  Call call;
};

/// The dims that `one_dim` numbers: the named ones, and two of each variadic name.
std::vector<std::string> dims_of(const Plan& plan);

/// Later attempts allow larger sizes, for operators that refuse small ones.
/// A call that cannot be built, or would be too large, is an Error.
Sample draw_sample(Operator op, const Recipe& recipe, int attempt, Generator& random);
/// Fresh values for the same choices and other sizes.
Sample redraw(Sample sample, Binding binding, Generator& random);

const TensorHint& hint_for(const Sample& sample, const TensorSlot& slot);

}  // namespace backplane::gradcheck
