// Bytes read as a series of decisions, weighted towards the values at which code goes wrong.
#pragma once

#include <array>
#include <backplane/random.hpp>
#include <bit>
#include <limits>
#include <string>
#include <vector>

namespace backplane::fuzz {

/// Once the bytes have run out, each decision takes its first and plainest option.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : rest_(bytes) {}

  bool exhausted() const { return rest_.empty(); }

  uint8_t byte() {
    if (rest_.empty()) return 0;
    const auto first = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return first;
  }
  /// `count` is from 1 to 256.
  int64_t below(std::size_t count) { return static_cast<int64_t>(byte() % count); }
  bool one_in(std::size_t count) { return below(count) == static_cast<int64_t>(count) - 1; }

  template <class Range>
  const auto& among(const Range& options) {
    return *std::next(std::begin(options), below(std::size(options)));
  }

  DType dtype() { return among(std::array{float64, float32, int64, boolean, float64, float32, complex128, complex64}); }

  /// Around the widths of vectors and tiles, or far beyond any memory.
  int64_t size() {
    static constexpr auto moderate = std::to_array<int64_t>(
        {1, 0, 0, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 129, 257, 1025, 4099, 33000});
    static constexpr auto huge = std::to_array<int64_t>({1LL << 20, 1LL << 24, 1LL << 28, INT32_MAX, 1LL << 31,
                                                         (1LL << 32) + 1, 1LL << 40, 1LL << 50, 1LL << 55, 1LL << 56});
    return one_in(4) ? among(huge) : among(moderate);
  }

  int64_t integer() {
    static constexpr auto extreme = std::to_array<int64_t>(
        {INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_MAX - 1, INT64_MAX / 2, 1LL << 62, -(1LL << 62), INT32_MIN});
    switch (below(8)) {
      case 4:
        return size();
      case 5:
        return -size();
      case 6:
        return among(extreme);
      case 7:
        return one_in(2) ? static_cast<int64_t>(word()) : among(extreme);
      default:
        return below(9) - 3;
    }
  }

  double real() {
    using Limits = std::numeric_limits<double>;
    static constexpr auto special =
        std::to_array<double>({0, 1, 0.5, 2, 3, 1e-3, 100, 1e5, 1e-40, 1e19, 0x1p63, 3.4e38, 1e300, Limits::max(),
                               Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()});
    if (one_in(8)) return std::bit_cast<double>(word());
    const double magnitude = among(special);
    return one_in(2) ? -magnitude : magnitude;
  }

  /// Mostly short, and sometimes longer than a tensor's rank can be.
  std::vector<int64_t> integers() {
    const bool is_long = one_in(16);
    std::vector<int64_t> items(is_long ? 30 + below(40) : below(5), 1);
    for (std::size_t i = 0; i < std::min<std::size_t>(items.size(), 4); ++i) items[i] = integer();
    return items;
  }

  std::vector<int64_t> shape() {
    std::vector<int64_t> sizes(below(5));
    for (int64_t& each : sizes) each = size();
    return sizes;
  }

  std::string text() {
    std::string characters(below(12), ' ');
    for (char& each : characters) each = static_cast<char>(byte());
    return characters;
  }

 private:
  uint64_t word() {
    uint64_t bits = 0;
    for (int i = 0; i < 8; ++i) bits = bits << 8U | byte();
    return bits;
  }

  std::string_view rest_;
};

/// Seeds for a target that reads Choices, to which any bytes mean something.
inline std::vector<std::string> random_seeds(std::size_t count, int64_t longest) {
  Generator random(1);
  std::vector<std::string> seeds(count);
  for (std::string& seed : seeds) {
    seed.resize(1 + random.below(longest));
    for (char& each : seed) each = static_cast<char>(random());
  }
  return seeds;
}

}  // namespace backplane::fuzz
