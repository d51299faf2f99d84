#include <backplane/batches.hpp>
#include <backplane/random.hpp>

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
  const Tensor order = arange(rows_);
  if (options_.shuffle) {
    Generator seeds(options_.seed);
    seeds.discard(number);
    Generator generator(seeds());
    // std::shuffle differs between standard libraries.
    auto* rows = order.mutable_data<int64_t>();
    for (int64_t left = rows_; left > 1; --left) std::swap(rows[left - 1], rows[generator.below(left)]);
  }
  std::vector<Tensor> batches;
  for (int64_t first = 0; std::ssize(batches) < per_epoch(); first += batches.back().numel()) {
    batches.push_back(order.as_strided({std::min(options_.size, rows_ - first)}, {1}, first));
  }
  return batches;
}

}  // namespace backplane
