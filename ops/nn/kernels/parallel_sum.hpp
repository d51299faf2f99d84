// Adds up one array for each of many items, such as each image's share of a weight's gradient.
#pragma once

#include <cstdint>

namespace backplane::kernels {

template <class T>
struct ItemAdder {
  void (*add)(const void* body, int64_t begin, int64_t end, T* sums);
  const void* body;
};

template <class T>
void run_parallel_sum(int64_t count, int64_t grain, T* sums, int64_t width, ItemAdder<T> adder);

/// Sets sums[0, width) to the total of the items [0, count), on the host's threads. body(begin, end, partial) adds
/// those items to `partial`, which starts as zeros. Partial sums are joined pairwise and in a fixed order, so the
/// result is accurate and repeats exactly.
template <class T, class Body>
void parallel_sum(int64_t count, int64_t grain, T* sums, int64_t width, const Body& body) {
  const auto add = [](const void* erased, int64_t begin, int64_t end, T* partial) {
    (*static_cast<const Body*>(erased))(begin, end, partial);
  };
  run_parallel_sum<T>(count, grain, sums, width, {add, &body});
}

}  // namespace backplane::kernels
