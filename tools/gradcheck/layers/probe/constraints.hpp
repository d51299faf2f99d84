// Keeps steps inside a set of matrices or vectors, by making some elements depend on the others.
#pragma once

#include "probe/problem.hpp"

namespace backplane::gradcheck {

inline bool has_dependent_elements(const Input& input) { return !input.copies.empty() || input.simplex_size > 0; }

/// Sets the dependent elements of `values`, which are a step away from the input's own values, `base`.
void impose_constraints(const Input& input, std::span<const double> base, std::span<double> values);

/// Turns a gradient into that by the free elements, with 0 for the dependent ones. It is the transpose of the above.
void restrict_gradient(const Input& input, std::span<const double> base, std::span<double> gradient);

/// Fills in the element that moves with the entry's, if one does.
void add_partner(Entry& entry, const Input& input);

/// How to read the entry's derivative; empty if its element moves alone.
std::string note_on_partner(const Entry& entry, const Input& input);

}  // namespace backplane::gradcheck
