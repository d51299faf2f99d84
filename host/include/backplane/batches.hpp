#pragma once

#include <backplane/tensor.hpp>
#include <vector>

#pragma GCC visibility push(default)
namespace backplane {

struct BatchOptions {
  int64_t size = 32;
  bool shuffle = true;
  uint64_t seed = 0;
  /// Leaves out an epoch's last batch if that is short.
  bool drop_last = false;
};

/// The row numbers of mini-batches: `for (const Tensor& rows : batches.epoch(e)) train(x[rows], y[rows]);`.
/// An epoch's order depends only on the seed and the epoch, on any machine, so a run can be continued anywhere.
class Batches {
 public:
  explicit Batches(int64_t rows, const BatchOptions& options = {});

  int64_t per_epoch() const;
  /// Vectors of int64, which hold each row once, except those that `drop_last` drops.
  std::vector<Tensor> epoch(int64_t number) const;

 private:
  int64_t rows_;
  BatchOptions options_;
};

}  // namespace backplane
#pragma GCC visibility pop
