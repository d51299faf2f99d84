#include <backplane/batches.hpp>
#include <backplane/sampling.hpp>

#include "checks.hpp"

namespace backplane {

Batches::Batches(int64_t rows, const BatchOptions& options) : rows_(rows), options_(options) {
  host::require_at_least("Batches", "rows", rows, 0);
  host::require_at_least("Batches", "size", options.size, 1);
}

int64_t Batches::per_epoch() const {
  return rows_ / options_.size + (rows_ % options_.size != 0 && !options_.drop_last ? 1 : 0);
}

std::vector<Tensor> Batches::epoch(int64_t number) const {
  host::require_at_least("Batches", "an epoch's number", number, 0);
  Generator seeds(options_.seed);
  seeds.discard(number);
  Generator generator(seeds());
  const Tensor order = options_.shuffle ? randperm(rows_, generator) : arange(rows_);
  std::vector<Tensor> batches;
  for (int64_t first = 0; std::ssize(batches) < per_epoch(); first += batches.back().numel()) {
    batches.push_back(order.as_strided({std::min(options_.size, rows_ - first)}, {1}, first));
  }
  return batches;
}

}  // namespace backplane
