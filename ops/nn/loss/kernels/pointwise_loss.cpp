#include "nn/loss/kernels/pointwise_loss.hpp"

#include "kernels/round_up.hpp"
#include "nn/kernels/parallel_sum.hpp"
#include "nn/kernels/segments.hpp"

namespace backplane::kernels {
namespace {

/// The total of a loop's results over dense inputs of one shape. They are made a chunk at a time and never stored.
template <class T>
double total_of_losses(const DenseLoop& loop, const Tensor& x, const Tensor& target) {
  constexpr int64_t chunk = 1024;
  const int64_t count = x.numel();
  const T* predicted = x.data<T>();
  const T* wanted = target.data<T>();
  double total = 0;
  parallel_sum(divide_up(count, chunk), grain_for(chunk), &total, 1, [&](int64_t begin, int64_t end, double* partial) {
    alignas(64) std::array<T, chunk> losses;
    for (int64_t first = begin * chunk; first < end * chunk; first += chunk) {
      const std::array<const void*, 2> in{predicted + first, wanted + first};
      const int64_t length = std::min(chunk, count - first);
      loop.run(loop.formula, losses.data(), in.data(), length);
      *partial += sum_of_elements(losses.data(), length);
    }
  });
  return total;
}

}  // namespace

double reduce_losses(const DenseLoop& loop, const Tensor& x, const Tensor& target, LossReduction reduction) {
  const Shape shape = broadcast_shapes(x.shape(), target.shape());
  const auto dense = [&](const Tensor& input) {
    return input.shape() == shape ? input.contiguous() : input.broadcast_to(shape).contiguous();
  };
  const double total =
      dispatch_floating(x.dtype(), [&]<class T> { return total_of_losses<T>(loop, dense(x), dense(target)); });
  return reduced_loss(reduction, total, shape.product());
}

}  // namespace backplane::kernels
