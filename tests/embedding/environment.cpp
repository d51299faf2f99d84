// What a host may do to its process, as steps that the command line names. environment_test.py puts them together.
#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <backplane/backplane.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>

namespace bp = backplane;
namespace fs = std::filesystem;

namespace {

std::vector<std::string> arguments;

void say(const std::string& line) { std::cout << line << '\n' << std::flush; }

fs::path shipped_plugins() { return fs::path(bp::standard_manifest()).replace_filename("plugins"); }

int64_t running_threads() { return std::distance(fs::directory_iterator("/proc/self/task"), {}); }

/// Symmetric and positive definite, and made without a product.
bp::Tensor matrix(int64_t size) {
  bp::Generator generator(1);
  const bp::Tensor x = bp::rand({size, size}, bp::float64, generator);
  return x + x.T() + 2 * size * bp::eye(size, bp::float64);
}

void require_close(const bp::Tensor& got, const bp::Tensor& wanted) {
  const double error = bp::amax(bp::abs(got - wanted)).item();
  bp::require(error < 1e-8, "off by ", error);
}

void factorise() {
  const bp::Tensor a = matrix(200);
  const auto [w, v] = bp::eigh(a);
  require_close(bp::matmul(v * w, v.T()), a);
  const bp::Tensor l = bp::cholesky(a);
  require_close(bp::matmul(l, l.T()), a);
  require_close(bp::solve(a, a), bp::eye(200, bp::float64));
  const auto [q, r] = bp::qr(a);
  require_close(bp::matmul(q, r), a);
  require_close(bp::svdvals(a), bp::flip(w, 0));
}

void multiply() {
  bp::load(shipped_plugins() / "blas/override.toml");
  const bp::Tensor ones = bp::ones({300, 300}, bp::float64);
  require_close(bp::matmul(ones, ones), 300 * ones);
}

void run_loop() {
  std::atomic<int64_t> steps = 0;
  bp::parallel_for(1000, 1, [&](int64_t begin, int64_t end) { steps += end - begin; });
  bp::require(steps == 1000, "ran ", steps.load(), " steps");
}

void attempt(void (*work)()) {
  try {
    work();
    say("right");
  } catch (const bp::Error& error) {
    say(error.kind() == bp::ErrorKind::out_of_memory ? "out of memory" : error.what());
  }
}

void set_limit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  bp::require(setrlimit(resource, &limit) == 0, "cannot set a limit");
}

void leave_address_space(const std::string& mebibytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  set_limit(RLIMIT_AS, pages * getpagesize() + (std::stoul(mebibytes) << 20));
}

void forbid_threads() {
  // The limit does not hold for root.
  constexpr uid_t nobody = 65534;
  bp::require(getuid() != 0 || setuid(nobody) == 0, "cannot stop being root");
  set_limit(RLIMIT_NPROC, 1);
}

void pin() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
}

/// The determinants of a batch, on our threads and on the host's at once.
void factorise_on_many_threads() {
  bp::Generator generator(2);
  const bp::Tensor batch = bp::rand({100, 60, 60}, bp::float64, generator) / 60 + bp::eye(60, bp::float64);
  const bp::Tensor wanted = bp::det(batch);
  std::array<bp::Tensor, 3> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (bp::Tensor& result : results) threads.emplace_back([&] { result = bp::det(batch); });
  }
  for (const bp::Tensor& result : results) require_close(result, wanted);
}

/// The first forks meet the other thread as it loads LAPACK.
void fork_beside_factorisations() {
  const bp::Tensor a = matrix(110);
  const bp::Tensor identity = bp::eye(110, bp::float64);
  const auto solve = [&] { require_close(bp::solve(a, a), identity); };
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) solve();
  });
  for (int i = 0; i < 40; ++i) {
    if (fork() == 0) {
      alarm(60);
      solve();
      _exit(0);
    }
    int status = -1;
    wait(&status);
    bp::require(status == 0, "a child ended with status ", status);
  }
}

std::string next_argument() {
  std::string first = arguments.at(0);
  arguments.erase(arguments.begin());
  return first;
}

const std::map<std::string, void (*)()> steps{
    {"factorise", [] { attempt(factorise); }},
    {"multiply", [] { attempt(multiply); }},
    {"loop", [] { attempt(run_loop); }},
    {"many_threads", [] { attempt(factorise_on_many_threads); }},
    {"forks", [] { attempt(fork_beside_factorisations); }},
    {"add", [] { attempt([] { require_close(bp::ones({2}) + 1, 2 * bp::ones({2})); }); }},
    {"invert", [] { bp::inv(bp::eye(std::stoi(next_argument()), bp::float64)); }},
    {"load", [] { attempt([] { bp::load(next_argument()); }); }},
    {"load_shipped", [] { attempt([] { bp::load(shipped_plugins() / next_argument()); }); }},
    {"dlopen", [] { bp::require(dlopen(next_argument().c_str(), RTLD_NOW) != nullptr, "cannot open a library"); }},
    {"chdir", [] { fs::current_path(next_argument()); }},
    {"set_threads", [] { bp::set_threads(std::stoi(next_argument())); }},
    {"set_openmp_threads", [] { omp_set_num_threads(std::stoi(next_argument())); }},
    {"threads", [] { say(bp::message(bp::threads())); }},
    {"running_threads", [] { say(bp::message(running_threads())); }},
    {"pin", pin},
    {"leave", [] { leave_address_space(next_argument()); }},
    {"unlimit", [] { set_limit(RLIMIT_AS, RLIM_INFINITY); }},
    {"forbid_threads", forbid_threads},
    {"nested",
     [] {
       omp_set_max_active_levels(2);
       const auto step = steps.at(next_argument());
#pragma omp parallel num_threads(1)
       step();
     }},
    {"child",
     [] {
       if (fork() == 0) {
         steps.at(arguments.at(0))();
         _exit(0);
       }
       next_argument();
       wait(nullptr);
     }},
};

}  // namespace

int main(int argc, char** argv) {
  arguments.assign(argv + 1, argv + argc);
  while (!arguments.empty()) steps.at(next_argument())();
}
