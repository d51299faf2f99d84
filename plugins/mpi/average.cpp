#include "average.hpp"

#include <backplane/mpi/detail.hpp>
#include <cmath>

#include "agreement.hpp"
#include "transfer.hpp"
#include "world.hpp"

namespace backplane::mpi {
namespace {

void agree_on_layout(TensorList tensors) {
  CallDescription description("averages gradients");
  description.add("the number of parameters", "has ", tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    description.add(message("parameter ", i), "has ", tensors[i].dtype(), ' ', tensors[i].shape());
  }
  require_same_call(description);
}

/// For each tensor the number of ranks that contribute to it, and then the total weight.
std::vector<double> sum_counts_and_weights(const std::vector<bool>& contributes, double weight) {
  std::vector<double> mine(contributes.begin(), contributes.end());
  // A NaN carries one rank's bad weight to all.
  mine.push_back(weight >= 0 ? weight : NAN);
  const Tensor sums = tensor(mine);
  all_reduce_into(sums, sums, Reduction::sum);
  std::vector<double> totals = sums.to_vector();
  detail::check_weights(totals.back(), weight);
  return totals;
}

/// Scales as it copies, so that the sum of the ranks' messages is the mean.
void pack(const Tensor& x, double scale, const Tensor& slot) {
  const Tensor dense = x.to(slot.dtype()).contiguous();
  dispatch_floating(slot.dtype(), [&]<class T> {
    const T* in = dense.data<T>();
    T* out = slot.mutable_data<T>();
    parallel_for(slot.numel(), default_grain, [&, factor = static_cast<T>(scale)](int64_t begin, int64_t end) {
      std::transform(in + begin, in + end, out + begin, [factor](T value) { return value * factor; });
    });
  });
}

}  // namespace

std::vector<Tensor> Average::forward(Context& /*ctx*/, TensorList tensors, Dims missing, double weight) {
  std::vector<bool> contributes(tensors.size(), weight > 0);
  for (const int64_t position : missing) {
    require(position >= 0 && position < std::ssize(tensors), "there is no tensor ", position, " to be missing");
    contributes[position] = false;
  }
  agree_on_layout(tensors);
  const std::vector<double> totals = sum_counts_and_weights(contributes, weight);

  std::vector<Tensor> results(tensors.begin(), tensors.end());
  results.push_back(backplane::detail::generate({std::ssize(tensors)}, [&](int64_t i) { return totals[i] > 0; }));
  if (world().size == 1) return results;

  std::vector<std::size_t> sent;
  int64_t length = 0;
  DType widest = float32;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (totals[i] == 0) continue;
    sent.push_back(i);
    length += tensors[i].numel();
    widest = promote(widest, tensors[i].dtype());
  }
  const Tensor packed = empty({length}, widest);
  for (int64_t offset = 0; const std::size_t i : sent) {
    results[i] = packed.as_strided(tensors[i].shape(), row_major_strides(tensors[i].shape()), offset);
    offset += tensors[i].numel();
    if (contributes[i]) {
      pack(tensors[i], weight / totals.back(), results[i]);
    } else {
      results[i].copy_from(scalar(0));
    }
  }
  all_reduce_into(packed, packed, Reduction::sum);
  for (const std::size_t i : sent) results[i] = results[i].to(tensors[i].dtype());
  return results;
}

}  // namespace backplane::mpi
