// One step of an LSTM and of a GRU, and its gradients, for tensors and SIMD packs alike.
//
// A cell gets two terms for each gate: `from_x` is weight_ih x + bias_ih, and `from_h` is weight_hh h + bias_hh. Its
// memory is the state that it reads element by element: an LSTM's c, and a GRU's h.
#pragma once

#include <array>

#include "kernels/sigmoid_slope.hpp"

namespace backplane::kernels {

/// With the memory, these are all that a step's gradients need. They are the gates before their sigmoid or tanh: a gate
/// that has been rounded to 1 no longer tells its slope.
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
    return {term(0), term(1), term(2), term(3)};
  }
  template <class V>
  static V next_memory(const Activations<V>& activations, const V& c) {
    const auto& [input, forget, candidate, out] = activations;
    return sigmoid(forget) * c + sigmoid(input) * tanh(candidate);
  }
  template <class V>
  static V output(const Activations<V>& activations, const V& next_c) {
    return sigmoid(activations[3]) * tanh(next_c);
  }
  template <class V>
  static CellGradients<V, gates> gradients(const Activations<V>& activations, const V& c, const V& of_output,
                                           const V& of_next_c) {
    const auto& [input, forget, candidate, out] = activations;
    const V admitted = sigmoid(input);
    const V kept = sigmoid(forget);
    const V proposed = tanh(candidate);
    const V next_c = kept * c + admitted * proposed;
    const V g = of_next_c + formulas::tanh_gradient(of_output * sigmoid(out), next_c);
    const std::array<V, gates> terms{g * proposed * sigmoid_slope(input), g * c * sigmoid_slope(forget),
                                     formulas::tanh_gradient(g * admitted, candidate),
                                     of_output * tanh(next_c) * sigmoid_slope(out)};
    return {terms, terms, g * kept};
  }
};

struct GruCell {
  static constexpr int gates = 3;
  static constexpr bool sums_terms = false;

  template <class V>
  static Activations<V> activate(const std::array<V, gates>& from_x, const std::array<V, gates>& from_h) {
    const V reset = from_x[0] + from_h[0];
    return {reset, from_x[1] + from_h[1], from_x[2] + sigmoid(reset) * from_h[2], from_h[2]};
  }
  template <class V>
  static V next_memory(const Activations<V>& activations, const V& h) {
    const auto& [reset, update, candidate, recalled] = activations;
    return sigmoid(-update) * tanh(candidate) + sigmoid(update) * h;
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
    const V of_candidate = formulas::tanh_gradient(g * sigmoid(-update), candidate);
    const V of_reset = of_candidate * recalled * sigmoid_slope(reset);
    const V of_update = g * (h - tanh(candidate)) * sigmoid_slope(update);
    return {
        {of_reset, of_update, of_candidate}, {of_reset, of_update, of_candidate * sigmoid(reset)}, g * sigmoid(update)};
  }
};

}  // namespace backplane::kernels
