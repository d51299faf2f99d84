// Times the workloads by the method of README.md and prints a line of JSON for each, or runs one of the other studies.
#include <algorithm>
#include <backplane/backplane.hpp>
#include <charconv>
#include <chrono>
#include <cstdio>

#include "checkpoint_growth.hpp"
#include "command_line/standard_streams.hpp"
#include "gradient_cost.hpp"
#include "graph_growth.hpp"
#include "host_growth.hpp"
#include "registry_growth.hpp"
#include "scaling.hpp"
#include "sweep.hpp"
#include "workloads.hpp"

namespace backplane::bench {
namespace {

constexpr double warm_up_seconds = 0.3;
constexpr double measured_seconds = 1.2;
constexpr std::size_t min_iterations = 3;
constexpr std::size_t max_iterations = 300;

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
  while (times.size() < min_iterations || (spent < budget && times.size() < max_iterations)) {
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

/// One thing to measure. It returns whether its figures pass.
struct Task {
  std::string_view name;
  std::function<bool()> run;
};

enum class Mode : uint8_t { workloads, sweep, scaling };

std::vector<Task> tasks_of(Mode mode) {
  std::vector<Task> tasks;
  if (mode == Mode::scaling) {
    tasks.push_back({"training", show_training_memory});
    tasks.push_back({"nodes", show_graph_growth});
    tasks.push_back({"gradients", show_gradient_cost});
    tasks.push_back({"parts", show_scaling});
    tasks.push_back({"operators", show_registry_growth});
    tasks.push_back({"host", show_host_growth});
    tasks.push_back({"checkpoints", show_checkpoint_growth});
  } else if (mode == Mode::sweep) {
    for (const Family& family : all_families()) tasks.push_back({family.name, [family] { return sweep(family); }});
  } else {
    for (const NamedWorkload& workload : all_workloads()) {
      tasks.push_back({workload.name, [workload] {
                         measure(workload);
                         return true;
                       }});
    }
  }
  return tasks;
}

/// Sets the number of threads, and returns the tasks to run.
std::vector<Task> read_arguments(const std::vector<std::string_view>& words) {
  Mode mode = Mode::workloads;
  std::vector<std::string_view> names;
  int count = 1;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--threads") {
      require(++word != words.end(), "--threads needs a number");
      const auto [end, error] = std::from_chars(word->begin(), word->end(), count);
      require(error == std::errc() && end == word->end(), "--threads needs a number, but got ", *word);
    } else if (*word == "--sweep" || *word == "--scaling") {
      require(mode == Mode::workloads, "give one of --sweep and --scaling, once");
      mode = *word == "--sweep" ? Mode::sweep : Mode::scaling;
    } else {
      names.push_back(*word);
    }
  }
  set_threads(count);
  const std::vector<Task> known = tasks_of(mode);
  std::vector<Task> chosen;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(known, name, &Task::name);
    require(mode != Mode::scaling, "--scaling takes no names, but got ", name);
    require(found != known.end(), name, " is neither a ", mode == Mode::sweep ? "family" : "workload",
            " nor an option");
    chosen.push_back(*found);
  }
  return names.empty() ? known : chosen;
}

void print_usage(std::ostream& out) {
  out << "usage: bench [--threads N] [WORKLOAD...]         time each workload\n"
         "       bench [--threads N] --sweep [FAMILY...]   look for shapes at under half their neighbours' rate\n"
         "       bench [--threads N] --scaling             see time and memory as the work grows\n"
         "workloads:";
  for (const Task& task : tasks_of(Mode::workloads)) out << ' ' << task.name;
  out << "\nfamilies:";
  for (const Task& task : tasks_of(Mode::sweep)) out << ' ' << task.name;
  out << '\n';
}

int run(const std::vector<std::string_view>& words) {
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    print_usage(std::cout);
    return 0;
  }
  if (std::ranges::count(words, "--version") > 0) {
    std::cout << "bench " BACKPLANE_VERSION "\n";
    return 0;
  }
  std::vector<Task> chosen;
  try {
    chosen = read_arguments(words);
  } catch (const Error& error) {
    print_usage(std::cerr << "bench: " << error.what() << '\n');
    return 2;
  }
  int status = 0;
  for (const Task& task : chosen) {
    try {
      if (!task.run()) status = 1;
    } catch (const Error& error) {
      std::cerr << "bench: " << task.name << ": " << error.what() << '\n';
      status = 1;
    }
  }
  return status;
}

}  // namespace
}  // namespace backplane::bench

int main(int argc, char** argv) {
  return backplane::tools::with_checked_output("bench", [&] { return backplane::bench::run({argv + 1, argv + argc}); });
}
