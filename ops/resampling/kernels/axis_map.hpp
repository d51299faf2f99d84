// Linear maps that act on one axis of a tensor each. Resizing in any mode is a few of them, and so is its gradient.
#pragma once

#include <backplane/create.hpp>
#include <optional>
#include <span>

namespace backplane::kernels {

/// A sparse matrix by rows. Output i is the sum of weights[k] * input[sources[k]] over the taps k from starts[i] to
/// before starts[i + 1].
struct AxisMap {
  int64_t inputs;
  int64_t outputs;
  Tensor starts;
  Tensor sources;
  Tensor weights;

  /// taps_of(output, add) calls add(input, weight), at most `max_taps` times.
  template <class TapsOf>
  static AxisMap of(int64_t inputs, int64_t outputs, int64_t max_taps, const TapsOf& taps_of) {
    const AxisMap map{inputs, outputs, empty({outputs + 1}, int64), empty({outputs, max_taps}, int64),
                      empty({outputs, max_taps}, float64)};
    auto* first_taps = map.starts.mutable_data<int64_t>();
    int64_t count = first_taps[0] = 0;
    const auto add = [&count, from = map.sources.mutable_data<int64_t>(), factors = map.weights.mutable_data<double>()](
                         int64_t input, double weight) {
      from[count] = input;
      factors[count++] = weight;
    };
    for (int64_t output = 0; output < outputs; ++output) {
      taps_of(output, add);
      first_taps[output + 1] = count;
    }
    return map;
  }

  int64_t tap_count() const { return starts.data<int64_t>()[outputs]; }
  AxisMap transposed() const;
};

/// Fills y from x. Both are dense and have elements. `maps` has one for each of their last dims, or nothing for a dim
/// that stays as it is.
void apply_axis_maps(std::span<const std::optional<AxisMap>> maps, const Tensor& x, const Tensor& y);

}  // namespace backplane::kernels
