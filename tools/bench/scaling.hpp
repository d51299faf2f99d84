#pragma once

namespace backplane::bench {

/// Reads the n elements of a vector, or the n rows of a matrix, one by one with each kind of indexing. Prints
/// backward's time for each read as n grows, and returns whether it stays about constant.
bool show_scaling();

}  // namespace backplane::bench
