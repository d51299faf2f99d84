#pragma once

namespace backplane::bench {

/// Reads the n elements of a vector, or the n rows of a matrix, one by one in each way that there is. Prints backward's
/// time for each read as n grows, and returns whether it stays about level.
bool show_scaling();

}  // namespace backplane::bench
