#include "scaling.hpp"

#include <backplane/ops.hpp>
#include <cstdio>

#include "clock.hpp"
#include "inputs.hpp"

namespace backplane::bench {
namespace {

constexpr std::array<int64_t, 3> read_counts{1000, 10000, 100000};
/// Over those counts a quadratic backward grows a hundredfold for each read; leaving the caches costs far less.
constexpr double most_growth = 10;
constexpr int64_t row_width = 16;

struct Reading {
  const char* name;
  Tensor (*read)(const Tensor& x, int64_t i);
};

constexpr auto readings = std::to_array<Reading>({
    {"x[i]", [](const Tensor& x, int64_t i) { return x[i]; }},
    {"x[Slice(i, i + 1)]", [](const Tensor& x, int64_t i) { return x[Slice(i, i + 1)]; }},
    {"x[tensor({i})]", [](const Tensor& x, int64_t i) { return x[tensor({i})]; }},
    {"index_select", [](const Tensor& x, int64_t i) { return index_select(x, 0, tensor({i})); }},
    {"gather",
     [](const Tensor& x, int64_t i) {
       Shape one = x.shape();
       one[0] = 1;
       return gather(x, 0, full(one, i, int64));
     }},
});

double seconds_per_read(const Reading& reading, Dims shape) {
  const Tensor x = values(shape, 1).requires_grad(true);
  double best = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    Tensor total = reading.read(x, 0);
    for (int64_t i = 1; i < shape[0]; ++i) total = total + reading.read(x, i);
    const Tensor loss = sum(total);
    best = std::min(best, seconds_of([&] { loss.backward(); }));
    require(all(x.grad() == 1).item<bool>(), reading.name, " gave a wrong gradient");
    x.clear_grad();
  }
  return best / static_cast<double>(shape[0]);
}

}  // namespace

bool show_scaling() {
  std::printf("%-32s", "backward, ns for each of n reads");
  for (const int64_t n : read_counts) std::printf("%12s", ("n = " + std::to_string(n)).c_str());
  std::printf("\n");
  bool linear = true;
  for (const bool rows : {false, true}) {
    for (const Reading& reading : readings) {
      std::printf("%-10s%-22s", rows ? "rows" : "elements", reading.name);
      std::vector<double> times;
      for (const int64_t n : read_counts) {
        std::printf("%12.0f",
                    1e9 * times.emplace_back(seconds_per_read(reading, rows ? Shape{n, row_width} : Shape{n})));
      }
      const bool level = times.back() <= most_growth * times.front();
      std::puts(level ? "" : "  GROWS");
      linear = linear && level;
    }
  }
  return linear;
}

}  // namespace backplane::bench
