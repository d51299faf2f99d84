// Makes a failing case as small, and its values as simple, as they can be while it still fails.
#pragma once

#include "calls/draw.hpp"

namespace backplane::gradcheck {

/// Whether a case still has the fault. The last case for which it returns true is the one that is kept.
using StillFails = std::function<bool(const DrawnCase&)>;

void shrink_sizes(DrawnCase& drawn, const StillFails& still_fails, Generator& random);
void simplify_values(DrawnCase& drawn, const StillFails& still_fails);

/// Fresh values for other sizes; none if they cannot be built.
std::optional<DrawnCase> try_redraw(const DrawnCase& drawn, const Binding& binding, Generator& random);
/// The same case with other elements for one tensor; none if its constraints do not allow them.
std::optional<DrawnCase> with_values(DrawnCase drawn, std::size_t tensor, const Vector& values);

}  // namespace backplane::gradcheck
