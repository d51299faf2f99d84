#include "scaling.hpp"

#include <backplane/ops.hpp>
#include <cstdio>

#include "clock.hpp"
#include "inputs.hpp"

namespace backplane::bench {
namespace {

/// Both graphs fit in the CPU's caches, so that the comparison is not one of cache against memory.
constexpr std::array<int64_t, 2> read_counts{50, 500};
/// The reads are spread over this many elements each. A pass over all of x then costs far more than a read.
constexpr int64_t elements_per_read = 256;
/// A quadratic cost would be ten times as high for each read.
constexpr double max_growth = 2;
constexpr int rounds = 50;

struct ReadMethod {
  const char* name;
  /// That of x, where -1 stands for the dim that is indexed. A read takes all of the other dims.
  Shape shape;
  Tensor (*read)(const Tensor& x, int64_t i);
};

std::vector<ReadMethod> read_methods() {
  return {
      {"x[i] of a vector", {-1}, [](const Tensor& x, int64_t i) { return x[i]; }},
      {"x[i] of 16 columns", {-1, 16}, [](const Tensor& x, int64_t i) { return x[i]; }},
      {"x[Slice(i, i + 1)]", {-1, 16}, [](const Tensor& x, int64_t i) { return x[Slice(i, i + 1)]; }},
      {"x[{Slice(0, 4), i}]",
       {4, -1},
       [](const Tensor& x, int64_t i) {
         return x[{Slice(0, 4), i}];
       }},
      {"x[{0, i}]",
       {1, -1},
       [](const Tensor& x, int64_t i) {
         return x[{0, i}];
       }},
      {"x[{new_axis, i}]",
       {-1, 16},
       [](const Tensor& x, int64_t i) {
         return x[{new_axis, i}];
       }},
      {"x[tensor({i})]", {-1, 16}, [](const Tensor& x, int64_t i) { return x[tensor({i})]; }},
      {"x[{ellipsis, tensor({i})}]",
       {4, -1},
       [](const Tensor& x, int64_t i) {
         return x[{ellipsis, tensor({i})}];
       }},
      {"index_select", {-1, 16}, [](const Tensor& x, int64_t i) { return index_select(x, 0, tensor({i})); }},
      {"gather",
       {-1, 16},
       [](const Tensor& x, int64_t i) {
         return gather(x, 0, full({1, 16}, i, int64));
       }},
      {"embedding", {-1, 16}, [](const Tensor& x, int64_t i) { return embedding(tensor({i}), x); }},
  };
}

enum class ReadMode : uint8_t { plain, second_order, anomalies };

/// Takes the gradient of half the sum of squares, which is what was read. The gradient of that one's sum is 1.
double seconds_per_read(const ReadMethod& method, ReadMode mode, int64_t reads) {
  Shape shape = method.shape;
  const int64_t dim = shape[0] == -1 ? 0 : 1;
  shape[dim] = 1;
  const int64_t spacing = elements_per_read / shape.product();
  shape[dim] = reads * spacing;
  const Tensor x = values(shape, 1).requires_grad(true);
  const bool twice = mode == ReadMode::second_order;
  const double seconds = seconds_of([&] {
    const DetectAnomalies anomalies(mode == ReadMode::anomalies);
    Tensor total = square(method.read(x, 0));
    for (int64_t i = 1; i < reads; ++i) total = total + square(method.read(x, i * spacing));
    (sum(total) / 2).backward({.create_graph = twice});
    if (!twice) return;
    const Tensor first = x.grad();
    x.clear_grad();
    sum(first).backward();
  });
  const Tensor right = twice ? x.grad() == 1 : x.grad() == x;
  require(all(slice(right, dim, {}, {}, spacing)).item<bool>(), method.name, " gave a wrong gradient");
  return seconds / static_cast<double>(reads);
}

struct WriteMethod {
  const char* name;
  /// As for a read.
  Shape shape;
  /// Sets part i to `value`, and reads part `earlier` for it.
  void (*write)(MutableTensor& y, int64_t i, int64_t earlier, const Tensor& value);
};

std::vector<WriteMethod> write_methods() {
  const auto by_position = [](MutableTensor& y, int64_t i, int64_t earlier, const Tensor& value) {
    y[i] = value * y[earlier];
  };
  return {
      {"y[i] = a * y[j] of a vector", {-1}, by_position},
      {"y[i] = a * y[j] of 16 columns", {-1, 16}, by_position},
      {"y[{ellipsis, i}] = a * y[{ellipsis, j}]",
       {4, -1},
       [](MutableTensor& y, int64_t i, int64_t earlier, const Tensor& value) {
         y[{ellipsis, i}] = value * y[{ellipsis, earlier}];
       }},
      {"y[tensor({i})] = a * y[j]",
       {-1, 16},
       [](MutableTensor& y, int64_t i, int64_t earlier, const Tensor& value) { y[tensor({i})] = value * y[earlier]; }},
  };
}

/// Part k becomes a to the power of k, so at a = 1 the last one's derivatives are k and k (k - 1).
double seconds_per_write(const WriteMethod& method, bool twice, int64_t writes) {
  Shape shape = method.shape;
  const int64_t dim = shape[0] == -1 ? 0 : 1;
  shape[dim] = 1;
  const int64_t spacing = elements_per_read / shape.product();
  shape[dim] = writes * spacing + 1;
  const Tensor a = tensor(1.0).requires_grad(true);
  MutableTensor y(ones(shape, float64));
  Tensor slope;
  const double seconds = seconds_of([&] {
    for (int64_t i = 1; i <= writes; ++i) method.write(y, i * spacing, (i - 1) * spacing, a);
    slope = grad(mean(select(y.tensor(), dim, -1)), a, {.create_graph = twice});
    if (twice) slope = grad(slope, a);
  });
  require(slope.item<int64_t>() == writes * (twice ? writes - 1 : 1), method.name, " gave a wrong gradient");
  return seconds / static_cast<double>(writes);
}

void show_heading(const std::string& title) {
  std::printf("%-62s", title.c_str());
  for (const int64_t n : read_counts) std::printf("%12s", message("n = ", n).c_str());
  std::printf("\n");
}

/// Returns whether seconds_for_each(n) stays flat.
template <class Measure>
bool show_row(const char* name, const Measure& seconds_for_each) {
  std::array<double, 2> best{HUGE_VAL, HUGE_VAL};
  // The sizes take turns, so that a busy moment of the machine cannot fall on one alone.
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < best.size(); ++i) best[i] = std::min(best[i], seconds_for_each(read_counts[i]));
  }
  const bool is_flat = best[1] <= max_growth * best[0];
  std::printf("  %-60s%12.0f%12.0f%s\n", name, 1e9 * best[0], 1e9 * best[1], is_flat ? "" : "  GROWS");
  return is_flat;
}

}  // namespace

bool show_scaling() {
  bool linear = true;
  for (const auto& [each_mode, title] : {std::pair{ReadMode::plain, "forward and backward"},
                                         {ReadMode::second_order, "with create_graph, and a second pass"},
                                         {ReadMode::anomalies, "under DetectAnomalies"}}) {
    const ReadMode mode = each_mode;
    show_heading(message("ns for each of n reads, ", title));
    for (const ReadMethod& method : read_methods())
      linear = show_row(method.name, [&](int64_t n) { return seconds_per_read(method, mode, n); }) && linear;
    // Anomaly mode searches the whole result of every write.
    if (mode == ReadMode::anomalies) continue;
    show_heading(message("ns for each of n writes, ", title));
    const bool twice = mode == ReadMode::second_order;
    for (const WriteMethod& method : write_methods())
      linear = show_row(method.name, [&](int64_t n) { return seconds_per_write(method, twice, n); }) && linear;
  }
  return linear;
}

}  // namespace backplane::bench
