#include "nn/kernels/parallel_sum.hpp"

#include <backplane/parallel.hpp>
#include <map>
#include <mutex>

#include "nn/kernels/buffers.hpp"
#include "nn/kernels/segments.hpp"

namespace backplane::kernels {
namespace {

constexpr int64_t max_sequential_items = 128;

template <class T>
[[gnu::noinline]] void sum_items_pairwise(int64_t begin, int64_t end, T* sums, int64_t width, ItemAdder<T> adder) {
  if (end - begin <= max_sequential_items || width == 0) {
    std::fill_n(sums, width, 0);
    return adder.add(adder.body, begin, end, sums);
  }
  const int64_t middle = begin + (end - begin) / 2;
  sum_items_pairwise(begin, middle, sums, width, adder);
  const Workspace<T> second_half({width});
  sum_items_pairwise(middle, end, second_half.data(), width, adder);
  add_elements(sums, second_half.data(), width);
}

}  // namespace

template <class T>
void run_parallel_sum(int64_t count, int64_t grain, T* sums, int64_t width, ItemAdder<T> adder) {
  if (count == 0) std::fill_n(sums, width, 0);
  std::mutex mutex;
  std::map<int64_t, Tensor> later_parts;
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    if (begin == 0) return sum_items_pairwise(begin, end, sums, width, adder);
    Tensor part = empty({width}, dtype_of<T>);
    sum_items_pairwise(begin, end, part.mutable_data<T>(), width, adder);
    const std::scoped_lock lock(mutex);
    later_parts.emplace(begin, std::move(part));
  });
  for (const auto& [begin, part] : later_parts) add_elements(sums, part.template data<T>(), width);
}

template void run_parallel_sum(int64_t, int64_t, float*, int64_t, ItemAdder<float>);
template void run_parallel_sum(int64_t, int64_t, double*, int64_t, ItemAdder<double>);

}  // namespace backplane::kernels
