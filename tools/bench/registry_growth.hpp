#pragma once

namespace backplane::bench {

/// Runs `backplane` and `gradcheck` on 1,000 and 10,000 operators, registered in several ways. Prints the time and the
/// memory for each operator, and returns whether they stay about constant.
bool show_registry_growth();

}  // namespace backplane::bench
