#pragma once

namespace backplane::bench {

/// Prints the cost of each part of a module, each tensor of a file and the like as their number grows tenfold, and that
/// of saving a transposed tensor. Returns whether no cost more than doubles.
bool show_host_growth();

}  // namespace backplane::bench
