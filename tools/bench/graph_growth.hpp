#pragma once

namespace backplane::bench {

/// Empties the caches and the heap, so that where the next graph lies does not depend on those before it.
void release_free_memory();

/// Prints the time and the memory of each node as graphs grow, and returns whether they stay about constant.
bool show_graph_growth();
/// Prints the process's memory during a long training with changing shapes, and returns whether it stays flat.
bool show_training_memory();

}  // namespace backplane::bench
