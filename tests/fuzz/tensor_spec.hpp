// A tensor as a few settings, which can be changed one by one and made into the same tensor again and again.
#pragma once

#include <backplane/tensor.hpp>

#include "fuzz/choices.hpp"
#include "probe/reals.hpp"

namespace backplane::fuzz {

using gradcheck::reals_of;

enum class Arrangement : uint8_t { dense, column_major, reversed, spaced, last_two_swapped, count };
enum class Filling : uint8_t { like_model, heavy_diagonal, constant, sprinkled, scaled, count };

struct TensorSpec {
  std::vector<int64_t> shape;
  DType dtype = float64;
  /// Beyond these values, integers repeat them and reals are drawn from their range.
  std::vector<double> model{-1, 1};
  Filling filling = Filling::like_model;
  /// What `constant` and `sprinkled` put in, and what `scaled` multiplies by.
  double special = 0;
  Arrangement arrangement = Arrangement::dense;
  /// A bit for each dim that has stride 0. The largest dims have that too, as far as is needed to store the rest.
  uint32_t broadcast_dims = 0;
  bool needs_gradient = true;

  static TensorSpec like(const Tensor& tensor);
  static TensorSpec chosen(Choices& choices);

  void choose_layout(Choices& choices);
  void choose_filling(Choices& choices);
  /// A shape that no tensor can have is an Error.
  Tensor make() const;
  std::string text() const;
};

/// The same shape, dtype and elements. NaN matches NaN. Dims of stride 0 in both are looked at once.
bool are_identical(const Tensor& a, const Tensor& b);

}  // namespace backplane::fuzz
