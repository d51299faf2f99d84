#include "average.hpp"

#include <backplane/mpi/detail.hpp>
#include <cmath>

#include "agreement.hpp"
#include "transfer.hpp"
#include "world.hpp"

namespace backplane::mpi {
namespace {

void agree_on_layout(TensorList tensors) {
  Intent intent("averages gradients");
  intent.add("the number of parameters", "has ", tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    intent.add(message("parameter ", i), "has ", tensors[i].dtype(), ' ', tensors[i].shape());
  }
  agree(intent);
}

/// For each tensor the number of ranks that give it, and then the total weight.
std::vector<double> take_census(const std::vector<bool>& gives, double weight) {
  std::vector<double> mine(gives.begin(), gives.end());
  // A NaN carries one rank's bad weight to all.
  mine.push_back(weight >= 0 ? weight : NAN);
  const Tensor census = tensor(mine);
  reduce_everywhere(census, census, Reduction::sum);
  std::vector<double> totals = census.to_vector();
  detail::check_weights(totals.back(), weight);
  return totals;
}

/// Scales as it copies, so that the sum of the ranks' messages is the mean.
void pack(const Tensor& x, double share, const Tensor& slot) {
  const Tensor dense = x.to(slot.dtype()).contiguous();
  dispatch_floating(slot.dtype(), [&]<class T> {
    const T* in = dense.data<T>();
    T* out = slot.mutable_data<T>();
    parallel_for(slot.numel(), default_grain, [&, factor = static_cast<T>(share)](int64_t begin, int64_t end) {
      std::transform(in + begin, in + end, out + begin, [factor](T value) { return value * factor; });
    });
  });
}

}  // namespace

std::vector<Tensor> Average::forward(Context& /*ctx*/, TensorList tensors, Dims missing, double weight) {
  std::vector<bool> gives(tensors.size(), weight > 0);
  for (const int64_t position : missing) {
    require(position >= 0 && position < std::ssize(tensors), "there is no tensor ", position, " to be missing");
    gives[position] = false;
  }
  agree_on_layout(tensors);
  const std::vector<double> census = take_census(gives, weight);

  std::vector<Tensor> results(tensors.begin(), tensors.end());
  results.push_back(backplane::detail::generate({std::ssize(tensors)}, [&](int64_t i) { return census[i] > 0; }));
  if (world().size == 1) return results;

  std::vector<std::size_t> sent;
  int64_t length = 0;
  DType widest = float32;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (census[i] == 0) continue;
    sent.push_back(i);
    length += tensors[i].numel();
    widest = std::max(widest, tensors[i].dtype());
  }
  const Tensor packed = empty({length}, widest);
  for (int64_t offset = 0; const std::size_t i : sent) {
    results[i] = packed.as_strided(tensors[i].shape(), row_major_strides(tensors[i].shape()), offset);
    offset += tensors[i].numel();
    if (gives[i]) {
      pack(tensors[i], weight / census.back(), results[i]);
    } else {
      results[i].copy_from(scalar(0));
    }
  }
  reduce_everywhere(packed, packed, Reduction::sum);
  for (const std::size_t i : sent) results[i] = results[i].to(tensors[i].dtype());
  return results;
}

}  // namespace backplane::mpi
