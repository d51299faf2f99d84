#include "scaling.hpp"

#include <backplane/ops.hpp>
#include <cstdio>

#include "clock.hpp"
#include "inputs.hpp"

namespace backplane::bench {
namespace {

constexpr std::array<int64_t, 3> read_counts{1000, 10000, 100000};
/// A quadratic backward would take a hundred times as long for each read. Outgrowing the CPU caches costs far less.
constexpr double max_growth = 10;
constexpr int64_t row_width = 16;

struct ReadMethod {
  const char* name;
  Tensor (*read)(const Tensor& x, int64_t i);
};

constexpr auto read_methods = std::to_array<ReadMethod>({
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

double seconds_per_read(const ReadMethod& method, Dims shape) {
  const Tensor x = values(shape, 1).requires_grad(true);
  double best = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    Tensor total = method.read(x, 0);
    for (int64_t i = 1; i < shape[0]; ++i) total = total + method.read(x, i);
    const Tensor loss = sum(total);
    best = std::min(best, seconds_of([&] { loss.backward(); }));
    require(all(x.grad() == 1).item<bool>(), method.name, " gave a wrong gradient");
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
    for (const ReadMethod& method : read_methods) {
      std::printf("%-10s%-22s", rows ? "rows" : "elements", method.name);
      std::vector<double> times;
      for (const int64_t n : read_counts) {
        std::printf("%12.0f",
                    1e9 * times.emplace_back(seconds_per_read(method, rows ? Shape{n, row_width} : Shape{n})));
      }
      const bool is_flat = times.back() <= max_growth * times.front();
      std::puts(is_flat ? "" : "  GROWS");
      linear = linear && is_flat;
    }
  }
  return linear;
}

}  // namespace backplane::bench
