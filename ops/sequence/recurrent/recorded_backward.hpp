// A recurrence's gradients made of operators, so that they can be differentiated. It runs the steps again.
#pragma once

#include <backplane/ops.hpp>

#include "sequence/recurrent/cells.hpp"
#include "sequence/recurrent/recurrence.hpp"

namespace backplane::kernels {

template <class Cell>
class RecordedRecurrence {
 public:
  RecordedRecurrence(const RecurrentTensors& in, Dims counts) : in_(in), counts_(counts) {
    Tensor h = in.h0;
    Tensor memory = in.memory0;
    for (const Tensor& from_x : split(linear(in.x, in.weight_ih, in.bias_ih), counts)) {
      h = previous_h_.emplace_back(slice(h, 0, 0, from_x.size(0)));
      memory = previous_memory_.emplace_back(slice(memory, 0, 0, from_x.size(0)));
      activations_.push_back(Cell::activate(by_gate(from_x), by_gate(linear(h, in.weight_hh, in.bias_hh))));
      memory = Cell::next_memory(activations_.back(), memory);
      h = unprojected_.emplace_back(Cell::output(activations_.back(), memory));
      if (in.weight_hr.defined()) h = linear(h, in.weight_hr);
    }
  }

  /// All of `upstream` is defined.
  RecurrentTensors gradients(const RecurrentResults& upstream) const {
    const std::vector<Tensor> of_y = split(upstream.y, counts_);
    std::vector<Tensor> of_from_x(counts_.size());
    std::vector<Tensor> of_from_h(counts_.size());
    std::vector<Tensor> of_projected(counts_.size());
    Tensor of_h = slice(upstream.h, 0, 0, counts_.back());
    Tensor of_memory = slice(upstream.memory, 0, 0, counts_.back());
    for (int64_t step = counts_.rank() - 1; step >= 0; --step) {
      if (const int64_t continuing = of_h.size(0); continuing < counts_[step]) {
        // The other sequences end at this step.
        of_h = cat({of_h, slice(upstream.h, 0, continuing, counts_[step])});
        of_memory = cat({of_memory, slice(upstream.memory, 0, continuing, counts_[step])});
      }
      of_h = of_projected[step] = of_h + of_y[step];
      if (in_.weight_hr.defined()) of_h = matmul(of_h, in_.weight_hr);
      const auto cell = Cell::gradients(activations_[step], previous_memory_[step], of_h, of_memory);
      of_from_x[step] = cat(cell.from_x, 1);
      of_from_h[step] = Cell::sums_terms ? of_from_x[step] : cat(cell.from_h, 1);
      of_h = matmul(of_from_h[step], in_.weight_hh);
      of_memory = cell.memory;
    }
    const Tensor all_of_from_x = cat(of_from_x);
    const Tensor all_of_from_h = Cell::sums_terms ? all_of_from_x : cat(of_from_h);
    return {.x = matmul(all_of_from_x, in_.weight_ih),
            .weight_ih = matmul(all_of_from_x.T(), in_.x),
            .weight_hh = matmul(all_of_from_h.T(), cat(previous_h_)),
            .bias_ih = in_.bias_ih.defined() ? sum(all_of_from_x, 0) : Tensor(),
            .bias_hh = in_.bias_hh.defined() ? sum(all_of_from_h, 0) : Tensor(),
            .h0 = of_h,
            .memory0 = of_memory,
            .weight_hr = in_.weight_hr.defined() ? matmul(cat(of_projected).T(), cat(unprojected_)) : Tensor()};
  }

 private:
  static std::array<Tensor, Cell::gates> by_gate(const Tensor& terms) {
    std::array<Tensor, Cell::gates> gates;
    std::ranges::move(split(terms, Shape::filled(Cell::gates, terms.size(1) / Cell::gates), 1), gates.begin());
    return gates;
  }

  const RecurrentTensors& in_;
  Dims counts_;
  // One for each step.
  std::vector<Tensor> previous_h_;
  std::vector<Tensor> previous_memory_;
  std::vector<Activations<Tensor>> activations_;
  std::vector<Tensor> unprojected_;
};

}  // namespace backplane::kernels
