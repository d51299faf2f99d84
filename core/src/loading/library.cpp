#include "loading/library.hpp"

#include <dlfcn.h>

// A plugin's static initialiser may throw. dlopen is declared not to, so the compiler would keep no way to catch that
// around Boost.DLL's call, unless the call goes through a pointer that it cannot see through.
static void* (*const volatile dlopen_that_may_throw)(const char*, int) = dlopen;
#define dlopen dlopen_that_may_throw
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#undef dlopen

#include <backplane/api.hpp>
#include <cfenv>
#include <map>

#include "blas_integers/blas_integers.hpp"
#include "errors.hpp"
#include "floating_point_mode.hpp"
#include "manifest/library_file.hpp"
#include "sized_struct.hpp"

namespace backplane::core {
namespace {

namespace dll = boost::dll;
namespace fs = std::filesystem;

constexpr int load_flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
constexpr auto entry_symbol = "backplane_plugin";

/// A library linked with -ffast-math turns on flush-to-zero in the thread that loads it.
class FloatingPointGuard {
 public:
  explicit FloatingPointGuard(bool& changed) : changed_(changed) { std::fegetenv(&environment_); }
  FloatingPointGuard(const FloatingPointGuard&) = delete;
  FloatingPointGuard& operator=(const FloatingPointGuard&) = delete;
  ~FloatingPointGuard() {
    changed_ = changed_ || FloatingPointMode::current() != mode_;
    std::fesetenv(&environment_);
  }

