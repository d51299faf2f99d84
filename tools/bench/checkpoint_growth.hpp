#pragma once

namespace backplane::bench {

/// Prints how many states are alive at most when a loop is halved again and again, with a checkpoint around each half.
/// Returns whether that grows only with the logarithm of the steps.
bool show_checkpoint_growth();

}  // namespace backplane::bench
