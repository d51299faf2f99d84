#include "gradient_cost.hpp"

#include <backplane/backplane.hpp>
#include <cstdio>

#include "clock.hpp"
#include "graph_growth.hpp"

namespace backplane::bench {
namespace {

using TensorVector = std::vector<Tensor>;

/// Three nodes for each step. The first parameter is only the initial state, and the others take turns.
Tensor recurrence(const TensorVector& parameters, int64_t nodes, Tensor* early_state = nullptr) {
  Tensor y = parameters[0];
  for (int64_t step = 0; step < nodes / 3; ++step) {
    y = y + parameters[1 + static_cast<std::size_t>(step) % (parameters.size() - 1)] * sin(y);
    if (step == 10 && early_state != nullptr) *early_state = y;
  }
  return y;
}

TensorVector small_parameters(std::size_t count) {
  TensorVector parameters(count);
  for (Tensor& parameter : parameters) parameter = tensor(1e-6).requires_grad(true);
  return parameters;
}

struct GradientCase {
  const char* name;
  std::size_t parameter_count;
  /// The inputs of `grad`. Without this it is the transform.
  TensorVector (*choose)(const TensorVector& parameters, const Tensor& early_state);
  /// Whether the transform's function takes only the initial state, and captures the rest.
  bool captures = false;
};

TensorVector all_parameters(const TensorVector& parameters, const Tensor& /*early_state*/) { return parameters; }

constexpr auto gradient_cases = std::to_array<GradientCase>({
    {"grad(y, both leaves)", 2, all_parameters},
    {"grad(y, 200 leaves)", 200, all_parameters},
    {"grad(y, one of 200 leaves)", 200, [](const TensorVector& all, const Tensor&) { return TensorVector{all[100]}; }},
    {"grad(y, an early state)", 2, [](const TensorVector&, const Tensor& state) { return TensorVector{state}; }},
    {"grad(f)(2 tensors)", 2, nullptr},
    {"grad(f)(200 tensors)", 200, nullptr},
    {"grad(f)(x), f captures 199", 200, nullptr, true},
});

/// The lowest time of `ours` over the lowest of `plain`. They take turns.
template <class Ours, class Plain>
double lowest_ratio(int rounds, const Ours& ours, const Plain& plain) {
  std::array<double, 2> lowest{HUGE_VAL, HUGE_VAL};
  for (int round = 0; round < rounds; ++round) lowest = {std::min(lowest[0], ours()), std::min(lowest[1], plain())};
  return lowest[0] / lowest[1];
}

double ratio_of_grad(const GradientCase& each, int64_t nodes) {
  release_free_memory();
  const TensorVector parameters = small_parameters(each.parameter_count);
  Tensor state;
  const Tensor y = recurrence(parameters, nodes, &state);
  const TensorVector inputs = each.choose(parameters, state);
  return lowest_ratio(
      7, [&] { return seconds_of([&] { grad(y, inputs, {.retain_graph = true}); }); },
      [&] { return seconds_of([&] { y.backward({.retain_graph = true}); }); });
}

double seconds_of_backward(const GradientCase& each, int64_t nodes) {
  release_free_memory();
  const TensorVector parameters = small_parameters(each.parameter_count);
  const Tensor y = recurrence(parameters, nodes);
  return seconds_of([&] { y.backward(); });
}

/// Without the time of recording the graph, and of freeing it.
double seconds_of_transform(const GradientCase& each, int64_t nodes) {
  release_free_memory();
  TensorVector parameters = small_parameters(each.parameter_count);
  TensorVector arguments(each.captures ? 1 : parameters.size());
  for (Tensor& argument : arguments) argument = tensor(1e-6);
  double recording = 0;
  Tensor y;
  const auto function = [&](const TensorVector& traced) {
    TensorVector all = parameters;
    std::ranges::copy(traced, all.begin());
    recording = seconds_of([&] { y = recurrence(all, nodes); });
    return y;
  };
  // A caller that records would get a gradient that can be differentiated by what was captured, which is more work.
  const GradMode mode(!each.captures);
  const double whole = seconds_of([&] { grad(function)(arguments); });
  return whole - recording;
}

double ratio_of_transform(const GradientCase& each, int64_t nodes) {
  return lowest_ratio(
      nodes > 100'000 ? 3 : 7, [&] { return seconds_of_transform(each, nodes); },
      [&] { return seconds_of_backward(each, nodes); });
}

}  // namespace

bool show_gradient_cost() {
  constexpr double max_ratio = 1.2;
  std::printf("%-32s%12s%12s\n", "time over that of backward()", "n = 100000", "n = 1000000");
  bool all_near = true;
  for (const GradientCase& each : gradient_cases) {
    std::printf("%-32s", each.name);
    bool is_near = true;
    for (const int64_t nodes : {100'000, 1'000'000}) {
      const double ratio = each.choose != nullptr ? ratio_of_grad(each, nodes) : ratio_of_transform(each, nodes);
      std::printf("%12.2f", ratio);
      is_near = is_near && ratio <= max_ratio;
    }
    std::puts(is_near ? "" : "  DEAR");
    all_near = all_near && is_near;
  }
  return all_near;
}

}  // namespace backplane::bench
