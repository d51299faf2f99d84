#include "host_growth.hpp"

#include <unistd.h>

#include <any>
#include <backplane/backplane.hpp>
#include <cstdio>
#include <fstream>

#include "clock.hpp"

namespace backplane::bench {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  ScratchFolder() { fs::create_directories(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_ = fs::temp_directory_path() / message("backplane-bench-", getpid());
};

NamedTensors named_scalars(int64_t count) {
  NamedTensors tensors;
  for (int64_t i = 0; i < count; ++i) tensors.push_back({message("layers.", i, ".weight"), zeros({1})});
  return tensors;
}

nn::Sequential small_layers(int64_t count) {
  nn::Sequential model;
  for (int64_t i = 0; i < count; ++i) model.append(nn::LayerNorm(1));
  return model;
}

/// Writes the tensors in shards of a hundred, and their index.
fs::path save_sharded(const fs::path& folder, const NamedTensors& tensors) {
  constexpr int64_t per_shard = 100;
  std::string members;
  for (int64_t first = 0; first < std::ssize(tensors); first += per_shard) {
    const NamedTensors shard(tensors.begin() + first,
                             tensors.begin() + std::min(first + per_shard, std::ssize(tensors)));
    const std::string file = message(first, ".safetensors");
    save_safetensors(folder / file, shard);
    for (const NamedTensor& each : shard)
      members += message(members.empty() ? "\"" : ",\"", each.name, "\":\"", file, '"');
  }
  std::ofstream(folder / "index.json") << R"({"weight_map":{)" << members << "}}";
  return folder / "index.json";
}

/// Work that is ready to be timed. What it returns is kept until the clock has stopped.
using Job = std::function<std::any()>;

struct HostWork {
  const char* name;
  /// For n items, with a folder of its own.
  Job (*prepare)(int64_t n, const fs::path& folder);
};

constexpr auto host_works = std::to_array<HostWork>({
    {"Sequential::append",
     [](int64_t n, const fs::path&) -> Job {
       return [n] { return std::make_shared<nn::Sequential>(small_layers(n)); };
     }},
    {"add_hook on one tensor",
     [](int64_t n, const fs::path&) -> Job {
       return [n] {
         Tensor x = zeros({1}).requires_grad(true);
         for (int64_t i = 0; i < n; ++i) add_hook(x, [](const Tensor& /*grad*/) {});
         return x;
       };
     }},
    {"grad(f), f capturing a state",
     [](int64_t n, const fs::path&) -> Job {
       return [n] {
         Tensor state = ones({1}).requires_grad(true);
         const auto energy = [&](const Tensor& x) { return sum(x * x * state); };
         for (int64_t i = 0; i < n; ++i) state = state - 1e-6 * grad(energy)(ones({1}));
         return state;
       };
     }},
    {"state, to and an optimiser",
     [](int64_t n, const fs::path&) -> Job {
       return [model = std::make_shared<nn::Sequential>(small_layers(n))] {
         model->to(float64);
         return std::pair(model->state(), Adam(model->parameters()).state());
       };
     }},
    {"load_safetensors, file[name]",
     [](int64_t n, const fs::path& folder) -> Job {
       const NamedTensors tensors = named_scalars(n);
       save_safetensors(folder / "named", tensors);
       return [=] {
         Safetensors file = load_safetensors(folder / "named");
         for (const NamedTensor& each : tensors) file[each.name];
         return file;
       };
     }},
    {"metadata",
     [](int64_t n, const fs::path& folder) -> Job {
       Metadata metadata;
       for (int64_t i = 0; i < n; ++i) metadata[message(i)] = "value";
       save_safetensors(folder / "metadata", {}, metadata);
       return [=] { return load_safetensors_metadata(folder / "metadata"); };
     }},
    {"save_model and restore, tied",
     [](int64_t n, const fs::path& folder) -> Job {
       const NamedTensors half = named_scalars(n / 2);
       return [=, tied = nest({{"encoder", half}, {"decoder", half}})] {
         save_model(folder / "tied", tied);
         return restore(folder / "tied", tied);
       };
     }},
    {"restore from shards",
     [](int64_t n, const fs::path& folder) -> Job {
       const NamedTensors tensors = named_scalars(n);
       return [=, index = save_sharded(folder, tensors)] { return restore(index, tensors); };
     }},
    {"save_npz and load_npz",
     [](int64_t n, const fs::path& folder) -> Job {
       return [=, tensors = named_scalars(n)] {
         save_npz(folder / "arrays", tensors);
         return load_npz(folder / "arrays");
       };
     }},
});

/// The same number of items in all, whatever n is, so that each n takes as much fresh memory and as much of the caches.
double nanoseconds_per_item(const HostWork& work, int64_t n, int64_t total, const fs::path& folder) {
  std::vector<Job> jobs;
  for (int64_t lot = 0; lot < total / n; ++lot) {
    fs::create_directories(folder / message(lot));
    jobs.push_back(work.prepare(n, folder / message(lot)));
  }
  std::vector<std::any> results(jobs.size());
  const double seconds =
      seconds_of([&] { std::ranges::transform(jobs, results.begin(), [](const Job& job) { return job(); }); });
  return 1e9 * seconds / static_cast<double>(total);
}

/// The lowest of several rounds for each of two measurements, which take turns so that both meet the same noise.
template <class Measure>
std::array<double, 2> lowest_of_both(const Measure& measure) {
  std::array<double, 2> lowest{HUGE_VAL, HUGE_VAL};
  for (int round = 0; round < 5; ++round) {
    for (const std::size_t which : {0, 1}) lowest[which] = std::min(lowest[which], measure(which));
  }
  return lowest;
}

/// Returns whether the second cost is at most twice the first.
bool print_growth(const std::string& name, const std::array<double, 2>& costs, int decimals) {
  const bool is_flat = costs[1] <= 2 * costs[0];
  std::printf("%-32s%12.*f%12.*f%s\n", name.c_str(), decimals, costs[0], decimals, costs[1], is_flat ? "" : "  GROWS");
  return is_flat;
}

bool show_saves(const fs::path& file) {
  constexpr int64_t columns = 4096;
  const std::array matrices{ones({500, columns}), ones({5000, columns})};
  std::printf("%-32s%12s%12s\n", "ns for each of n by 4096 saved", "n = 500", "n = 5000");
  bool linear = true;
  for (const std::string_view format : {"safetensors", "npy"}) {
    for (const bool is_transposed : {false, true}) {
      const auto costs = lowest_of_both([&](std::size_t which) {
        const Tensor x = is_transposed ? matrices[which].T() : matrices[which];
        fs::remove(file);
        const double seconds = seconds_of([&] {
          format == "npy" ? save_npy(file, x) : save_safetensors(file, {{"x", x}});
        });
        return 1e9 * seconds / static_cast<double>(x.numel());
      });
      linear &= print_growth(message(format, is_transposed ? ", transposed" : ", dense"), costs, 2);
    }
  }
  return linear;
}

}  // namespace

bool show_host_growth() {
  // Both outgrow the second-level cache, so that leaving it does not pass for growth.
  constexpr std::array<int64_t, 2> counts{2000, 20000};
  const ScratchFolder folder;
  std::printf("%-32s%12s%12s\n", "ns for each of n layers or names", "n = 2000", "n = 20000");
  bool linear = true;
  for (const HostWork& work : host_works) {
    const auto costs = lowest_of_both(
        [&](std::size_t which) { return nanoseconds_per_item(work, counts[which], counts[1], folder.path()); });
    linear &= print_growth(work.name, costs, 0);
  }
  return show_saves(folder.path() / "large") && linear;
}

}  // namespace backplane::bench
