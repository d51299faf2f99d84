#include <backplane/function.hpp>
#include <backplane/parallel.hpp>
#include <backplane/random.hpp>

#include "kernels/family.hpp"

namespace backplane::kernels {
namespace {

/// Element i takes draw i of one stream, so neither the layout nor the number of threads matters.
template <class T>
void drop_elements(const Tensor& x, double p, int64_t seed, const Tensor& y) {
  // Seeds that differ by the generator's increment would otherwise give one stream, shifted.
  const uint64_t start = Generator(static_cast<uint64_t>(seed))();
  // Draws are compared in 53 bits, so that the threshold for a p of 1 fits in an int64.
  const auto keep_threshold = static_cast<int64_t>(p * 0x1p53);
  const T scale = p < 1 ? 1 / (1 - p) : 0;
  parallel_for(x.numel(), grain_for(4), [=, from = x.data<T>(), to = y.mutable_data<T>()](int64_t begin, int64_t end) {
    const auto draw = [=](int64_t i) { return Generator(start + static_cast<uint64_t>(i) * Generator::increment)(); };
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) {
      to[i] = from[i] * (scale * static_cast<T>(static_cast<int64_t>(draw(i) >> 11) >= keep_threshold));
    }
  });
}

struct Dropout : Function<Dropout> {
  static constexpr auto signature = "dropout(Tensor x, float p, int seed) -> Tensor";
  static constexpr auto description =
      "Zeroes each element with probability p and divides the others by 1 - p; a seed always picks the same ones";

  static Tensor forward(Context& ctx, const Tensor& x, double p, int64_t seed) {
    require(p >= 0 && p <= 1, "p must be from 0 to 1, but is ", p);
    if (p == 0) return x;
    Tensor y = ctx.recycle_or_empty(x);
    dispatch_floating(x.dtype(), [&]<class T> { drop_elements<T>(x, p, seed, y); });
    return y;
  }
  // The seed makes the same mask again, so none is kept.
  static Tensor backward(const Context& /*ctx*/, const Tensor& grad, double p, int64_t seed) {
    return apply(grad, p, seed);
  }
};

const Registered<Dropout> dropouts;

}  // namespace
}  // namespace backplane::kernels
