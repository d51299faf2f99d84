#include "loading/library.hpp"

#include <dlfcn.h>

#include <backplane/api.hpp>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <cfenv>
#include <map>

#include "errors.hpp"
#include "floating_point_mode.hpp"
#include "loading/library_file.hpp"
#include "sized_struct.hpp"

namespace backplane::core {
namespace {

namespace dll = boost::dll;
namespace fs = std::filesystem;

constexpr int load_flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
constexpr auto entry_symbol = "backplane_plugin";
/// In a message of Boost.DLL, the system's own text follows this and a colon.
constexpr auto loader_text_marker = "(dlerror";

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

/// The error's code is always "Bad file descriptor": the cause is the loader's own text, inside the message.
[[noreturn]] void fail_to_map(const fs::path& file, std::string_view text) {
  text = text.substr(0, text.rfind("): "));
  text.remove_prefix(text.find(": ", text.find(loader_text_marker)) + 2);
  const std::string own_name = file.string() + ": ";
  if (text.starts_with(own_name)) fail("cannot be loaded: ", text.substr(own_name.size()));
  fail("needs a library that cannot be loaded: ", text);
}

/// dlopen is declared not to throw, so an exception may end the program in a direct call, such as Boost.DLL's.
void run_static_initialisers(const fs::path& file) {
  void* (*const volatile open_library)(const char*, int) = dlopen;
  if (void* handle = open_library(file.c_str(), load_flags)) dlclose(handle);
}

MappedFile map_file(const fs::path& file) {
  check_library_file(file);
  MappedFile mapped;
  mapped.written = fs::last_write_time(file);
  dll::shared_library library;
  const bp_status status = detail::guarded([&] {
    const FloatingPointGuard guard(mapped.plugin.changed_arithmetic);
    run_static_initialisers(file);
    library.load(file, static_cast<dll::load_mode::type>(load_flags));
  });
  if (status != BP_OK) {
    const std::string_view text = last_error();
    if (text.find(loader_text_marker) != std::string_view::npos) fail_to_map(file, text);
    require(text != "out of memory", text);
    // The system's loader would not run the remaining initialisers on a second try.
    mapped.defect =
        message("a static initialiser failed: ", text, "; end the program, since the system's loader is left locked");
  } else if (library.has(entry_symbol)) {
    mapped.entry = &library.get<const bp_plugin*()>(entry_symbol);
  } else {
    mapped.defect = message("is not a backplane plugin: it does not export ", entry_symbol);
  }
  return mapped;
}

MappedFile& mapped_file(const fs::path& file) {
  static auto* const files = new std::map<fs::path, MappedFile>;
  const auto known = files->find(file);
  if (known == files->end()) return files->emplace(file, map_file(file)).first->second;
  // The system's loader knows a library by its path, and would hand out the old code again.
  require(known->second.plugin.registered || known->second.written == fs::last_write_time(file),
          "has changed since a load of it failed, and a library is never unloaded; start the program again");
  return known->second;
}

std::vector<Implementation*> run_init(MappedFile& mapped) {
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
  require(registrar.failure.empty(), registrar.failure);
  return std::move(registrar.operators);
}

}  // namespace

PluginLibrary& open_plugin(const fs::path& file) {
  try {
    MappedFile& mapped = mapped_file(file);
    require(mapped.defect.empty(), mapped.defect);
    if (!mapped.initialised) {
      mapped.plugin.operators = run_init(mapped);
      for (Implementation* op : mapped.plugin.operators) op->set_library(file.string());
      mapped.initialised = true;
    }
    return mapped.plugin;
  } catch (const std::runtime_error& error) {
    fail(file.string(), ": ", error.what());
  }
}

void offer_operator(bp_registrar& registrar, const bp_operator* op) {
  if (op != nullptr && op->get().library.empty()) {
    registrar.operators.push_back(&op->get());
    return;
  }
  // A null here is what a failed define_operator returned, and its message is the one to keep.
  if (registrar.failure.empty()) {
    registrar.failure = op == nullptr
                            ? message("cannot register an operator: ", last_error())
                            : message("cannot register \"", op->get().name(), "\": it belongs to ", op->get().library);
  }
  fail(registrar.failure);
}

const fs::path& installed_plugin_folder() {
  static const auto* const folder =
      new fs::path(fs::weakly_canonical(dll::this_line_location()).parent_path() / "backplane");
  return *folder;
}

}  // namespace backplane::core
