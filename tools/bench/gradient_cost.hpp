#pragma once

namespace backplane::bench {

/// Shows what `grad` and the transform cost beside `backward()` on one long graph. Returns whether they stay near it.
bool show_gradient_cost();

}  // namespace backplane::bench
