#include "load.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <backplane/error.hpp>
#include <cfenv>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "blas_integers/blas_integers.hpp"
#include "resources/cpus.hpp"
#include "resources/headroom.hpp"

namespace backplane::blas {
namespace {

using internal::blas_integers;
using internal::BlasIntegers;
using internal::mebibyte;
using internal::Routines;

std::string library_file() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&library_file), &plugin);
  return std::filesystem::path(plugin.dli_fname).replace_filename("support/libbackplane_blas.so").string();
}

/// As it loads, OpenBLAS maps a buffer for each CPU of the machine, unless the environment names fewer threads. If they
/// do not fit, the environment says 1 in this scope.
class RoomToLoad {
 public:
  RoomToLoad() {
    constexpr int64_t code_bytes = 64 * mebibyte;
    constexpr int64_t stack_bytes = 8 * mebibyte;
    const auto cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
    const int buffers = std::min(cpus, internal::threads_from_environment().value_or(cpus));
    // With half of the room left for the calls' own buffers.
    if (internal::has_address_space(code_bytes + 2 * buffers * (buffer_bytes + stack_bytes))) return;
    require(internal::has_address_space(code_bytes + buffer_bytes), ErrorKind::out_of_memory,
            "out of memory: loading BLAS and LAPACK takes ", (code_bytes + buffer_bytes) / mebibyte,
            " MiB of address space");

    // setenv may free the list while another thread reads it. This copy is never freed, and the first match counts.
    auto& copy = *new std::vector{const_cast<char*>("OMP_NUM_THREADS=1"), const_cast<char*>("OPENBLAS_NUM_THREADS=1")};
    for (char** each = environ; each != nullptr && *each != nullptr; ++each) copy.push_back(*each);
    copy.push_back(nullptr);
    hosts_environment_ = std::exchange(environ, copy.data());
  }
  RoomToLoad(const RoomToLoad&) = delete;
  RoomToLoad& operator=(const RoomToLoad&) = delete;
  ~RoomToLoad() {
    if (hosts_environment_) environ = *hosts_environment_;
  }

 private:
  std::optional<char**> hosts_environment_;
};

void* open_library(int flags) {
  const std::string file = library_file();
  const RoomToLoad room;
  std::fenv_t arithmetic;
  std::fegetenv(&arithmetic);
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | flags);
  std::fesetenv(&arithmetic);
  if (handle == nullptr) fail("cannot load BLAS and LAPACK: ", dlerror());
  return handle;
}

const Library& table_of(void* handle) {
  const auto* library = static_cast<const Library*>(dlsym(handle, "backplane_blas"));
  require(library != nullptr, library_file(), " is not backplane's");
  return *library;
}

/// The file of a BLAS or a LAPACK with 64-bit integers that `handle` leads to, or nothing.
std::string wide_library(void* handle) {
  for (const Routines routines : {Routines::lapack, Routines::blas}) {
    if (const BlasIntegers found = blas_integers(handle, routines); found.bits == 64) return found.file;
  }
  return {};
}

bool is_global(const char* symbol) {
  const bool found = dlsym(internal::global_symbols(), symbol) != nullptr;
  dlerror();
  return found;
}

/// Whether the program has some of our routines, but not the ones that tell their integers, as after a static link.
bool has_unknown_routines() {
#define BACKPLANE_NAMES(name, arguments) #name "_",
  const auto names = {BACKPLANE_BLAS_ROUTINES(BACKPLANE_NAMES)};
#undef BACKPLANE_NAMES
  return std::ranges::any_of(names, [](const char* name) {
    return is_global(name) && !is_global(std::string_view(name).ends_with("gemm_") ? "idamax_" : "ilaver_");
  });
}

/// Whether the library that holds `routine` was loaded after the one of `handle`, and so as its dependency.
bool came_with(void* handle, void (*routine)()) {
  link_map* own = nullptr;
  link_map* holder = nullptr;
  Dl_info ignored{};
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&own));
  dladdr1(reinterpret_cast<void*>(routine), &ignored, reinterpret_cast<void**>(&holder), RTLD_DL_LINKMAP);
  while (own != nullptr && own != holder) own = own->l_next;
  return own != nullptr;
}

/// RTLD_DEEPBIND puts a library's own dependencies before the host's, for its calls and for theirs of each other.
void* open_apart_from_host() {
  // Bound like that, Fortran's runtime would free with the C library what the host's own malloc gave it.
  dlopen("libgfortran.so.5", RTLD_NOW | RTLD_LOCAL);
  dlerror();
  return open_library(RTLD_DEEPBIND);
}

void* open_with_narrow_integers() {
  // The sanitizers end a program that asks for RTLD_DEEPBIND.
  const bool can_bind_deeply = !is_global("__asan_init") && !is_global("__tsan_init") && !is_global("__msan_init") &&
                               !is_global("__lsan_do_leak_check");
  const std::string hosts = wide_library(internal::global_symbols());
  // A host's own build with 32-bit integers is welcome to our calls.
  if (hosts.empty()) return can_bind_deeply && has_unknown_routines() ? open_apart_from_host() : open_library(0);

  const std::string problem = message("this program has ", hosts, ", whose integers have 64 bits, under the names of ",
                                      "the BLAS and LAPACK with 32 that backplane needs");
  require(can_bind_deeply, problem, ", and under a sanitizer the two cannot be kept apart");
  void* handle = open_apart_from_host();
  const Library& library = table_of(handle);
  require(came_with(handle, library.dgetrf) && came_with(handle, library.dgemm), problem,
          ", and something has loaded those already, so that they call it; link only one kind");
  return handle;
}

}  // namespace

const Library& load_library() {
  void* handle = open_with_narrow_integers();
  const std::string wide = wide_library(handle);
  require(wide.empty(), wide, " has integers of 64 bits, but backplane needs a BLAS and a LAPACK with 32");
  return table_of(handle);
}

}  // namespace backplane::blas
