#include <backplane/nn/init.hpp>
#include <backplane/ops.hpp>

#include "checks.hpp"

namespace backplane::nn::init {
namespace {

template <class Draw>
Tensor fill_with(const char* who, const Tensor& target, const Draw& draw) {
  require(is_floating(target.dtype()), who, ": the tensor must be floating, but is ", target.dtype());
  const NoGrad no_grad;
  Generator generator(api().next_random());
  dispatch_floating(target.dtype(), [&]<class T> {
    target.copy_from(detail::generate(target.shape(), [&](int64_t) { return static_cast<T>(draw(generator)); }));
  });
  return target;
}

struct Fans {
  Fans(const char* who, const Tensor& weight) {
    require(weight.rank() >= 2, who, ": a weight is [outputs, inputs, ...], but this one is ", weight.shape());
    const int64_t kernel = weight.shape().from(2).product();
    in = std::max<int64_t>(weight.size(1) * kernel, 1);
    out = weight.size(0) * kernel;
  }

  double xavier_deviation() const { return std::sqrt(2.0 / (in + out)); }
  double kaiming_deviation() const { return 1 / std::sqrt(in); }

  int64_t in;
  int64_t out;
};

Tensor uniform_with_deviation(const Tensor& target, double deviation) {
  return uniform(target, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation);
}

}  // namespace

Tensor constant(const Tensor& target, double value) {
  const NoGrad no_grad;
  target.copy_from(scalar(value));
  return target;
}

Tensor uniform(const Tensor& target, double low, double high) {
  host::require_not_negative("init::uniform", "high - low", high - low);
  return fill_with("init::uniform", target, [=](Generator& random) { return low + (high - low) * random.uniform(); });
}

Tensor normal(const Tensor& target, double mean, double deviation) {
  host::require_not_negative("init::normal", "deviation", deviation);
  return fill_with("init::normal", target, [=](Generator& random) { return mean + deviation * random.normal(); });
}

Tensor truncated_normal(const Tensor& target, double mean, double deviation, double limit) {
  host::require_not_negative("init::truncated_normal", "deviation", deviation);
  host::require_positive("init::truncated_normal", "limit", limit);
  return fill_with("init::truncated_normal", target, [=](Generator& random) {
    // Rejection sampling. Few normal draws would fall within a narrow limit, so the proposals are then uniform.
    while (true) {
      const double z = limit < 1 ? limit * (2 * random.uniform() - 1) : random.normal();
      if (limit < 1 ? random.uniform() < std::exp(-z * z / 2) : std::abs(z) <= limit) return mean + deviation * z;
    }
  });
}

Tensor xavier_uniform(const Tensor& weight, double gain) {
  return uniform_with_deviation(weight, std::abs(gain) * Fans("init::xavier_uniform", weight).xavier_deviation());
}

Tensor xavier_normal(const Tensor& weight, double gain) {
  return normal(weight, 0, std::abs(gain) * Fans("init::xavier_normal", weight).xavier_deviation());
}

Tensor kaiming_uniform(const Tensor& weight, double gain) {
  return uniform_with_deviation(weight, std::abs(gain) * Fans("init::kaiming_uniform", weight).kaiming_deviation());
}

Tensor kaiming_normal(const Tensor& weight, double gain) {
  return normal(weight, 0, std::abs(gain) * Fans("init::kaiming_normal", weight).kaiming_deviation());
}

Tensor orthogonal(const Tensor& weight, double gain) {
  const int64_t columns = Fans("init::orthogonal", weight).in;
  const int64_t rows = weight.size(0);
  if (weight.numel() == 0) return weight;
  const NoGrad no_grad;
  // qr leaves no negative entry on r's diagonal, so every orthogonal matrix is as likely as any other.
  const auto [q, r] = qr(randn({std::max(rows, columns), std::min(rows, columns)}, weight.dtype()));
  const Tensor tall = q * gain;
  weight.copy_from(reshape(rows < columns ? tall.T() : tall, weight.shape()));
  return weight;
}

}  // namespace backplane::nn::init
