// A recurrent layer over packed sequences, which are stored a step at a time and without padding. Step t has one row
// for each of the first counts[t] sequences, so the longest come first: lengths 3, 2, 2 give counts 3, 3, 1.
#pragma once

#include <backplane/tensors.hpp>

namespace backplane::kernels {

/// The inputs of a recurrence, or their gradients. The biases and the projection `weight_hr` may be undefined.
struct RecurrentTensors {
  static constexpr std::size_t count = 8;

  Tensor x;
  Tensor weight_ih;
  Tensor weight_hh;
  Tensor bias_ih;
  Tensor bias_hh;
  Tensor h0;
  Tensor memory0;
  Tensor weight_hr;

  /// From item(position among the inputs).
  template <class Item>
  static RecurrentTensors made_by(const Item& item) {
    return {item(0), item(1), item(2), item(3), item(4), item(5), item(6), item(7)};
  }
  Tensors<count> in_order() const { return {x, weight_ih, weight_hh, bias_ih, bias_hh, h0, memory0, weight_hr}; }
};

/// The results of a recurrence, or their gradients: every step's h, packed, and each sequence's last state.
struct RecurrentResults {
  Tensor y;
  Tensor h;
  Tensor memory;
};

/// These take checked shapes. A GRU's memory0 is its h0.
RecurrentResults packed_lstm(const RecurrentTensors& in, Dims counts);
RecurrentResults packed_gru(const RecurrentTensors& in, Dims counts);

}  // namespace backplane::kernels