 private:
  bool& changed_;
  FloatingPointMode mode_ = FloatingPointMode::current();
  std::fenv_t environment_{};
};

/// A file that is in this process, whether or not it turned out to be a working plugin.
struct MappedFile {
  fs::file_time_type written;
  const bp_plugin* (*entry)() = nullptr;
  /// Why it can never be used.
  std::string defect;
  bool initialised = false;
  PluginLibrary plugin;
};

/// Boost.DLL's error code is always "Bad file descriptor". The system's text names the file that it could not load.
[[noreturn]] void fail_to_map(const fs::path& file, const char* system_text) {
  const std::string_view text = system_text != nullptr ? system_text : "the system gives no reason";
  const std::string own_name = file.string() + ": ";
  if (text.starts_with(own_name)) fail("cannot be loaded: ", text.substr(own_name.size()));
  fail("needs a library that cannot be loaded: ", text);
}

/// Empty unless the library links a BLAS or a LAPACK whose calls would go to the host's, with other integers.
std::string blas_conflict(void* handle) {
  for (const internal::Routines routines : {internal::Routines::lapack, internal::Routines::blas}) {
    const internal::BlasIntegers own = internal::blas_integers(handle, routines);
    if (own.bits == 0) continue;
    const internal::BlasIntegers hosts = internal::blas_integers(internal::global_symbols(), routines);
    if (hosts.bits == 0 || hosts.bits == own.bits) continue;
    return message("links ", own.file, ", whose integers have ", own.bits, " bits, but its calls would go to this ",
                   "program's ", hosts.file, ", whose integers have ", hosts.bits, "; link both with the same kind");
  }
  return {};
}

MappedFile map_file(const fs::path& file) {
  internal::check_library_file(file);
  MappedFile mapped;
  mapped.written = fs::last_write_time(file);
  dll::shared_library library;
  std::error_code error;
  const bp_status status = detail::guarded([&] {
    const FloatingPointGuard guard(mapped.plugin.changed_arithmetic);
    library.load(file, error, static_cast<dll::load_mode::type>(load_flags));
  });
  if (status != BP_OK) {
    if (this_thread.last_error_kind == BP_ERROR_OUT_OF_MEMORY) detail::throw_last_error();
    // The system's loader would not run the remaining initialisers on a second try.
    mapped.defect = message("a static initialiser failed: ", last_error(),
                            "; end the program, since the system's loader is left locked");
  } else if (error) {
    fail_to_map(file, dlerror());
  } else if (library.has(entry_symbol)) {
    mapped.entry = &library.get<const bp_plugin*()>(entry_symbol);
    mapped.defect = blas_conflict(library.native());
  } else {
    mapped.defect = message("is not a backplane plugin: it does not export ", entry_symbol);
  }
  return mapped;
}

auto* const files = new std::map<fs::path, MappedFile>;

fs::path folder_of_core() {
  std::error_code error;
  const fs::path given = dll::this_line_location();
  const fs::path file = fs::canonical(given, error);
  return (error ? given : file).parent_path();
}

// Found as the core loads: the system's path to it may be relative to a working folder that the host then leaves.
const fs::path* const plugin_folder = new fs::path(folder_of_core() / "backplane");
const fs::path* const standard_manifest_file = new fs::path(*plugin_folder / "ops.toml");

MappedFile& mapped_file(const fs::path& file) {
  const auto known = files->find(file);
  if (known == files->end()) return files->emplace(file, map_file(file)).first->second;
  // The system's loader knows a library by its path, and would hand out the old code again.
  require(known->second.plugin.registered || known->second.written == fs::last_write_time(file),
          "has changed since a load of it failed, and a library is never unloaded; start the program again");
  return known->second;
}

bp_registrar run_init(MappedFile& mapped) {
  const FloatingPointGuard guard(mapped.plugin.changed_arithmetic);
  const bp_plugin* entry = nullptr;
  detail::check(detail::guarded([&] { entry = mapped.entry(); }));
  require(entry != nullptr, entry_symbol, " returned null");
  const bp_plugin plugin = read_sized(*entry, "bp_plugin");
  require(plugin.abi_level <= BP_ABI_LEVEL, "needs ABI level ", plugin.abi_level, ", but this backplane offers level ",
          BP_ABI_LEVEL, "; use a newer backplane, or rebuild the plugin against this one's headers");
  require(plugin.init != nullptr, "has no init function");

  bp_registrar registrar;
  detail::check(detail::guarded([&] { run_callback([&] { return plugin.init(&api(), &registrar); }); }));
  if (registrar.failure) std::rethrow_exception(registrar.failure);
  return registrar;
}

/// A plugin may ignore the failure of `step`, so the registrar keeps it too.
template <class Step>
void keeping_failure(bp_registrar& registrar, Step step) {
  try {
    step();
  } catch (...) {
    if (!registrar.failure) registrar.failure = std::current_exception();
    std::rethrow_exception(registrar.failure);
  }
}

}  // namespace

PluginLibrary& open_plugin(const fs::path& file) {
  try {
    MappedFile& mapped = mapped_file(file);
    require(mapped.defect.empty(), mapped.defect);
    if (!mapped.initialised) {
      bp_registrar registrar = run_init(mapped);
      mapped.plugin.operators = std::move(registrar.operators);
      mapped.plugin.extensions = std::move(registrar.extensions);
      for (const Registration& each : mapped.plugin.operators) each.op->set_library(file.string());
      mapped.initialised = true;
    }
    return mapped.plugin;
  } catch (const Error& error) {
    fail(error.kind(), file.string(), ": ", error.what());
  } catch (const fs::filesystem_error& error) {
    fail(file.string(), ": ", error.what());
  }
}

void offer_operator(bp_registrar& registrar, const bp_operator* handle, const char* scope, bool reserves_name) {
  keeping_failure(registrar, [&] {
    // A null here is what a failed define_operator returned, and its message is the one to keep.
    require(handle != nullptr, ErrorKind{this_thread.last_error_kind}, "cannot register an operator: ", last_error());
    Implementation& op = handle->get();
    require(op.library.empty(), "cannot register \"", op.name(), "\": it belongs to ", op.library);
    require(scope == nullptr || *scope != '\0', "cannot register \"", op.name(), "\": its scope is empty");
    registrar.operators.push_back({&op, scope != nullptr ? message(scope, "::", op.name()) : "", !reserves_name});
    retain_operator(handle);
  });
}

void offer_extension(bp_registrar& registrar, const char* name, const void* table) {
  keeping_failure(registrar, [&] {
    require(name != nullptr && table != nullptr, "cannot provide an extension whose name or table is null");
    registrar.extensions.push_back({name, table});
  });
}

const fs::path& installed_plugin_folder() { return *plugin_folder; }
const fs::path& standard_manifest_path() { return *standard_manifest_file; }

}  // namespace backplane::core
