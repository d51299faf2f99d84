// A set of valid calls of an operator: one [[check]] of a manifest, or what was inferred without one.
#pragma once

#include "calls/call.hpp"
#include "calls/shape_pattern.hpp"

namespace backplane::gradcheck {

enum class Structure { none, spd, symmetric, full_rank, separated, simplex, diagonally_dominant };

inline constexpr std::array<std::string_view, 7> structure_names{
    "", "spd", "symmetric", "full_rank", "separated", "simplex", "diagonally_dominant"};

struct TensorHint {
  std::optional<ShapePattern> shape;
  /// For a floating tensor.
  std::optional<Range> range;
  /// For an int64 tensor: low <= i < high.
  std::optional<std::pair<SizeExpression, SizeExpression>> integer_range;
  /// None for a floating tensor, which is tried in each dtype.
  std::optional<DType> dtype;
  Structure structure = Structure::none;
};

/// A value for an argument that is not a tensor. An int or an int[] may depend on the sizes.
struct Setting {
  Value value;
  std::vector<SizeExpression> integers{};
};

struct ArgumentHint {
  /// One for a Tensor, and one for each item of a Tensor[]. None leaves a `Tensor?` out.
  std::vector<TensorHint> tensors;
  /// None leaves the argument to its default.
  std::vector<Setting> settings;
};

struct Domain {
  /// One for each parameter.
  std::vector<ArgumentHint> args;
  /// A reason not to check the operator; else empty.
  std::string skip;
  bool allows_empty = false;
  int64_t max_size = INT64_MAX;
};

}  // namespace backplane::gradcheck
