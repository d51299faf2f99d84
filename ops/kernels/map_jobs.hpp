// The machinery behind map.hpp: dense loops run chunk by chunk over tensors of any layout, on the host's threads.
#pragma once

#include <backplane/kernels/detail/map.hpp>

namespace backplane::kernels {

inline constexpr std::size_t max_map_jobs = 2;

enum class Store {
  overwrite,
  add,
  /// `out` is smaller than the shape that is run over, and gets the sums that undo broadcasting it.
  sum,
};

struct MapJob {
  DenseLoop loop;
  MapInputs inputs;
  Store store;
  Tensor out;
  /// How many times each term of a sum counts.
  double repeats = 1;
};

/// Runs over a shape that is not empty. The jobs run one after the other on each chunk, so an input that they share is
/// fetched from memory once, and only the last of them to read it may overwrite it.
void run_jobs(Dims shape, List<MapJob> jobs);

}  // namespace backplane::kernels
