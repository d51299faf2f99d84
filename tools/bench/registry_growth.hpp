#pragma once

namespace backplane::bench {

/// Has the programs beside this one load 1,000 and 10,000 operators, in each way that there is. Prints the time and the
/// memory for each operator, and returns whether they stay about level.
bool show_registry_growth();

}  // namespace backplane::bench
