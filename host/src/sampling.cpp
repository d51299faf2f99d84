// The distributions of <random> and std::shuffle differ between standard libraries, so none is used here.
#include <backplane/sampling.hpp>
#include <backplane/span.hpp>
#include <numeric>

#include "checks.hpp"

namespace backplane {
namespace {

/// Sums the weights as shares of the largest, which cannot overflow.
void draw_with_replacement(std::span<int64_t> drawn, std::span<const double> weights, Generator& generator) {
  const double largest = std::ranges::max(weights);
  std::vector<double> sums(weights.size());
  double total = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) sums[i] = total += weights[i] / largest;
  // The point is below the total, and the first sum above it is never one that a weight of 0 has left unchanged.
  for (int64_t& position : drawn) position = std::ranges::upper_bound(sums, generator.uniform() * total) - sums.begin();
}

/// Each position waits for an exponential time whose rate is its weight. They then arrive in the order of successive
/// draws. The logarithms of the times stay in range for any weights.
void draw_without_replacement(std::span<int64_t> drawn, std::span<const double> weights, Generator& generator) {
  std::vector<std::pair<double, int64_t>> arrivals;
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    if (weights[i] > 0) arrivals.emplace_back(std::log(-std::log1p(-generator.uniform())) - std::log(weights[i]), i);
  }
  const auto last = arrivals.begin() + std::ssize(drawn);
  std::partial_sort(arrivals.begin(), last, arrivals.end());
  std::transform(arrivals.begin(), last, drawn.begin(), [](const auto& arrival) { return arrival.second; });
}

Tensor dense_doubles(const char* who, const char* name, const Tensor& values) {
  require(is_floating(values.dtype()), who, ": ", name, " must be floating, but are ", values.dtype());
  return values.detach().to(float64).contiguous();
}

}  // namespace

Tensor randint(int64_t low, int64_t high, Dims shape, Generator& generator) {
  require(low < high, "randint: low must be below high, but they are ", low, " and ", high);
  const uint64_t range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  // 2^64 is no multiple of the range, and the draws that are left over would favour some results.
  const uint64_t left_over = -range % range;
  return detail::generate(shape, [&](int64_t /*i*/) {
    uint64_t bits = generator();
    while (bits < left_over) bits = generator();
    return static_cast<int64_t>(static_cast<uint64_t>(low) + bits % range);
  });
}

Tensor randperm(int64_t n, Generator& generator) {
  host::require_at_least("randperm", "n", n, 0);
  Tensor order = empty({n}, int64);
  auto* items = order.mutable_data<int64_t>();
  std::iota(items, items + n, int64_t{0});
  for (int64_t left = n; left > 1; --left) std::swap(items[left - 1], items[generator.below(left)]);
  return order;
}

Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement, Generator& generator) {
  require(weights.rank() == 1 || weights.rank() == 2, "multinomial: weights must be a vector or a matrix, but are ",
          weights.shape());
  host::require_at_least("multinomial", "num_samples", num_samples, 1);
  const Tensor dense = dense_doubles("multinomial", "weights", weights);
  const int64_t rows = weights.rank() == 2 ? weights.size(0) : 1;
  const int64_t length = weights.size(-1);
  const auto row_of = [&](int64_t row) { return as_span<const double>(dense).subspan(row * length, length); };
  for (int64_t row = 0; row < rows; ++row) {
    int64_t positive = 0;
    for (const double weight : row_of(row)) {
      host::require_not_negative("multinomial", "a weight", weight);
      positive += weight > 0 ? 1 : 0;
    }
    require(positive > 0, "multinomial: row ", row, " has no positive weight");
    require(replacement || positive >= num_samples, "multinomial: ", num_samples,
            " samples without replacement need as many positive weights, but row ", row, " has ", positive);
  }

  Shape shape = weights.shape();
  shape.back() = num_samples;
  Tensor drawn = empty(shape, int64);
  // For one sample the two are the same, and this one needs no logarithms.
  const auto draw = replacement || num_samples == 1 ? draw_with_replacement : draw_without_replacement;
  for (int64_t row = 0; row < rows; ++row)
    draw(as_span<int64_t>(drawn).subspan(row * num_samples, num_samples), row_of(row), generator);
  return drawn;
}

Tensor bernoulli(const Tensor& probabilities, Generator& generator) {
  const Tensor dense = dense_doubles("bernoulli", "probabilities", probabilities);
  const std::span<const double> chances = as_span<const double>(dense);
  for (const double chance : chances) host::require_in_unit_interval("bernoulli", "a probability", chance);
  return detail::generate(dense.shape(), [&](int64_t i) { return generator.uniform() < chances[i]; })
      .to(probabilities.dtype());
}

Tensor randint(int64_t low, int64_t high, Dims shape) {
  Generator generator(api().next_random());
  return randint(low, high, shape, generator);
}

Tensor randint(int64_t high, Dims shape, Generator& generator) { return randint(0, high, shape, generator); }

Tensor randint(int64_t high, Dims shape) { return randint(0, high, shape); }

Tensor randperm(int64_t n) {
  Generator generator(api().next_random());
  return randperm(n, generator);
}

Tensor multinomial(const Tensor& weights, int64_t num_samples, bool replacement) {
  Generator generator(api().next_random());
  return multinomial(weights, num_samples, replacement, generator);
}

Tensor bernoulli(const Tensor& probabilities) {
  Generator generator(api().next_random());
  return bernoulli(probabilities, generator);
}

}  // namespace backplane
