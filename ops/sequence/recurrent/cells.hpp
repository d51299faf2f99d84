// One step of an LSTM and of a GRU, and its gradients, for tensors and SIMD packs alike.
//
// A cell gets two terms for each gate: `from_x` is weight_ih x + bias_ih, and `from_h` is weight_hh h + bias_hh. Its
// memory is the state that it reads element by element: an LSTM's c, and a GRU's h.
#pragma once

#include <array>

namespace backplane::kernels {

/// With the memory, these are all that a step's gradients need.
inline constexpr int activation_count = 4;
template <class V>
using Activations = std::array<V, activation_count>;

template <class V, int Gates>
struct CellGradients {
  std::array<V, Gates> from_x;
  std::array<V, Gates> from_h;
  V memory;
};

struct LstmCell {
  static constexpr int gates = 4;
  /// Whether each gate uses only the sum of its two terms, which then have the same gradient.
  static constexpr bool sums_terms = true;

  template <class V>
  static Activations<V> activate(const std::array<V, gates>& from_x, const std::array<V, gates>& from_h) {
    const auto term = [&](int gate) { return from_x[gate] + from_h[gate]; };
    return {sigmoid(term(0)), sigmoid(term(1)), tanh(term(2)), sigmoid(term(3))};
  }
  template <class V>
  static V next_memory(const Activations<V>& activations, const V& c) {
    const auto& [input, forget, candidate, out] = activations;
    return forget * c + input * candidate;
  }
  template <class V>
  static V output(const Activations<V>& activations, const V& next_c) {
    return activations[3] * tanh(next_c);
  }
  template <class V>
  static CellGradients<V, gates> gradients(const Activations<V>& activations, const V& c, const V& of_output,
                                           const V& of_next_c) {
    const auto& [input, forget, candidate, out] = activations;
    const V squashed = tanh(next_memory(activations, c));
    const V g = of_next_c + of_output * out * (1 - squashed * squashed);
    const std::array<V, gates> terms{g * candidate * (input * (1 - input)), g * c * (forget * (1 - forget)),
                                     g * input * (1 - candidate * candidate), of_output * squashed * (out * (1 - out))};
    return {terms, terms, g * forget};
  }
};

struct GruCell {
  static constexpr int gates = 3;
  static constexpr bool sums_terms = false;

  template <class V>
  static Activations<V> activate(const std::array<V, gates>& from_x, const std::array<V, gates>& from_h) {
    const V reset = sigmoid(from_x[0] + from_h[0]);
    return {reset, sigmoid(from_x[1] + from_h[1]), tanh(from_x[2] + reset * from_h[2]), from_h[2]};
  }
  template <class V>
  static V next_memory(const Activations<V>& activations, const V& h) {
    const auto& [reset, update, candidate, recalled] = activations;
    return candidate + update * (h - candidate);
  }
  template <class V>
  static V output(const Activations<V>& /*activations*/, const V& next_h) {
    return next_h;
  }
  template <class V>
  static CellGradients<V, gates> gradients(const Activations<V>& activations, const V& h, const V& of_output,
                                           const V& of_next_h) {
    const auto& [reset, update, candidate, recalled] = activations;
    const V g = of_output + of_next_h;
    const V of_candidate = g * (1 - update) * (1 - candidate * candidate);
    const V of_reset = of_candidate * recalled * (reset * (1 - reset));
    const V of_update = g * (h - candidate) * (update * (1 - update));
    return {{of_reset, of_update, of_candidate}, {of_reset, of_update, of_candidate * reset}, g * update};
  }
};

}  // namespace backplane::kernels
