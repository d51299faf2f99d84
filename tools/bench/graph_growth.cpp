#include "graph_growth.hpp"

#include <malloc.h>
#include <unistd.h>

#include <backplane/backplane.hpp>
#include <cstdio>
#include <fstream>

#include "clock.hpp"

namespace backplane::bench {
namespace {

double resident_bytes() {
  double all_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  require(resident_pages > 0, "cannot read /proc/self/statm");
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

struct GraphForm {
  const char* name;
  Tensor (*record)(const Tensor& x, int64_t nodes);
};

constexpr auto graph_forms = std::to_array<GraphForm>({
    {"chain",
     [](const Tensor& x, int64_t nodes) {
       Tensor y = x;
       for (int64_t i = 0; i < nodes; i += 2) y = sin(y) + x;
       return y;
     }},
    // Half of its nodes are in the engine's queue at once.
    {"fan",
     [](const Tensor& x, int64_t nodes) {
       std::vector<Tensor> terms(static_cast<std::size_t>(nodes / 2));
       for (Tensor& term : terms) term = sin(x);
       Tensor y = x;
       for (const Tensor& term : terms) y = y + term;
       return y;
     }},
});

constexpr auto node_costs = std::to_array({"record, ns", "grad, ns", "backward, ns", "free, ns", "bytes"});
using NodeCosts = std::array<double, node_costs.size()>;

NodeCosts min_costs(const GraphForm& form, int64_t nodes) {
  NodeCosts lowest;
  lowest.fill(HUGE_VAL);
  const Tensor x = tensor(0.5).requires_grad(true);
  for (int round = 0; round < 3; ++round) {
    release_free_memory();
    const double before = resident_bytes();
    Tensor y;
    const double recording = seconds_of([&] { y = form.record(x, nodes); });
    const double bytes = resident_bytes() - before;
    const NodeCosts totals{1e9 * recording, 1e9 * seconds_of([&] { grad(y, x, {.retain_graph = true}); }),
                           1e9 * seconds_of([&] { y.backward(); }), 1e9 * seconds_of([&] { y = Tensor(); }), bytes};
    for (std::size_t i = 0; i < lowest.size(); ++i)
      lowest[i] = std::min(lowest[i], totals[i] / static_cast<double>(nodes));
  }
  return lowest;
}

}  // namespace

void release_free_memory() {
  const int64_t bound = api().option(BP_OPTION_CACHE_BYTES);
  api().set_option(BP_OPTION_CACHE_BYTES, 0);
  api().set_option(BP_OPTION_CACHE_BYTES, bound);
  malloc_trim(0);
}

bool show_graph_growth() {
  // A quadratic cost for each node would grow tenfold. Outgrowing the CPU caches costs less than this limit.
  constexpr double max_slowdown = 5;
  std::printf("%-32s%12s%12s\n", "for each of n graph nodes", "n = 100000", "n = 1000000");
  bool linear = true;
  for (const GraphForm& form : graph_forms) {
    const NodeCosts small = min_costs(form, 100'000);
    const NodeCosts large = min_costs(form, 1'000'000);
    for (std::size_t i = 0; i < node_costs.size(); ++i) {
      const bool is_flat = large[i] <= max_slowdown * small[i];
      std::printf("%-10s%-22s%12.0f%12.0f%s\n", form.name, node_costs[i], small[i], large[i], is_flat ? "" : "  GROWS");
      linear = linear && is_flat;
    }
  }
  return linear;
}

bool show_training_memory() {
  constexpr int64_t max_rows = 200;
  constexpr double max_kilobytes_gained = 256;
  release_free_memory();
  const nn::Sequential model(nn::Linear(16, 64), relu, nn::LayerNorm(64), nn::Linear(64, 4));
  Adam optimizer(model.parameters());
  Generator generator(1);
  const Tensor data = randn({max_rows, 16}, float32, generator);
  const Tensor classes = argmax(data[{ellipsis, Slice(0, 4)}], 1);
  std::printf("%-32s%12s\n", "training on 1 to 200 rows", "resident kB");
  std::vector<double> kilobytes;
  int64_t step = 0;
  for (const int64_t until : {1'000, 10'000, 50'000, 100'000}) {
    for (; step < until; ++step) {
      const Slice batch(0, 1 + generator.below(max_rows));
      optimizer.zero_grad();
      cross_entropy(model(data[batch]), classes[batch]).backward();
      optimizer.step();
    }
    std::printf("%-32s%12.0f\n", message("after ", until, " steps").c_str(),
                kilobytes.emplace_back(resident_bytes() / 1e3));
  }
  const bool flat = kilobytes.back() - kilobytes[1] <= max_kilobytes_gained;
  if (!flat) std::puts("GROWS");
  return flat;
}

}  // namespace backplane::bench
