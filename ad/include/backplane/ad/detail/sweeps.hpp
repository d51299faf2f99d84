// The two passes over a tape's entries. Entry 0 stands for every constant. An input, or a result of an external call,
// refers to itself with a slope of 1, so that both passes leave its derivative in place.
#pragma once

#include <backplane/ad/detail/recording.hpp>

namespace backplane::ad::detail {

/// Passes the adjoints of the entries [first, end) on to their operands, newest first, and leaves zeros behind.
/// An entry whose adjoint is zero is skipped: what no result depends on may well have a slope that is not finite.
template <class V>
[[gnu::noinline]] void sweep_backward(const Entry<V>* entries, V* adjoints, std::size_t first, std::size_t end) {
  if (end <= first) return;
  // An operand is often the entry just before. Its adjoint then stays in a register, which halves the time of a chain.
  V adjoint = adjoints[end - 1];
  for (std::size_t i = end; i-- > first;) {
    if (is_zero(adjoint)) {
      adjoints[i] = V();
      adjoint = adjoints[i - 1];
      continue;
    }
    const Entry<V>& entry = entries[i];
    const std::size_t a = entry.a();
    const std::size_t b = entry.b();
    const V to_a = adjoint * entry.slope_a;
    const V to_b = adjoint * entry.slope_b;
    adjoints[i] = V();
    adjoint = adjoints[i - 1];
    if (b == i - 1) {
      adjoint += to_b;
      adjoints[a] += to_a;
    } else if (a == i - 1) {
      adjoint += to_a;
      adjoints[b] += to_b;
    } else {
      adjoints[a] += to_a;
      adjoints[b] += to_b;
    }
  }
  adjoints[first - 1] = adjoint;
}

/// `slope` times `derivative`, where a derivative of zero outweighs a slope that is not finite.
template <class V>
V passed_on(const V& slope, const V& derivative) {
  return is_zero(derivative) ? V() : slope * derivative;
}

/// Computes the tangents of the entries [1, end) from those of the inputs. `moves` says of each entry whether it
/// depends on an input that moves. Only then does its tangent meet a slope, which may be infinite: 0 times that is not
/// 0.
template <class V>
[[gnu::noinline]] void sweep_forward(const Entry<V>* entries, V* tangents, uint8_t* moves, std::size_t end) {
  for (std::size_t i = 1; i < end; ++i) {
    const Entry<V>& entry = entries[i];
    const std::size_t a = entry.a();
    const std::size_t b = entry.b();
    tangents[i] =
        (moves[a] != 0 ? entry.slope_a * tangents[a] : V()) + (moves[b] != 0 ? entry.slope_b * tangents[b] : V());
    moves[i] = moves[a] | moves[b];
  }
}

}  // namespace backplane::ad::detail
