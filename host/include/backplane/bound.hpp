// The bounds that lbfgs and least_squares take.
#pragma once

#include <backplane/structure.hpp>
#include <span>

namespace backplane {

/// One side of the variables' bounds, with an infinity where a variable has none. It is any of these:
///
///     0                       one number, or a tensor of rank 0, for all variables
///     Decay<double>{0, 0.1}   a structure like the start, whose parts broadcast to the start's
///     {0, 0.1}                a list or a tensor: one value for each element in the order of to_flat, or for each part
class Bound {
 public:
  Bound() = default;
  Bound(std::initializer_list<double> values) : values_(tensor(std::vector(values))) {}
  Bound(std::initializer_list<Tensor> parts) {
    const bool are_numbers = std::ranges::all_of(parts, [](const Tensor& part) { return part.rank() == 0; });
    *this = are_numbers ? Bound(detail::join_leaves(parts)) : Bound(std::vector(parts));
  }
  template <class Structure>
  Bound(const Structure& bound) {
    if constexpr (std::is_arithmetic_v<Structure>) {
      values_ = scalar(static_cast<double>(bound));
    } else if constexpr (std::derived_from<Structure, Tensor>) {
      values_ = bound;
    } else if constexpr (std::convertible_to<const Structure&, std::span<const double>>) {
      values_ = tensor(std::vector<double>(std::begin(bound), std::end(bound)));
    } else {
      parts_ = named_leaves(bound);
    }
  }

  /// Undefined unless it was a number, a list or a tensor.
  const Tensor& values() const { return values_; }
  /// Empty unless it was a structure.
  const std::optional<NamedTensors>& parts() const { return parts_; }

 private:
  Tensor values_;
  std::optional<NamedTensors> parts_;
};

}  // namespace backplane
