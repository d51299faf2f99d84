// What the sweep runs: each kind of work in the ten workloads, at the benchmark's size and at others.
#pragma once

#include <backplane/tensor.hpp>
#include <functional>
#include <string_view>
#include <vector>

namespace backplane::bench {

enum class Layout : bool { dense, transposed };

struct Variant {
  /// What they mean is up to the family.
  Shape sizes;
  DType dtype = float32;
  /// The first input's.
  Layout layout = Layout::dense;
};

struct Trial {
  std::function<void()> run;
  /// Of one run, in the family's unit.
  double work;
};

/// Variants of one computation, whose rates are compared with each other.
struct Family {
  std::string_view name;
  /// The meaning of a variant's sizes.
  std::string_view legend;
  /// The unit of the rate, which is a trial's work per second, divided by 10^9.
  std::string_view unit;
  std::vector<Variant> variants;
  Trial (*prepare)(const Variant&);
};

std::vector<Family> all_families();

}  // namespace backplane::bench
