#pragma once

namespace backplane::bench {

/// Reads or writes the n elements of a vector, or the n rows of a matrix, one by one with each kind of indexing. Prints
/// the time for each as n grows, and returns whether it stays about constant.
bool show_scaling();

}  // namespace backplane::bench
