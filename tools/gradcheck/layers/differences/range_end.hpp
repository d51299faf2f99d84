// Checks a gradient on the end of a closed range, where no central difference fits.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

/// Whether some coordinate lies on a closed end of its range.
bool is_on_closed_end(const Probe& probe);

/// If the gradient has a finite limit from inside the range, it must have that value on the end. Throws a Fault if not.
void check_closed_ends(Probe& probe, Generator& random);

}  // namespace backplane::gradcheck
