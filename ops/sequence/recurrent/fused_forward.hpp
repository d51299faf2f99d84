// The kernel that runs a recurrence.
#pragma once

#include "kernels/packed_matrix.hpp"
#include "sequence/recurrent/cell_loops.hpp"
#include "sequence/recurrent/chunks.hpp"
#include "sequence/recurrent/recurrence.hpp"

namespace backplane::kernels {

template <class T>
class RecurrentForward {
 public:
  /// `results` comes with the first state, which is updated in place. `records` gets a row for each row of x, for the
  /// backward, unless it is undefined.
  RecurrentForward(const CellLoops<T>& cell, const RecurrentTensors& in, Dims counts, const RecurrentResults& results,
                   const Tensor& records)
      : cell_(cell),
        chunks_(counts),
        units_(in.memory0.size(1)),
        projects_(in.weight_hr.defined()),
        x_(rows_of<T>(in.x)),
        weight_ih_(whole_matrix<T>(in.weight_ih).transposed()),
        weight_hh_(whole_matrix<T>(in.weight_hh).transposed(), counts.rank()),
        weight_hr_(whole_matrix<T>(in.weight_hr).transposed(), counts.rank()),
        bias_ih_(data_or_null<T>(in.bias_ih)),
        bias_hh_(data_or_null<T>(in.bias_hh)),
        y_(mutable_rows_of<T>(results.y)),
        h_(mutable_rows_of<T>(results.h)),
        memory_(mutable_rows_of<T>(results.memory)),
        kept_records_(mutable_data_or_null<T>(records)),
        passing_records_({records.defined() ? 0 : chunks_.max_rows(), record_blocks * units_}),
        from_h_(counts[0], weight_ih_.columns),
        unprojected_(projects_ ? counts[0] : 0, units_) {}

  void run() const {
    const int64_t pitch = record_blocks * units_;
    for (const StepChunk& chunk : chunks_.all()) {
      T* const first = kept_records_ != nullptr ? kept_records_ + chunk.first_row * pitch : passing_records_.data();
      const DenseRows<T> records{first, from_h_.width, pitch};
      const MatrixView<T> from_x = records.to_write(0, chunk.rows);
      const MatrixView<const T> x = x_.to_read(chunk.first_row, chunk.rows);
      if (bias_ih_ != nullptr) {
        gemm_plus<T>(from_x, x, weight_ih_, {bias_ih_, from_x.rows, from_x.columns, 0, 1});
      } else {
        gemm<T>(from_x, x, weight_ih_);
      }
      chunks_.for_each_step(chunk, false, h_.width * from_h_.width, [&](int64_t step, int64_t begin, int64_t count) {
        run_step(records, chunks_.first_row(step) - chunk.first_row, begin, count);
        std::copy_n(h_[begin], count * h_.width, y_[chunks_.first_row(step) + begin]);
      });
    }
  }

 private:
  /// For `count` sequences from `first` on. Sequence i has the record `offset + i`.
  void run_step(const DenseRows<T>& records, int64_t offset, int64_t first, int64_t count) const {
    weight_hh_.multiply(from_h_.to_write(first, count), h_.to_read(first, count), bias_hh_);
    parallel_for(count, grain_for(cell_work * units_), [&](int64_t begin, int64_t end) {
      for (int64_t i = first + begin; i < first + end; ++i)
        cell_.forward(units_, records[offset + i], from_h_[i], memory_[i], projects_ ? unprojected_[i] : h_[i]);
    });
    if (projects_) weight_hr_.multiply(h_.to_write(first, count), unprojected_.to_read(first, count));
  }

  CellLoops<T> cell_;
  StepChunks chunks_;
  int64_t units_;
  bool projects_;
  DenseRows<const T> x_;
  MatrixView<const T> weight_ih_;
  PackedMatrix<T> weight_hh_;
  PackedMatrix<T> weight_hr_;
  const T* bias_ih_;
  const T* bias_hh_;
  DenseRows<T> y_;
  DenseRows<T> h_;
  DenseRows<T> memory_;
  T* kept_records_;
  /// One chunk's, if no backward will follow.
  Workspace<T> passing_records_;
  ScratchRows<T> from_h_;
  ScratchRows<T> unprojected_;
};

}  // namespace backplane::kernels
