// The equations of einsum, such as "...ij,...jk->...ik".
#pragma once

#include <backplane/shape.hpp>
#include <backplane/tensor.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace backplane::linalg {

/// Indices are numbered: A to Z, a to z, and then the dims under the ellipsis, counted from its end.
inline constexpr int64_t letter_count = 52;
inline constexpr int64_t index_count = letter_count + BP_MAX_RANK;

/// The index of every dim of every operand and of the result.
struct Equation {
  std::vector<Shape> operands;
  Shape result;
};

/// Checks the text against the operands' number and ranks, but not against their sizes.
Equation parse_equation(std::string_view text, TensorList operands);

/// For messages: "index 'j'" or "the ellipsis".
std::string index_name(int64_t index);

}  // namespace backplane::linalg
