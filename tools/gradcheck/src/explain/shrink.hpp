// Making a failing sample as small and as plain as it can be while it still fails.
#pragma once

#include "search/sample.hpp"

namespace backplane::gradcheck {

/// Whether a sample has the fault at hand. The last sample for which it said so is the one that is kept.
using StillFails = std::function<bool(const Sample&)>;

void shrink_sizes(Sample& sample, const StillFails& still_fails, Generator& random);
void simplify_values(Sample& sample, const StillFails& still_fails);

/// Fresh values for other sizes; none if they cannot be built.
std::optional<Sample> try_redraw(const Sample& sample, const Binding& binding, Generator& random);
/// The same sample with other elements for one tensor; none if they leave its range.
std::optional<Sample> with_values(Sample sample, std::size_t tensor, const Vector& values);

}  // namespace backplane::gradcheck
