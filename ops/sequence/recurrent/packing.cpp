#include "sequence/recurrent/packing.hpp"

#include <backplane/ops.hpp>
#include <numeric>

namespace backplane::kernels {
namespace {

/// The inverse of index_select. Rows that were not selected are 0.
Tensor rows_put_back(const Tensor& selected, const Tensor& index, int64_t rows) {
  return index_add(zeros({rows, selected.size(1)}, selected.dtype()), 0, index, selected);
}

}  // namespace

SequencePacking::SequencePacking(int64_t steps, int64_t batch, const Tensor& lengths, bool reverse)
    : steps_(steps), batch_(batch), reverse_(reverse) {
  if (lengths.defined()) {
    require(lengths.shape() == Dims{batch}, "lengths must be [", batch, "], one for each sequence, but is ",
            lengths.shape());
  }
  if (!lengths.defined() || batch == 0) {
    // An empty batch may have more steps than could be listed.
    counts_.assign(batch == 0 ? 1 : steps, batch);
    return;
  }
  const std::vector<int64_t> length = lengths.to_vector<int64_t>();
  for (const int64_t each : length)
    require(each >= 1 && each <= steps, "lengths must be from 1 to ", steps, ", the steps of x, but one is ", each);
  std::vector<int64_t> order(batch);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t sequence) { return std::pair(-length[sequence], sequence); });

  counts_.resize(length[order[0]]);
  std::vector<int64_t> rows;
  for (int64_t step = 0; step < std::ssize(counts_); ++step) {
    for (const int64_t sequence : order) {
      if (length[sequence] <= step) break;
      rows.push_back((reverse ? length[sequence] - 1 - step : step) * batch + sequence);
      ++counts_[step];
    }
  }
  order_ = tensor(order);
  rows_ = tensor(rows);
}

Tensor SequencePacking::pack(const Tensor& padded) const {
  const Shape matrix{steps_ * batch_, padded.size(2)};
  if (rows_.defined()) return index_select(reshape(padded, matrix), 0, rows_);
  return reshape(reverse_ ? flip(padded, 0) : padded, matrix);
}

Tensor SequencePacking::unpack(const Tensor& packed) const {
  const Shape shape{steps_, batch_, packed.size(1)};
  if (rows_.defined()) return reshape(rows_put_back(packed, rows_, steps_ * batch_), shape);
  return reverse_ ? flip(reshape(packed, shape), 0) : reshape(packed, shape);
}

Tensor SequencePacking::sort(const Tensor& state) const {
  return order_.defined() ? index_select(state, 0, order_) : state;
}

Tensor SequencePacking::unsort(const Tensor& state) const {
  return order_.defined() ? rows_put_back(state, order_, batch_) : state;
}

}  // namespace backplane::kernels
