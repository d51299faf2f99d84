// Runs an optimiser's rule for one element over a whole parameter, in one vectorised pass on the host's threads.
#pragma once

#include <backplane/parallel.hpp>
#include <cmath>
#include <limits>

namespace backplane::host {

/// A running mean whose gradient has died decays into the subnormal numbers and stays there, where arithmetic is
/// many times slower. This ends it at zero.
template <class T>
[[gnu::always_inline]] inline T without_subnormals(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? 0 : value;
}

template <class Rule>
[[gnu::always_inline]] inline void run_rule(const Rule rule, int64_t begin, int64_t end) {
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) rule(i);
}

#ifdef __x86_64__
// Without FMA, so that the results are the same on every CPU.
template <class Rule>
[[gnu::target("avx2")]] void run_rule_with_avx2(const Rule& rule, int64_t begin, int64_t end) {
  run_rule(rule, begin, end);
}
#endif

/// Calls rule(i) for each i of [0, count). The rule captures by value, and touches only the elements at i.
template <class Rule>
void update_elements(int64_t count, const Rule& rule) {
  parallel_for(count, grain_for(4), [&](int64_t begin, int64_t end) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return run_rule_with_avx2(rule, begin, end);
#endif
    run_rule(rule, begin, end);
  });
}

}  // namespace backplane::host
