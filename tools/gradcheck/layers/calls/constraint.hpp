// What makes the values of one tensor valid.
#pragma once

#include "probe/problem.hpp"

namespace backplane::gradcheck {

/// A hint's `kind`. `simplex` and `increasing` are for the last dim, and the others for the last two.
enum class Structure { none, spd, symmetric, full_rank, separated, simplex, diagonally_dominant, increasing };

inline constexpr std::array<std::string_view, 8> structure_names{
    "", "spd", "symmetric", "full_rank", "separated", "simplex", "diagonally_dominant", "increasing"};

/// The names of the two int64 inputs that make a vector of values a matrix in compressed sparse rows.
struct CsrIndices {
  std::string row_pointers;
  std::string columns;
};

struct Constraint {
  Range range{};
  /// Whether the low end, and the high end, belong to the range.
  std::array<bool, 2> closed{};
  /// For the values of a CSR matrix, that of the matrix.
  Structure structure = Structure::none;
  /// A floating input whose gradient is not checked.
  bool is_constant = false;
  /// The name of an input that every element exceeds, after broadcasting; else empty.
  std::string above{};
  std::optional<CsrIndices> csr{};
  /// Its values came from a set, a generator or the caller, so no others may be made up for it.
  bool is_given = false;
  /// As in Input.
  bool is_pinned = false;

  bool admits(double value) const {
    return (value > range.low || (closed[0] && value == range.low)) &&
           (value < range.high || (closed[1] && value == range.high));
  }
  /// Whether each element can be replaced by any other in the range.
  bool has_free_elements() const { return structure == Structure::none && above.empty() && !csr && !is_given; }
};

}  // namespace backplane::gradcheck
