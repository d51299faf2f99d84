// Times the workloads by the method of README.md, and prints a line of JSON for each.
#include <algorithm>
#include <backplane/backplane.hpp>
#include <charconv>
#include <chrono>
#include <cstdio>

#include "workloads.hpp"

namespace backplane::bench {
namespace {

constexpr double warm_up_seconds = 0.3;
constexpr double measured_seconds = 1.2;
constexpr std::size_t fewest_iterations = 3;
constexpr std::size_t most_iterations = 300;

Tensor iterate(const Workload& workload) {
  for (const Tensor& parameter : workload.parameters) parameter.clear_grad();
  const Tensor loss = workload.loss();
  loss.backward();
  if (workload.optimizer) workload.optimizer->step();
  return loss.detach();
}

/// Of the second iteration, so that it covers one step of the optimiser.
double checksum(const Workload& workload) {
  iterate(workload);
  double total = iterate(workload).item();
  for (const Tensor& parameter : workload.parameters) total += sum(abs(parameter.grad().to(float64))).item();
  return total;
}

double median_seconds(const Workload& workload, double budget) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  double spent = 0;
  while (times.size() < fewest_iterations || (spent < budget && times.size() < most_iterations)) {
    const Clock::time_point start = Clock::now();
    iterate(workload);
    spent += times.emplace_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void measure(const NamedWorkload& named) {
  const Workload workload = named.make();
  for (const Tensor& parameter : workload.parameters) parameter.requires_grad(true);
  const double check = checksum(workload);
  median_seconds(workload, warm_up_seconds);
  const double seconds = median_seconds(workload, measured_seconds);
  std::printf("{\"workload\":\"%s\",\"threads\":%d,\"seconds\":%.6g,\"checksum\":%.12g}\n",
              std::string(named.name).c_str(), threads(), seconds, check);
  std::fflush(stdout);
}

/// Sets the number of threads, and returns the workloads to run.
std::vector<NamedWorkload> read_arguments(const std::vector<std::string_view>& words) {
  const std::span<const NamedWorkload> known = all_workloads();
  std::vector<NamedWorkload> chosen;
  int count = 1;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--threads") {
      require(++word != words.end(), "--threads needs a number");
      const auto [end, error] = std::from_chars(word->begin(), word->end(), count);
      require(error == std::errc() && end == word->end(), "--threads needs a number, but got ", *word);
    } else {
      const auto found = std::ranges::find(known, *word, &NamedWorkload::name);
      require(found != known.end(), *word, " is neither a workload nor an option");
      chosen.push_back(*found);
    }
  }
  set_threads(count);
  if (chosen.empty()) chosen.assign(known.begin(), known.end());
  return chosen;
}

void print_usage(std::ostream& out) {
  out << "usage: bench [--threads N] [WORKLOAD...]\nworkloads:";
  for (const NamedWorkload& workload : all_workloads()) out << ' ' << workload.name;
  out << '\n';
}

int run(const std::vector<std::string_view>& words) {
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    print_usage(std::cout);
    return 0;
  }
  std::vector<NamedWorkload> chosen;
  try {
    chosen = read_arguments(words);
  } catch (const Error& error) {
    print_usage(std::cerr << "bench: " << error.what() << '\n');
    return 2;
  }
  int status = 0;
  for (const NamedWorkload& workload : chosen) {
    try {
      measure(workload);
    } catch (const Error& error) {
      std::cerr << "bench: " << workload.name << ": " << error.what() << '\n';
      status = 1;
    }
  }
  return status;
}

}  // namespace
}  // namespace backplane::bench

int main(int argc, char** argv) { return backplane::bench::run({argv + 1, argv + argc}); }
