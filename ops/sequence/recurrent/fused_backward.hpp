// The kernel for a recurrence's first derivatives: back-propagation through time, from the forward's records.
#pragma once

#include "kernels/packed_matrix.hpp"
#include "sequence/recurrent/cell_loops.hpp"
#include "sequence/recurrent/chunks.hpp"
#include "sequence/recurrent/recurrence.hpp"

namespace backplane::kernels {

template <class T>
class RecurrentBackward {
 public:
  /// It fills those of `grads` that are defined. Their h0 and memory0 always are, and come with the gradients of the
  /// last state, which are carried back in place. `of_y` may be undefined.
  RecurrentBackward(const CellLoops<T>& cell, const RecurrentTensors& in, Dims counts, const Tensor& y,
                    const Tensor& records, const Tensor& of_y, const RecurrentTensors& grads)
      : cell_(cell),
        chunks_(counts),
        in_(in),
        grads_(grads),
        units_(in.memory0.size(1)),
        projects_(in.weight_hr.defined()),
        weight_hh_(whole_matrix<T>(in.weight_hh), counts.rank()),
        weight_hr_(whole_matrix<T>(in.weight_hr), counts.rank()),
        h0_(rows_of<T>(in.h0)),
        y_(rows_of<T>(y)),
        records_(rows_of<T>(records)),
        of_y_{data_or_null<T>(of_y), y_.width},
        of_h_(mutable_rows_of<T>(grads.h0)),
        of_memory_(mutable_rows_of<T>(grads.memory0)),
        of_unprojected_(projects_ ? counts[0] : 0, units_),
        of_from_x_(chunks_.max_rows(), in.weight_hh.size(0)),
        separate_of_from_h_(cell.sums_terms ? 0 : chunks_.max_rows(), of_from_x_.width),
        of_from_h_(cell.sums_terms ? of_from_x_ : separate_of_from_h_),
        previous_h_(chunks_.max_rows(), y_.width),
        unprojected_(projects_ ? chunks_.max_rows() : 0, units_),
        of_projected_(projects_ ? chunks_.max_rows() : 0, y_.width) {}

  void run() const {
    for (auto chunk = chunks_.all().rbegin(); chunk != chunks_.all().rend(); ++chunk) {
      chunks_.for_each_step(*chunk, true, in_.weight_hh.numel(),
                            [&](int64_t step, int64_t first, int64_t count) { run_step(*chunk, step, first, count); });
      add_products(*chunk, chunk != chunks_.all().rbegin());
    }
    if (has_equal_biases()) grads_.bias_hh.copy_from(grads_.bias_ih);
  }

 private:
  bool has_equal_biases() const { return cell_.sums_terms && grads_.bias_ih.defined() && grads_.bias_hh.defined(); }

  /// For `count` sequences from `first` on.
  void run_step(const StepChunk& chunk, int64_t step, int64_t first, int64_t count) const {
    const int64_t row = chunks_.first_row(step);
    const int64_t in_chunk = row - chunk.first_row;
    if (of_y_.data != nullptr) add_elements(of_h_[first], of_y_[row + first], count * y_.width);
    if (projects_) weight_hr_.multiply(of_unprojected_.to_write(first, count), of_h_.to_read(first, count));
    parallel_for(count, grain_for(cell_work * units_), [&](int64_t begin, int64_t end) {
      for (int64_t i = first + begin; i < first + end; ++i) {
        cell_.backward(units_, records_[row + i], projects_ ? of_unprojected_[i] : of_h_[i], of_memory_[i],
                       of_from_x_[in_chunk + i], of_from_h_[in_chunk + i]);
        std::copy_n(step == 0 ? h0_[i] : y_[chunks_.first_row(step - 1) + i], y_.width, previous_h_[in_chunk + i]);
        if (!projects_) continue;
        cell_.output(units_, records_[row + i], unprojected_[in_chunk + i]);
        std::copy_n(of_h_[i], y_.width, of_projected_[in_chunk + i]);
      }
    });
    weight_hh_.multiply(of_h_.to_write(first, count), of_from_h_.to_read(in_chunk + first, count));
  }

  /// A chunk's share of the gradients of x and the parameters.
  void add_products(const StepChunk& chunk, bool adds) const {
    const auto add_product = [&](const Tensor& sums, MatrixView<const T> left, MatrixView<const T> right) {
      if (!sums.defined()) return;
      gemm<T>(row_major(sums.mutable_data<T>(), left.columns, right.columns), left.transposed(), right, 1, adds);
    };
    const MatrixView<const T> of_from_x = of_from_x_.to_read(0, chunk.rows);
    const MatrixView<const T> of_from_h = of_from_h_.to_read(0, chunk.rows);
    if (grads_.x.defined()) {
      gemm<T>(mutable_rows_of<T>(grads_.x).to_write(chunk.first_row, chunk.rows), of_from_x,
              whole_matrix<T>(in_.weight_ih));
    }
    add_product(grads_.weight_ih, of_from_x, rows_of<T>(in_.x).to_read(chunk.first_row, chunk.rows));
    add_product(grads_.weight_hh, of_from_h, previous_h_.to_read(0, chunk.rows));
    add_product(grads_.weight_hr, of_projected_.to_read(0, chunk.rows), unprojected_.to_read(0, chunk.rows));

    const std::vector<T> ones(chunk.rows, 1);
    add_product(grads_.bias_ih, row_major(ones.data(), chunk.rows, 1), of_from_x);
    if (!has_equal_biases()) add_product(grads_.bias_hh, row_major(ones.data(), chunk.rows, 1), of_from_h);
  }

  CellLoops<T> cell_;
  StepChunks chunks_;
  const RecurrentTensors& in_;
  const RecurrentTensors& grads_;
  int64_t units_;
  bool projects_;
  PackedMatrix<T> weight_hh_;
  PackedMatrix<T> weight_hr_;
  DenseRows<const T> h0_;
  DenseRows<const T> y_;
  DenseRows<const T> records_;
  DenseRows<const T> of_y_;
  // These have a row for each sequence.
  DenseRows<T> of_h_;
  DenseRows<T> of_memory_;
  ScratchRows<T> of_unprojected_;
  // These have the rows of one chunk.
  ScratchRows<T> of_from_x_;
  ScratchRows<T> separate_of_from_h_;
  const DenseRows<T>& of_from_h_;
  ScratchRows<T> previous_h_;
  ScratchRows<T> unprojected_;
  ScratchRows<T> of_projected_;
};

}  // namespace backplane::kernels
